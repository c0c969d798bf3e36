#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace stridon {

/// An axis that `Operands` tensors step along together.
template <std::size_t Operands>
struct JointAxis {
  std::int64_t extent = 1;
  std::array<std::int64_t, Operands> strides{};
};

template <std::size_t Operands>
using JointAxes = std::vector<JointAxis<Operands>>;

/// The same walk over fewer axes: drops those of extent 1, and joins neighbours that every operand
/// crosses without a jump. Axes run from outermost to innermost, and at least one remains.
template <std::size_t Operands>
JointAxes<Operands> merge_axes(const JointAxes<Operands>& axes) {
  JointAxes<Operands> merged;
  for (const JointAxis<Operands>& axis : axes) {
    if (axis.extent == 1) continue;
    bool joins = !merged.empty();
    for (std::size_t i = 0; joins && i < Operands; ++i) {
      joins = merged.back().strides[i] == axis.strides[i] * axis.extent;
    }
    if (joins) {
      merged.back() = {merged.back().extent * axis.extent, axis.strides};
    } else {
      merged.push_back(axis);
    }
  }
  if (merged.empty()) merged.emplace_back();
  return merged;
}

template <std::size_t Operands>
std::int64_t count_positions(const JointAxes<Operands>& axes) {
  std::int64_t count = 1;
  for (const JointAxis<Operands>& axis : axes) count *= axis.extent;
  return count;
}

/// Each operand's offset at the `position`-th step of the walk.
template <std::size_t Operands>
std::array<std::int64_t, Operands> offsets_at(const JointAxes<Operands>& axes,
                                              std::int64_t position) {
  std::array<std::int64_t, Operands> offsets{};
  for (auto axis = axes.rbegin(); axis != axes.rend() && position != 0; ++axis) {
    const std::int64_t index = position % axis->extent;
    position /= axis->extent;
    for (std::size_t i = 0; i < Operands; ++i) offsets[i] += index * axis->strides[i];
  }
  return offsets;
}

}  // namespace stridon
