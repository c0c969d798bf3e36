// The host's side of epilogue_kernel.h.

#pragma once

#include "ops/conv/epilogue_kernel.h"
#include "ops/conv/problem.h"
#include "ops/launch.h"
#include "ops/window_tiles.h"

namespace stridon {

/// For threads that each compute `size` outputs.
inline kernel::ConvArgs conv_args(const ConvProblem& problem, TileSize size) {
  return {.axes = {problem.axes[0], problem.axes[1], problem.axes[2]},
          .x = volume_of(problem.x),
          .w = volume_of(problem.w),
          .residual = volume_of(problem.residual),
          .y = volume_of(problem.y),
          .order = tile_order(problem.y, size),
          .group_outputs = kernel::Divisor::of(problem.group_outputs()),
          .bias_stride = problem.bias.strides[0],
          .negative_slope = problem.negative_slope};
}

/// With the order of the positions of one channel of y.
inline kernel::ConvArgs position_args(const ConvProblem& problem) {
  kernel::ConvArgs args = conv_args(problem, {});
  Dims positions = problem.y.shape;
  positions[1] = 1;
  args.order = order_of(positions);
  return args;
}

/// For rows that are finished `size` outputs at a time.
inline kernel::Epilogue epilogue_of(const ConvProblem& problem, TileSize size) {
  return {problem.bias.present(), problem.residual.present(),
          static_cast<kernel::Activation>(problem.activation),
          row_shape(problem.residual, size.channels, size.columns, size.columns)};
}

inline DType conv_index_type(const ConvProblem& problem) {
  return index_type(
      tiles_fit_32_bits({&problem.x, &problem.w, &problem.residual, &problem.y}, problem.axes));
}

}  // namespace stridon
