#include "ops/blocked/problem.h"

namespace stridon {

Proposal relayouts(const BlockedProblem& problem, const DeviceInfo& device);

std::vector<Offer> offers(const BlockedProblem& problem, const DeviceInfo& device) {
  const std::vector<Algorithm<BlockedProblem>> algorithms{
      {"gpu_relayouts", relayouts},
      {"cpu_relayouts", relayouts},
      STRIDON_ALGORITHM(BlockedProblem, reference),
  };
  return collect_offers(algorithms, problem, device);
}

}  // namespace stridon
