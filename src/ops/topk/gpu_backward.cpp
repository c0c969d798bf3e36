#include "core/layouts.h"
#include "ops/launch.h"
#include "ops/topk/backward_problem.h"
#include "ops/topk/gpu_backward_kernel.h"

namespace stridon {

Proposal gpu_backward(const TopKBackwardProblem& problem, const DeviceInfo& device) {
  using enum TopKBackwardProblem::Operand;
  if (problem.count() == 0) return {{problem.cleared("a zero fill", device)}};
  const Kernel kernel{
      "ops/topk/gpu_backward_kernel.h", "scatter_gradients",
      template_arguments(element_bytes(problem.layouts[dx].dtype), problem.layouts[indices].dtype,
                         index_type(std::ranges::all_of(problem.layouts, fits_32_bits)))};
  const auto launch = [&](Recipe& recipe, std::int64_t block_items, kernel::ScatterPhases phases) {
    const kernel::GradientScatter args{walk_of(problem.walk(phases == kernel::store_and_mark)),
                                       problem.count(),
                                       block_items,
                                       problem.n(),
                                       problem.dx_step(),
                                       phases};
    recipe.launch(kernel, {divide_up(args.count, block_items)}, args, TopKBackwardProblem::slots());
  };
  const std::int64_t k = problem.k();

  Recipe by_rows = problem.cleared("a zero fill, then whole rows in each block", device);
  launch(by_rows, std::max<std::int64_t>(kernel.threads / k, 1) * k, kernel::store_and_mark);

  Recipe spread = problem.cleared("a zero fill, then two launches across rows", device);
  launch(spread, kernel.threads, kernel::store_gradients);
  // With one gradient in a row, nothing can conflict.
  if (k > 1) launch(spread, kernel.threads, kernel::mark_conflicts);

  // A long row is worth a block only if it is dense, and there are enough rows to fill the GPU.
  const bool dense_rows = std::abs(problem.layouts[grad].strides[problem.axis]) == 1;
  const bool fills_gpu = k <= 4 * kernel.threads || problem.count() / k >= 4 * device.processors;
  if (k > 1 && (k <= 8 || (dense_rows && fills_gpu))) return {{by_rows, spread}};
  return {{spread, by_rows}};
}

}  // namespace stridon
