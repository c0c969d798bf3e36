// The host's side of epilogue_kernel.h.

#pragma once

#include "ops/conv/epilogue_kernel.h"
#include "ops/conv/problem.h"
#include "ops/launch.h"
#include "ops/window_tiles.h"

namespace stridon {

/// Empty if a group has one input channel, or is the transpose of one with a few outputs.
inline std::string depthwise_refusal(const ConvProblem& problem) {
  if (problem.x.elements() == 0) return "the input is empty";
  if (problem.group_inputs() == 1 || (problem.group_outputs() == 1 && problem.group_inputs() <= 16))
    return {};
  return fmt::format("a group has {} input channels", problem.group_inputs());
}

inline std::string tile_objection(const ConvProblem& problem, const DeviceInfo& /*device*/) {
  return problem.taps() > 9 ? "large" : "";
}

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
