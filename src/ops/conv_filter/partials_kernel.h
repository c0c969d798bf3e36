// The filter's gradient is summed in parts, each a dense float32 filter in the workspace. Their
// number and the order of all additions depend only on the plan.

#pragma once

#include "ops/conv/epilogue_kernel.h"

namespace stridon::kernel {

/// The sums for the row of taps at (output, input, plane, row).
inline float* partial_sums(float* partials, const Volume& w, int part, const int (&at)[4]) {
  i64 row = part;
  STRIDON_UNROLL
  for (int axis = 0; axis < 4; ++axis) row = row * w.shape[axis] + at[axis];
  return partials + row * w.shape[4];
}

}  // namespace stridon::kernel
