#include "ops/topk/gpu_lanes_kernel.h"
#include "ops/topk/gpu_rows.h"

namespace stridon {

Proposal gpu_lanes(const TopKProblem& problem, const DeviceInfo& device) {
  const GpuRows rows(problem);
  const int kept = power_of_two(problem.k);
  constexpr int list_bytes = 256;
  if (kept > 32 || kept * rows.format.entry_bytes > list_bytes) {
    return refuse("{} entries do not fit in a lane's registers", problem.k);
  }
  const int width = std::min(rows.width, 16);
  const auto batch_for = [&](int lanes) {
    return std::max(
        {kept, width, std::min(power_of_two(divide_up<std::int64_t>(problem.n, lanes)), 16)});
  };

  // Merging costs each lane as much as a batch does, so lanes are added only to fill the device or
  // the sectors that they read.
  const int most_lanes = std::min(power_of_two(problem.n / std::max(kept, width)), 32);
  const std::int64_t filling = divide_up(std::int64_t{384} * device.processors, rows.args.count);
  const int coalescing = rows.across_rows ? 1 : std::min(power_of_two(problem.n / 32), 4);
  const int usual = std::min(std::max(power_of_two(filling), coalescing), most_lanes);

  Proposal proposal;
  for (const int lanes : {usual, usual * 2, usual / 2, usual * 4}) {
    if (lanes < 1 || lanes > most_lanes) continue;
    const kernel::LaneTeam team{rows.format,
                                kept,
                                lanes,
                                width,
                                batch_for(lanes),
                                !rows.across_rows && problem.k - rows.args.first_rank > lanes};
    const Kernel kernel{"ops/topk/gpu_lanes_kernel.h", "topk_lanes",
                        template_arguments(problem.dtype(), team), 128};
    proposal.recipes.emplace_back(formatted("{} lanes a row keep {} each", lanes, kept))
        .launch(kernel,
                {divide_up<std::int64_t>(rows.args.count * lanes, kernel.threads),
                 team.shared_bytes(kernel.threads)},
                rows.args, rows.slots());
  }
  // A network's cost for each element grows with k, and a block's cost for each row does not.
  const std::int64_t longest = kept <= 8 ? 2048 / kept : (filling <= 8 ? 1024 / kept : 0);
  if (problem.n > longest && (!rows.across_rows || filling > 4 || kept > 8))
    proposal.objection = "a block for each row is less work";
  return proposal;
}

}  // namespace stridon
