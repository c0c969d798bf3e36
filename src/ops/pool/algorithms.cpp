#include "ops/pool/problem.h"

namespace stridon {

std::vector<Offer> offers(const PoolProblem& problem, const DeviceInfo& device) {
  const std::vector algorithms{
      STRIDON_ALGORITHM(PoolProblem, gpu_tiles),     STRIDON_ALGORITHM(PoolProblem, gpu_separable),
      STRIDON_ALGORITHM(PoolProblem, gpu_teams),     STRIDON_ALGORITHM(PoolProblem, gpu_general),
      STRIDON_ALGORITHM(PoolProblem, cpu_global),    STRIDON_ALGORITHM(PoolProblem, cpu_gather),
      STRIDON_ALGORITHM(PoolProblem, cpu_separable), STRIDON_ALGORITHM(PoolProblem, cpu_scalar),
      STRIDON_ALGORITHM(PoolProblem, reference),
  };
  return collect_offers(algorithms, problem, device);
}

std::vector<Offer> offers(const PoolBackwardProblem& problem, const DeviceInfo& device) {
  const std::vector algorithms{
      STRIDON_ALGORITHM(PoolBackwardProblem, gpu_tiles),
      STRIDON_ALGORITHM(PoolBackwardProblem, gpu_routed),
      STRIDON_ALGORITHM(PoolBackwardProblem, gpu_spread),
      STRIDON_ALGORITHM(PoolBackwardProblem, gpu_separable),
      STRIDON_ALGORITHM(PoolBackwardProblem, gpu_general),
      STRIDON_ALGORITHM(PoolBackwardProblem, cpu_global),
      STRIDON_ALGORITHM(PoolBackwardProblem, cpu_gather),
      STRIDON_ALGORITHM(PoolBackwardProblem, cpu_separable),
      STRIDON_ALGORITHM(PoolBackwardProblem, cpu_scatter),
      STRIDON_ALGORITHM(PoolBackwardProblem, reference),
  };
  return collect_offers(algorithms, problem, device);
}

}  // namespace stridon
