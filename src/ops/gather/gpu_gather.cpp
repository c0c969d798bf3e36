#include "ops/gather/lowered.h"
#include "ops/joint_walk.h"
#include "ops/launch.h"

namespace stridon {

Recipe gather_on_gpu(const LoweredGather& lowered) {
  const auto& [x, indices, y, axes, gathered] = lowered;
  JointAxes<3> reach = axes;
  reach.insert(reach.begin(), {gathered.extent, {gathered.extent > 1 ? gathered.stride : 0}});
  const auto spacings = axes.back().strides;
  const int y_width = vector_width(axes, 2, y);
  const int x_width = spacings[1] == 0 ? vector_width(reach, 0, x) : 1;
  const bool together = x_width >= std::min(y_width, 4) && spacings[1] == 0;
  const int width = std::min(y_width, together ? x_width : 4);
  const JointAxes<3> vectors = by_vectors(axes, width);
  const kernel::GatherArgs args{
      walk_of(vectors), count_positions(vectors), {spacings[0], spacings[1]}, gathered};
  const bool narrow = fits_32_bits(x) && fits_32_bits(indices) && fits_32_bits(y);
  const Kernel kernel{.file = "ops/gather/gpu_gather_kernel.h",
                      .function = "gather_vectors",
                      .template_arguments = template_arguments(
                          x.dtype, indices.dtype, index_type(narrow), width, together ? 1 : 0),
                      .starts_early = true};
  Recipe recipe{formatted("{} elements a thread", width)};
  recipe.launch(kernel, {blocks_for(args.count, kernel.threads)}, args, LoweredGather::slots());
  return recipe;
}

}  // namespace stridon
