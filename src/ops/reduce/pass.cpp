#include "ops/reduce/pass.h"

namespace stridon {
namespace {

/// Whether the innermost axis is too short to reduce along, as a group's channels are when they
/// come last. It then waits for the second pass.
bool postpones_innermost(const PartedAxes<2>& axes) {
  const std::int64_t extent = axes.reduced.back().extent;
  return axes.along_rows() && extent < 64 && count_positions(axes.reduced) >= 16 * extent;
}

/// Makes the second strides those of a dense tensor.
void pack_results(JointAxes<2>& axes) {
  std::int64_t stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    axis->strides[1] = stride;
    stride *= axis->extent;
  }
}

}  // namespace

void append_reduction(Recipe& recipe, const ReductionPass& whole, Slot x, Slot y,
                      const DeviceInfo& device) {
  const bool on_cpu = device.target == Target::cpu;
  const auto append = [&](const ReductionPass& pass, Slot from, Slot to) {
    on_cpu ? reduce_on_cpu(recipe, pass, from, to) : reduce_on_gpu(recipe, pass, from, to, device);
  };
  ReductionPass first = whole;
  const JointAxis<2> postponed =
      postpones_innermost(whole.axes) ? take_innermost(first.axes.reduced) : JointAxis<2>{};
  first.axes.kept.push_back(postponed);
  pack_results(first.axes.kept);
  ReductionPass second = whole;
  for (std::size_t axis = 0; axis < whole.axes.kept.size(); ++axis) {
    second.axes.kept[axis].strides[0] = first.axes.kept[axis].strides[1];
  }
  first.axes.kept = merge_axes(first.axes.kept);
  first.to_tallies = true;
  first.parts = on_cpu ? parts_for_cpu(first) : parts_for_gpu(first, device);
  if (first.parts == 1 && postponed.extent == 1) return append(whole, x, y);

  const std::int64_t tallies = count_positions(first.axes.kept);
  second.axes.reduced = merge_axes<2>({{first.parts, {tallies, 0}}, {postponed.extent, {1, 0}}});
  second.from_tallies = true;
  const Slot partial = recipe.reserve(first.parts * tallies * largest_tally_bytes);
  append(first, x, partial);
  append(second, partial, y);
}

}  // namespace stridon
