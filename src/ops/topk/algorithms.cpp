#include "ops/topk/problem.h"

namespace stridon {

std::vector<Offer> offers(const TopKProblem& problem, const DeviceInfo& device) {
  const std::vector algorithms{
      STRIDON_ALGORITHM(TopKProblem, gpu_lanes),       // Short rows and a small k.
      STRIDON_ALGORITHM(TopKProblem, gpu_transposed),  // An outer axis and a large k.
      STRIDON_ALGORITHM(TopKProblem, gpu_select),      // A k that one block holds.
      STRIDON_ALGORITHM(TopKProblem, gpu_general),
      STRIDON_ALGORITHM(TopKProblem, cpu_columns),  // A small k.
      STRIDON_ALGORITHM(TopKProblem, cpu_rows),
      STRIDON_ALGORITHM(TopKProblem, reference),
  };
  return collect_offers(algorithms, problem, device);
}

}  // namespace stridon
