#include "ops/relayout/problem.h"

namespace stridon {

std::vector<Offer> offers(const RelayoutProblem& problem, const DeviceInfo& device) {
  const std::vector algorithms{
      STRIDON_ALGORITHM(RelayoutProblem, gpu_rows),
      STRIDON_ALGORITHM(RelayoutProblem, gpu_interleave),
      STRIDON_ALGORITHM(RelayoutProblem, gpu_squares),
      STRIDON_ALGORITHM(RelayoutProblem, gpu_boxes),
      STRIDON_ALGORITHM(RelayoutProblem, gpu_staged),
      STRIDON_ALGORITHM(RelayoutProblem, gpu_general),
      STRIDON_ALGORITHM(RelayoutProblem, cpu_transpose),
      STRIDON_ALGORITHM(RelayoutProblem, cpu_shuffle),
      STRIDON_ALGORITHM(RelayoutProblem, cpu_tiles),
      STRIDON_ALGORITHM(RelayoutProblem, cpu_nibbles),
      STRIDON_ALGORITHM(RelayoutProblem, cpu_reshape),
      STRIDON_ALGORITHM(RelayoutProblem, reference),
  };
  return collect_offers(algorithms, problem, device);
}

}  // namespace stridon
