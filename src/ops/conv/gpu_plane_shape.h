// From a choice of tile to the constants of the kernels in planes_kernel.h.

#pragma once

#include "ops/conv/planes_kernel.h"
#include "ops/conv/problem.h"

namespace stridon {

/// What the problem and the device settle: all but the tile, the ring and the windows' extents.
kernel::PlaneShape plane_basics(const ConvProblem& problem, int waves, const DeviceInfo& device);

/// The number of tiles along each of PlaneArgs::tiles, and then along the batch.
std::array<std::int64_t, 5> count_tiles(const ConvProblem& problem,
                                        const kernel::PlaneShape& shape);

/// Completes the windows of a shape whose tile is set. `spread_banks` takes a search.
void fit_windows(kernel::PlaneShape& shape, const ConvProblem& problem, int wave_size,
                 bool spread_banks);

}  // namespace stridon
