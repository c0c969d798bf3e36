#include "ops/launch.h"
#include "ops/relayout/gpu_squares_kernel.h"
#include "ops/relayout/gpu_units.h"

namespace stridon {
namespace {

/// `patch` squares along {src, dst} rows go to neighbouring threads.
Recipe transpose_in_patches(const UnitCopy& copy, const std::array<std::size_t, 2>& row_axes,
                            int side, std::array<std::int64_t, 2> patch) {
  const auto threads = static_cast<int>(patch[0] * patch[1]);
  kernel::SquareCopy args{};
  JointAxes<4> outer;
  JointAxes<4> inner;
  for (std::size_t axis = 0; axis < copy.axes.size(); ++axis) {
    const auto [extent, strides] = copy.axes[axis];
    if (axis != row_axes[0] && axis != row_axes[1]) {
      outer.push_back({extent, {strides[0] / side, strides[1] / side}});
    }
  }
  for (int operand = 0; operand < 2; ++operand) {
    const auto [extent, strides] = copy.axes[row_axes[operand]];
    const std::int64_t squares = args.squares[operand] = extent / side;
    args.row_steps[1 - operand] = strides[1 - operand] / side;
    // Even patches overshoot little, and pairs of squares fill a sector.
    const std::int64_t patches = divide_up(squares, patch[operand]);
    patch[operand] = std::min(round_up<std::int64_t>(divide_up(squares, patches), 2), squares);
    JointAxis<4> step{patch[operand], {strides[0], strides[1]}};
    step.strides[2 + operand] = 1;
    inner.push_back(step);
    step.extent = divide_up(squares, patch[operand]);
    for (std::int64_t& stride : step.strides) stride *= patch[operand];
    outer.push_back(step);
  }

  outer.insert(outer.end(), inner.begin(), inner.end());
  args.count = count_positions(outer);
  args.walk = walk_of(merge_axes(outer));

  const bool small_indices = copy.fits_32_bits && args.count < std::int64_t{1} << 29;
  const Kernel kernel{
      "ops/relayout/gpu_squares_kernel.h", "relayout_squares",
      template_arguments(copy.unit_bits, side, unrolled_rank(args.walk), index_type(small_indices)),
      threads};
  Recipe recipe{
      formatted("{0} x {0} units a thread, in patches of {1} x {2}", side, patch[0], patch[1])};
  recipe.launch(kernel, {divide_up<std::int64_t>(args.count, kernel.threads)}, args, copy.slots);
  return recipe;
}

}  // namespace

Proposal gpu_squares(const RelayoutProblem& problem, const DeviceInfo& device) {
  const UnitCopy copy(problem);
  if (!copy.obstacle.empty()) return refuse("{}", copy.obstacle);
  const AxisOrder source_order = copy.source_order();
  const std::size_t inner = copy.axes.size() - 1;
  if (source_order.empty() || source_order[0] == inner ||
      copy.axes[source_order[0]].strides[0] != 1 || copy.axes[inner].strides[1] != 1) {
    return refuse("it is not a transpose of contiguous rows");
  }
  if (copy.axes.size() + 2 > kernel::max_axes) return refuse("it has too many axes");
  const std::array row_axes{source_order[0], inner};
  const int side = std::min({copy.vector_units(0, row_axes[0]), copy.vector_units(1, inner), 16});
  if (side * copy.unit_bits < 32) return refuse("its rows are not aligned to 4 bytes");

  Proposal proposal;
  const auto offer = [&](int units, std::array<std::int64_t, 2> patch) {
    proposal.recipes.push_back(transpose_in_patches(copy, row_axes, units, patch));
  };
  // A small problem takes small blocks, to reach every processor.
  if (count_positions(copy.axes) / (side * side) < std::int64_t{512} * device.processors) {
    offer(side, {device.wave_size / 4, 4});
  }
  if (copy.unit_bits == 32 && side >= 2) offer(2, {32, 8});
  offer(side, {64, 4});
  offer(side, {32, 8});
  const std::int64_t shorter_row = std::min(copy.axes[row_axes[0]].extent, copy.axes[inner].extent);
  if (copy.unit_bits >= 8 && !copy.is_small(device) &&
      (side * copy.unit_bits < 128 || shorter_row * copy.unit_bits < 1024)) {
    proposal.objection = "its rows are short, or not aligned to 16 bytes";
  }
  if (copy.is_tiny(device)) proposal.objection = "a lighter kernel suits so little";
  return proposal;
}

}  // namespace stridon
