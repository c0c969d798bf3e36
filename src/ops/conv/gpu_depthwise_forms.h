// What the depthwise algorithms of all passes ask of a problem.

#pragma once

#include "core/layouts.h"
#include "ops/conv/problem.h"

namespace stridon {

/// Empty if a group has one input channel, or is the transpose of such a one with a few outputs.
inline std::string depthwise_refusal(const ConvProblem& problem) {
  if (problem.x.elements() == 0) return "the input is empty";
  if (problem.group_inputs() == 1 || (problem.group_outputs() == 1 && problem.group_inputs() <= 16))
    return {};
  return formatted("a group has {} input channels", problem.group_inputs());
}

/// From a window's first tap to its last, down or across.
inline std::int64_t widest_reach(const ConvProblem& problem) {
  const auto& [depth, down, across] = problem.axes;
  return std::max((down.window - 1) * down.dilation, (across.window - 1) * across.dilation);
}

/// Bands are mostly zeros, which CDNA 2's products of float32 are too slow to make up for.
inline bool uses_matrix_tiles(const ConvProblem& problem, const DeviceInfo& device) {
  const bool cores =
      device.matrix_cores != MatrixCores::none && device.matrix_cores != MatrixCores::cdna2;
  return (device.matrix_tiles || cores) && element_bytes(problem.x.dtype) == 2;
}

/// A 1-D problem as one image whose rows are the batch, so that tiles of several rows fill up.
inline ConvProblem batch_as_rows(ConvProblem problem) {
  WindowAxis& down = problem.axes[1];
  if (down.input != 1 || down.output != 1 || down.window != 1 || down.before != 0) return problem;
  down = {.input = problem.y.shape[0], .output = problem.y.shape[0]};
  for (Layout* layout : {&problem.x, &problem.residual, &problem.y}) {
    if (!layout->present()) continue;
    std::swap(layout->shape[0], layout->shape[3]);
    std::swap(layout->strides[0], layout->strides[3]);
  }
  return problem;
}

}  // namespace stridon
