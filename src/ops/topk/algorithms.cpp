#include "ops/topk/problem.h"

namespace stridon {

std::vector<Offer> offers(const TopKProblem& problem, const DeviceInfo& device) {
  const std::vector algorithms{
      STRIDON_ALGORITHM(TopKProblem, gpu_lanes),   STRIDON_ALGORITHM(TopKProblem, gpu_transposed),
      STRIDON_ALGORITHM(TopKProblem, gpu_select),  STRIDON_ALGORITHM(TopKProblem, gpu_general),
      STRIDON_ALGORITHM(TopKProblem, cpu_columns), STRIDON_ALGORITHM(TopKProblem, cpu_rows),
      STRIDON_ALGORITHM(TopKProblem, reference),
  };
  return collect_offers(algorithms, problem, device);
}

}  // namespace stridon
