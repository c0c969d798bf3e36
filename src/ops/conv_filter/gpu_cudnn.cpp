#include <algorithm>

#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_library.h"
#include "ops/conv_filter/gpu_partials.h"

namespace stridon {
namespace {

/// cuDNN multiplies the gradient by zeros that stand for padding, which turns an inf into NaN.
void add_repair(Recipe& recipe, const ConvProblem& forward) {
  const auto padded = [](const WindowAxis& a) { return a.before != 0 || a.after != 0; };
  if (std::ranges::none_of(forward.axes, padded)) return;
  kernel::FilterArgs args = filter_args(forward);
  args.channels_last = is_channels_last(forward.w);
  const Kernel kernel{"ops/conv_filter/gpu_general_kernel.h", "conv_filter_repair",
                      template_arguments(forward.x.dtype, conv_index_type(forward)),
                      kernel::filter_threads};
  recipe.launch(kernel,
                {divide_up<std::int64_t>(args.taps.count, kernel::repaired_taps),
                 sizeof(kernel::TotalScratch<1>)},
                args, FilterProblem{forward}.slots());
}

}  // namespace

Proposal gpu_cudnn(const FilterProblem& problem, const DeviceInfo& device) {
  return library_proposal(ConvPass::filter, problem.forward, device, add_repair);
}

}  // namespace stridon
