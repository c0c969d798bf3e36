#pragma once

#include "ops/conv/gpu_operands.h"

namespace stridon {

/// Recipes that copy x and w to whole vectors of channels, that copy only w, and that copy nothing.
Proposal gemm_proposal(const ConvProblem& problem, GemmForm form, const DeviceInfo& device);

}  // namespace stridon
