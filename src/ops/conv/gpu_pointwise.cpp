// A 1 x 1 convolution as one matrix product over all positions, or as a batch of products, one for
// each image or row. Both read channels-first tensors where they lie.

#include "ops/conv/gpu_implicit_gemm.h"
#include "ops/conv/pointwise.h"

namespace stridon {

Proposal gpu_pointwise(const ConvProblem& given, const DeviceInfo& device) {
  const std::optional<ConvProblem> problem = as_pointwise(given);
  if (!problem) return refuse(not_pointwise);
  const bool one_row = problem->positions() == problem->y.shape[4];
  return gemm_proposal(*problem, one_row ? GemmForm::rows : GemmForm::points, device);
}

Proposal gpu_pointwise_batched(const ConvProblem& given, const DeviceInfo& device) {
  const std::optional<ConvProblem> problem = as_pointwise(given);
  if (!problem) return refuse(not_pointwise);
  if (problem->positions() == problem->y.shape[4]) return refuse("all positions make one matrix");
  return gemm_proposal(*problem, GemmForm::rows, device);
}

}  // namespace stridon
