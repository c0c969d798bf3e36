// The arithmetic of depthwise convolution and of its filter's gradient, on vectors of channels.
// Both walk the same strips and runs, and differ in which of y and w they add to.

#pragma once

#include <span>

#include "ops/conv/cpu_row_plan.h"
#include "ops/cpu_lookahead.h"
#include "ops/cpu_staging.h"

namespace stridon::tiles {

enum class Pass : bool {
  forward,  ///< y = bias + x * w
  filter,   ///< w += x * y
};

/// On the target that is now chosen.
StripLimits strip_limits(Pass pass);

/// The words at which a row of x and the filter row that multiplies it start.
struct RowPair {
  i64 x;
  i64 w;
};

struct RowConvolution {
  const RowPlan& plan;
  std::span<const RowPair> rows;
  i64 vectors;
  const float* x;
  i64 x_pixel_pitch;
  i64 x_vector_pitch;
  float* w;  ///< An aligned vector for each tap.
  i64 w_vector_pitch;
  const float* bias;
  float* y;
  i64 y_pixel_pitch;
  i64 y_vector_pitch;
  std::span<Lookahead> ahead;  ///< Advanced once for each strip of each vector.
};

void convolve_row(Pass pass, const RowConvolution& row);

/// Lane l of each pixel of `to` takes word `sources[l]` of that pixel of `from`. `sources` ascend,
/// and a vector past the end of `from` must be readable.
void deal_lanes(const float* from, i64 from_pitch, const i32* sources, i64 pixels, float* to);

}  // namespace stridon::tiles
