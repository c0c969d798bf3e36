#include "ops/launch.h"
#include "ops/relayout/gpu_rows_kernel.h"
#include "ops/relayout/gpu_units.h"

namespace stridon {

Proposal gpu_rows(const RelayoutProblem& problem, const DeviceInfo& device) {
  UnitCopy copy(problem);
  if (!copy.obstacle.empty()) return refuse("{}", copy.obstacle);
  if (copy.unit_bits < 8) return refuse("the nibbles do not pair up in bytes");
  const int unit_bytes = copy.unit_bits / 8;
  const std::size_t inner = copy.axes.size() - 1;
  const JointAxis<2> row = copy.axes[inner];
  const AxisOrder source_order = copy.source_order();

  const bool small = copy.is_small(device);
  const int width =
      row.strides[0] == -1 ? std::min(copy.vector_units(0, inner), copy.vector_units(1, inner)) : 1;
  copy.slots[0] = copy.slots[0] + -std::int64_t{width - 1} * unit_bytes;
  copy.axes[inner].extent /= width;
  for (std::size_t axis = 0; axis < inner; ++axis) {
    for (std::int64_t& stride : copy.axes[axis].strides) stride /= width;
  }
  const kernel::RowCopy args{walk_of(copy.axes), count_positions(copy.axes)};

  Proposal proposal;
  const bool shares_rows = source_order.empty() || source_order[0] == inner || row.strides[0] == 0;
  const bool short_rows = inner > 0 && row.extent * unit_bytes < 64;
  // No algorithm can write whole sectors then.
  const bool gapped = short_rows && copy.axes[inner - 1].strides[1] * width > row.extent;
  if (!small && (!shares_rows || (short_rows && !gapped))) {
    proposal.objection = "the tensors share no long rows";
  } else if (!small && unit_bytes * width < (gapped ? 2 : 8)) {
    proposal.objection = formatted("it can move only {} bytes at a time", unit_bytes * width);
  }
  const bool few = args.count <= std::int64_t{256} * device.processors;
  const int usual = few ? 1 : std::clamp(32 / (unit_bytes * width), 2, 8);
  for (const int vectors : {usual, 2 * usual}) {
    const Kernel kernel{"ops/relayout/gpu_rows_kernel.h", "relayout_rows",
                        template_arguments(kernel::RowCopyShape{unit_bytes, width, vectors,
                                                                unrolled_rank(args.walk)},
                                           index_type(copy.fits_32_bits))};
    Recipe& recipe = proposal.recipes.emplace_back(
        formatted("{} x {} bytes a thread", vectors, unit_bytes * width));
    recipe.launch(kernel, {divide_up<std::int64_t>(args.count, kernel.threads * vectors)}, args,
                  copy.slots);
  }
  return proposal;
}

}  // namespace stridon
