#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_general_kernel.h"
#include "ops/conv/gpu_operands.h"

namespace stridon {

Proposal gpu_general(const ConvProblem& problem, const DeviceInfo& device) {
  // Sharing inputs among channels pays only while there are threads enough to fill the device.
  int channels = lowest_bit(problem.group_outputs() | 8);
  while (channels > 1 && problem.y.elements() / channels < std::int64_t{512} * device.processors)
    channels /= 2;
  const kernel::ConvPoint point{epilogue_of(problem, {}), channels, is_channels_last(problem.y),
                                !problem.plain()};
  const Kernel kernel{"ops/conv/gpu_general_kernel.h", "conv_general",
                      template_arguments(problem.x.dtype, point, conv_index_type(problem))};
  const kernel::ConvArgs args = conv_args(problem, {.channels = channels});
  Recipe recipe{formatted("a thread for each {} outputs", channels)};
  recipe.launch(kernel, {blocks_for(args.order.count, kernel.threads)}, args, problem.slots);
  return {{recipe}, objection_to_tiles(problem).empty() ? "it is the slowest" : ""};
}

}  // namespace stridon
