#pragma once

#include "ops/cpu_panels.h"
#include "ops/reduce/tally_kernel.h"

namespace stridon::tiles {

/// The most results that one panel may have.
inline constexpr i64 most_measures = 256;

/// The fields of a tally for each row of a panel, or for each column.
struct Measures {
  alignas(cache_line) float totals[most_measures];
  alignas(cache_line) float centres[most_measures];
};

/// Moments and exponentials take two sweeps, so the panel should fit in cache.
void measure_panel(kernel::Statistic statistic, bool along_rows, FloatRows x, i64 rows, i64 columns,
                   Measures& measures);

}  // namespace stridon::tiles
