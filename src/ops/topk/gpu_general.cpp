// Selects by radix over the whole grid, and then sorts. Either step is left out when the problem
// does not need it.

#include "ops/topk/gpu_steps.h"

namespace stridon {

Proposal gpu_general(const TopKProblem& problem, const DeviceInfo& device) {
  const GpuRows rows(problem);
  Recipe recipe;
  if (!rows.sorted) {
    recipe.summary = "selects by radix";
    add_radix_select(recipe, rows, {}, device);
    return {{recipe}};
  }
  const int capacity = on_chip_capacity(rows, device);
  Store source;
  std::int64_t count = problem.n;
  if (problem.n > capacity && problem.k < problem.n - problem.n / 16) {
    recipe.summary = "selects by radix, then ";
    count = problem.k;
    source = Store::reserve(recipe, rows, count);
    add_radix_select(recipe, rows, source, device);
  }
  // Narrow keys have fewer digits than sampling has passes.
  (rows.element_bytes <= 2 && count > capacity ? add_digit_sort : add_sample_sort)(
      recipe, rows, source, count, device);
  return {{recipe}};
}

}  // namespace stridon
