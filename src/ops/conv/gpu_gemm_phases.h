// The phases of a spread input, for one launch of gpu_implicit_gemm_kernel.h.

#pragma once

#include <array>
#include <vector>

#include "ops/conv/gpu_implicit_gemm_kernel.h"
#include "ops/conv/problem.h"

namespace stridon {

/// With no spread, or more phases than the kernel's table holds, the whole problem is one phase.
struct GemmPhases {
  explicit GemmPhases(const ConvProblem& problem);

  int count() const { return counts[0] * counts[1] * counts[2]; }

  ConvProblem largest;  ///< It has the most outputs of any phase, and the most taps.
  std::array<int, 3> counts{1, 1, 1};
  std::vector<kernel::GemmPhase> table;
};

}  // namespace stridon
