#pragma once

#include "core/axes.h"
#include "ops/resize/problem.h"
#include "ops/resize/sampling_kernel.h"

namespace stridon {

/// A checked ResizeProblem that is not empty.
struct LoweredResize {
  /// After x and y, the walk's operands count the outputs along each resized axis.
  static constexpr std::size_t first_counter = 2;
  static constexpr std::size_t operand_count = first_counter + kernel::resized_axes;

  bool linear = false;
  Layout x{};  ///< Unless `linear`, its dtype is an unsigned integer.
  Layout y{};
  JointAxes<operand_count> axes{};  ///< In y's memory order. x stays still along resized ones.
  std::vector<kernel::SampledAxis> sampled{};  ///< Outermost first.

  /// Whether the innermost axis is resized, and so the last of `sampled`.
  bool samples_rows() const {
    return !sampled.empty() && axes.back().strides[first_counter + sampled.size() - 1] != 0;
  }
};

Recipe resize_on_cpu(const LoweredResize& lowered);
Recipe resize_on_gpu(const LoweredResize& lowered);

}  // namespace stridon
