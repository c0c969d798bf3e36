#include "ops/conv/gpu_epilogue.h"
#include "ops/conv_filter/gpu_partials.h"

namespace stridon {

Proposal gpu_general(const FilterProblem& problem, const DeviceInfo& /*device*/) {
  const ConvProblem& forward = problem.forward;
  const Kernel kernel{"ops/conv_filter/gpu_general_kernel.h", "conv_filter_general",
                      template_arguments(forward.x.dtype, conv_index_type(forward)),
                      kernel::filter_threads};
  Recipe recipe{"a block for each tap"};
  recipe.launch(kernel, {blocks_for(forward.w.elements(), 1), sizeof(kernel::WaveSlots<float>)},
                filter_args(forward), problem.slots());
  return {{recipe}, "it is the slowest"};
}

}  // namespace stridon
