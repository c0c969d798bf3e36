#include "ops/joint_walk.h"
#include "ops/launch.h"
#include "ops/resize/gpu_resize_kernel.h"
#include "ops/resize/lowered.h"

namespace stridon {

Recipe resize_on_gpu(const LoweredResize& lowered) {
  const auto& [linear, x, y, axes, sampled] = lowered;
  auto reach = axes;
  for (const kernel::SampledAxis& axis : sampled) {
    if (axis.extent > 1) reach.insert(reach.begin(), {axis.extent, {axis.stride}});
  }
  const int width = std::min(vector_width(axes, 1, y), lowered.samples_rows() ? 8 : 16);
  const auto vectors = by_vectors(axes, width);
  kernel::ResizeArgs args{walk_of(vectors), count_positions(vectors), axes.back().strides[0], {}};
  std::ranges::copy(sampled, args.axes);
  const kernel::ResizeShape shape{static_cast<int>(sampled.size()), unrolled_rank(args.walk), width,
                                  lowered.samples_rows(), spacing_of(reach, 0, x, width)};
  const Kernel kernel{.file = "ops/resize/gpu_resize_kernel.h",
                      .function = "resize_vectors",
                      .template_arguments = template_arguments(
                          x.dtype, index_type(fits_32_bits(x) && fits_32_bits(y)), shape),
                      .starts_early = true};
  Recipe recipe{formatted("{} elements a thread", width)};
  recipe.launch(kernel, {blocks_for(args.count, kernel.threads)}, args,
                {Slot::input(0), Slot::output(0)});
  return recipe;
}

}  // namespace stridon
