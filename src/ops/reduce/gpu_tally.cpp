#include "ops/reduce/gpu_tally_kernel.h"
#include "ops/reduce/gpu_teams.h"
#include "ops/reduce/pass.h"

namespace stridon {
namespace {

constexpr int threads = 256;

struct TeamPlan {
  int width;
  PartedAxes<2> axes;
  TeamWork work;
  kernel::Teams teams;

  // Tallies are few and in cache, so large teams matter more for them than whole sectors do.
  TeamPlan(const ReductionPass& pass, const DeviceInfo& device)
      : width(pass.from_tallies ? 1
                                : std::min(vector_width(pass.axes.vector_last(), 0, pass.x), 8)),
        axes(pass.axes.by_vectors(width)),
        work{pass.axes.along_rows(), count_positions(axes.kept), count_positions(axes.reduced),
             pass.from_tallies ? kernel::sector_bytes : width * element_bytes(pass.x.dtype),
             pass.from_tallies ? 2 : 16},
        teams(choose_teams(work, threads, device)) {}

  std::int64_t blocks() const { return divide_up<std::int64_t>(work.items, teams.count()); }
};

}  // namespace

std::int64_t parts_for_gpu(const ReductionPass& pass, const DeviceInfo& device) {
  const TeamPlan plan(pass, device);
  const std::int64_t steps = plan.work.steps / plan.teams.size();
  // A second launch takes as long as a few dozen steps.
  if (steps <= 32) return 1;
  const std::int64_t to_fill = std::int64_t{4} * device.processors / plan.blocks();
  constexpr std::int64_t longest_sum = 4096;
  return std::max(std::min(to_fill, steps / 8), divide_up(steps, longest_sum));
}

void reduce_on_gpu(Recipe& recipe, const ReductionPass& pass, Slot from, Slot to,
                   const DeviceInfo& device) {
  const TeamPlan plan(pass, device);
  const bool along_rows = plan.work.along_rows;
  const kernel::TallyArgs args{.kept = walk_of(plan.axes.kept),
                               .reduced = walk_of(plan.axes.reduced),
                               .teams = plan.teams,
                               .blocks = kernel::Divisor::of(plan.blocks()),
                               .items = plan.work.items,
                               .steps = plan.work.steps,
                               .part_steps = divide_up(plan.work.steps, pass.parts),
                               .result_stride = pass.axes.kept.back().strides[1],
                               .part_stride = count_positions(pass.axes.kept),
                               .to_tallies = pass.to_tallies,
                               .results = pass.results};
  const kernel::TallyShape shape{pass.statistic, along_rows, plan.width,
                                 args.reduced.rank == 1 && !pass.from_tallies, pass.from_tallies};
  const DType dtype = pass.x.dtype == DType::boolean ? DType::uint8 : pass.x.dtype;
  const Kernel kernel{
      .file = "ops/reduce/gpu_tally_kernel.h",
      .function = "tally_parts",
      .template_arguments = template_arguments(dtype, index_type(pass.narrow), shape),
      .threads = threads,
      .starts_early = true};
  const int shared_bytes = merging_places(plan.teams, along_rows, device) *
                           (along_rows ? 1 : plan.width) * largest_tally_bytes;
  recipe.launch(kernel, {plan.blocks() * pass.parts, shared_bytes}, args, {from, to});
}

}  // namespace stridon
