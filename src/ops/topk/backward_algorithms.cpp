#include "ops/topk/backward_problem.h"

namespace stridon {

std::vector<Offer> offers(const TopKBackwardProblem& problem, const DeviceInfo& device) {
  const std::vector algorithms{
      STRIDON_ALGORITHM(TopKBackwardProblem, gpu_backward),
      STRIDON_ALGORITHM(TopKBackwardProblem, cpu_backward),
      STRIDON_ALGORITHM(TopKBackwardProblem, reference),
  };
  return collect_offers(algorithms, problem, device);
}

}  // namespace stridon
