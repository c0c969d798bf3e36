#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_plane_tiles.h"
#include "ops/conv_filter/gpu_partials.h"

namespace stridon {

Proposal gpu_planes(const FilterProblem& whole, const DeviceInfo& device) {
  const TrimmedFilter trimmed(whole, device);
  const ConvProblem& problem = trimmed.forward;
  Proposal proposal{.objection = plane_refusal(problem)};
  if (!proposal.objection.empty()) return proposal;
  for (const PlaneTiles& tiles : plane_tiles(problem, PlanePass::filter, device)) {
    const Kernel kernel{"ops/conv_filter/gpu_planes_kernel.h", "conv_filter_planes",
                        template_arguments(problem.x.dtype, tiles.shape, conv_index_type(problem)),
                        tiles.threads, tiles.resident_blocks};
    const PlaneLaunch launch =
        plane_launch(problem, PlanePass::filter, tiles, device, most_parts(problem));
    proposal.recipes.push_back(
        trimmed.recipe(tiles.text(), kernel, launch.grid, launch.args, launch.parts));
  }
  if (proposal.recipes.empty()) return refuse("no tile fits on a processor");
  return proposal;
}

}  // namespace stridon
