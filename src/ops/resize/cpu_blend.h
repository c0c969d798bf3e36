#pragma once

#include "ops/cpu_tiles.h"

namespace stridon::tiles {

/// kernel::blend of two rows, by a weight that is not 0. `to` may be either of them.
void blend_rows(const float* low, const float* high, float weight, float* to, i64 count);

/// For each output pixel of a strip, the two input pixels around it. The last entry repeats up to a
/// whole number of the widest vectors.
struct StripTaps {
  static constexpr i64 most = 1024;
  i64 inputs;
  i64 outputs;
  i32 lows[most];
  i32 highs[most];
  float weights[most];
};

/// From dense pixels of `depth` floats to the same. Where a weight is 0, the bits are only moved.
void blend_pixels(const float* from, const StripTaps& taps, i64 depth, float* to);

}  // namespace stridon::tiles
