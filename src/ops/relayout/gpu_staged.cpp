// Two shapes with no axes in common each pair up with a dense array, so the copy goes through one.

#include "ops/relayout/problem.h"

namespace stridon {

Proposal gpu_staged(const RelayoutProblem& problem, const DeviceInfo& device) {
  if (!problem.axes.empty()) return refuse("the two shapes have axes in common");
  const Layout dense = Layout::contiguous(problem.src.dtype, {problem.src.elements()});
  Recipe recipe{"through a dense copy"};
  const Slot stage = recipe.reserve(dense.bytes().size());
  recipe.append(relayout_recipe(problem.src, dense, device), {Slot::input(0)}, {stage});
  recipe.append(relayout_recipe(dense, problem.dst, device), {stage}, {Slot::output(0)});
  return {{recipe}, dense.elements() < 1 << 18 ? "a second launch costs more than it saves" : ""};
}

}  // namespace stridon
