#pragma once

#include "ops/cpu_panels.h"
#include "ops/reduce/tally_kernel.h"

namespace stridon::tiles {

/// A value for each element of a panel.
struct Coefficients {
  FloatRows rows;
  bool one_a_row;
};

struct AffinePanel {
  kernel::Statistic statistic;
  FloatRows x;
  Coefficients centres;
  Coefficients factors;
  Coefficients scale;
  Coefficients bias;
  float* y;
  i64 y_pitch;
  i64 rows;
  i64 columns;
};

/// y = normalized x * scale + bias.
void apply_affine(const AffinePanel& panel);

}  // namespace stridon::tiles
