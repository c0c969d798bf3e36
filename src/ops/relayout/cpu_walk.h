// Stepping through joint axes on the CPU.

#pragma once

#include <algorithm>

#include "core/axes.h"
#include "stridon/dims.h"

namespace stridon {

/// Visits positions [first, last) of a walk as `body(offsets, count)`: `count` steps along the
/// innermost axis, starting from `offsets`.
template <std::size_t Operands, class Body>
void for_each_stretch(const JointAxes<Operands>& axes, std::int64_t first, std::int64_t last,
                      const Body& body) {
  std::array<std::int64_t, max_rank + 1> index{};
  const std::size_t inner = axes.size() - 1;
  for (std::int64_t rest = first, axis = std::ssize(axes) - 1; rest != 0; --axis) {
    index[axis] = rest % axes[axis].extent;
    rest /= axes[axis].extent;
  }
  auto offsets = offsets_at(axes, first);
  const auto move = [&](std::size_t axis, std::int64_t steps) {
    index[axis] += steps;
    for (std::size_t i = 0; i < Operands; ++i) offsets[i] += steps * axes[axis].strides[i];
  };
  while (true) {
    const std::int64_t count = std::min(last - first, axes[inner].extent - index[inner]);
    body(offsets, count);
    first += count;
    if (first >= last) return;
    std::size_t axis = inner;
    do {
      move(axis, -index[axis]);
      move(--axis, 1);
    } while (index[axis] == axes[axis].extent);
  }
}

/// Calls `body(offsets)` at positions [first, last) of a walk.
template <std::size_t Operands, class Body>
void for_each_position(const JointAxes<Operands>& axes, std::int64_t first, std::int64_t last,
                       const Body& body) {
  const auto strides = axes.back().strides;
  for_each_stretch(axes, first, last, [&](auto offsets, std::int64_t count) {
    for (; count != 0; --count) {
      body(offsets);
      for (std::size_t i = 0; i < Operands; ++i) offsets[i] += strides[i];
    }
  });
}

}  // namespace stridon
