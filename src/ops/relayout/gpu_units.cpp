#include "ops/relayout/gpu_units.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <ranges>

#include "core/layouts.h"

namespace stridon {

UnitCopy::UnitCopy(const RelayoutProblem& problem)
    : unit_bits(bits(problem.src.dtype)),
      axes(problem.axes),
      fits_32_bits(stridon::fits_32_bits(problem.src) && stridon::fits_32_bits(problem.dst)) {
  if (axes.empty()) {
    obstacle = "the two shapes have no axes in common";
    return;
  }
  for (int operand = 0; operand < 2; ++operand) {
    const Layout& layout = operand == 0 ? problem.src : problem.dst;
    const std::int64_t start = (problem.origin[operand] + layout.first_nibble) * unit_bits;
    start_bits_[operand] = start - 8 * layout.bytes().begin;
    aligned_bits_[operand] = 8 * layout.alignment;
    slots.push_back((operand == 0 ? Slot::input(0) : Slot::output(0)) + (start >> 3));
    if (aligned_bits_[operand] < unit_bits || start % 8 != 0) {
      obstacle = "a tensor does not start on a whole element or byte";
      return;
    }
  }
  std::int64_t covered = 1;
  dense_source = std::ranges::all_of(source_order(), [&](std::size_t axis) {
    return std::abs(axes[axis].strides[0]) == std::exchange(covered, covered * axes[axis].extent);
  });
  const std::size_t inner = axes.size() - 1;
  if (axes[inner].strides != std::array<std::int64_t, 2>{1, 1}) return;
  const int joined = std::min(vector_units(0, inner), vector_units(1, inner));
  unit_bits *= joined;
  axes[inner].extent /= joined;
  for (std::size_t axis = 0; axis < inner; ++axis) {
    for (std::int64_t& stride : axes[axis].strides) stride /= joined;
  }
  axes = merge_axes(axes);
}

int UnitCopy::vector_units(int operand, std::size_t axis) const {
  const std::int64_t stride = axes[axis].strides[operand];
  if (std::abs(stride) != 1) return 1;
  std::int64_t multiples = axes[axis].extent;
  for (std::size_t other = 0; other < axes.size(); ++other) {
    if (other != axis) multiples |= axes[other].strides[operand];
  }
  // Going backwards, a vector ends just past the walk's first unit.
  return lowest_bit(multiples | aligned_units(operand, stride == 1 ? 0 : 1));
}

int UnitCopy::aligned_units(int operand, std::int64_t offset) const {
  return lowest_bit((start_bits_[operand] / unit_bits + offset) |
                    aligned_bits_[operand] / unit_bits);
}

AxisOrder UnitCopy::destination_order() const {
  AxisOrder order(axes.size());
  std::ranges::iota(std::views::reverse(order), 0);
  return order;
}

bool UnitCopy::is_tiny(const DeviceInfo& device) const {
  return unit_bits >= 8 && count_positions(axes) <= std::int64_t{256} * device.processors;
}

bool UnitCopy::is_small(const DeviceInfo& device) const {
  return count_positions(axes) / device.processors * std::max(unit_bits / 8, 5) < 16 << 10;
}

AxisOrder UnitCopy::source_order() const {
  AxisOrder order;
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    if (axes[axis].strides[0] != 0) order.push_back(axis);
  }
  std::ranges::stable_sort(order, {},
                           [&](std::size_t axis) { return std::abs(axes[axis].strides[0]); });
  return order;
}

}  // namespace stridon
