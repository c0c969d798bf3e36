#include "core/layouts.h"
#include "ops/launch.h"
#include "ops/relayout/gpu_interleave_kernel.h"
#include "ops/relayout/gpu_units.h"

namespace stridon {

Proposal gpu_interleave(const RelayoutProblem& problem, const DeviceInfo& device) {
  const UnitCopy copy(problem);
  if (!copy.obstacle.empty()) return refuse("{}", copy.obstacle);
  if (copy.unit_bits < 8) return refuse("the nibbles do not pair up in bytes");
  constexpr int most_planes = 8;
  for (const int woven : {1, 0}) {
    const AxisOrder order = woven == 1 ? copy.destination_order() : copy.source_order();
    if (order.size() < 2) continue;
    const int planar = 1 - woven;
    const auto [planes, plane_strides] = copy.axes[order[0]];
    const JointAxis<2>& row = copy.axes[order[1]];
    if (planes > most_planes || plane_strides[woven] != 1 || row.strides[woven] != planes ||
        row.strides[planar] != 1)
      continue;
    std::int64_t multiples = copy.vector_units(planar, order[1]) | copy.aligned_units(woven, 0);
    for (std::size_t place = 2; place < order.size(); ++place)
      multiples |= copy.axes[order[place]].strides[woven];
    const int width = lowest_bit(multiples);
    if (width * copy.unit_bits < 64) return refuse("its rows are not aligned to 8 bytes");

    JointAxes<2> axes;
    for (std::size_t axis = 0; axis < copy.axes.size(); ++axis) {
      const auto [extent, strides] = copy.axes[axis];
      if (axis != order[0] && axis != order[1])
        axes.push_back({extent, {strides[0] / width, strides[1] / width}});
    }
    axes.push_back({row.extent / width, row.strides});
    const kernel::InterleavedCopy args{walk_of(merge_axes(axes)), count_positions(axes),
                                       plane_strides[planar] / width};
    const kernel::Interleaving shape{copy.unit_bits / 8, width, static_cast<int>(planes), woven,
                                     unrolled_rank(args.walk)};
    const Kernel kernel{"ops/relayout/gpu_interleave_kernel.h", "relayout_interleave",
                        template_arguments(shape, index_type(copy.fits_32_bits))};
    Recipe recipe{formatted("{} {} planes", woven == 1 ? "joins" : "splits", planes)};
    recipe.launch(kernel,
                  {divide_up<std::int64_t>(args.count, kernel.threads),
                   woven * kernel.threads * (shape.planes | 1) * width * shape.unit_bytes},
                  args, copy.slots);
    if (copy.is_tiny(device)) return {{recipe}, "a lighter kernel suits so little"};
    return {{recipe}, row.extent * copy.unit_bits < 1024 ? "its rows are short" : ""};
  }
  return refuse("neither tensor interleaves a few planes of the other");
}

}  // namespace stridon
