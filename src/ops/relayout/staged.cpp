// For shapes that have no walk in common, such as a padded (2, 3) into a padded (3, 2). A dense
// tensor has one with every shape, so two other relayouts go through a dense copy in the workspace.

#include "ops/relayout/problem.h"

namespace stridon {

Proposal cpu_staged(const RelayoutProblem& problem, const DeviceInfo& device) {
  if (!problem.axes.empty()) return refuse("the two shapes have axes in common");
  const Layout dense = Layout::contiguous(problem.src.dtype, {problem.src.elements()});
  Recipe recipe{"through a dense copy"};
  const Slot stage = recipe.reserve(dense.bytes().size());
  recipe.append(relayout_recipe(problem.src, dense, device), {Slot::input(0)}, {stage});
  recipe.append(relayout_recipe(dense, problem.dst, device), {stage}, {Slot::output(0)});
  return {{recipe}};
}

Proposal gpu_staged(const RelayoutProblem& problem, const DeviceInfo& device) {
  Proposal proposal = cpu_staged(problem, device);
  if (!proposal.recipes.empty() && problem.src.elements() < 1 << 18) {
    proposal.objection = "a second launch costs more than it saves";
  }
  return proposal;
}

}  // namespace stridon
