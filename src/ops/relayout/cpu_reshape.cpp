// For shapes that have no walk in common, such as a padded (2, 3) into a padded (3, 2). A dense
// tensor has one with every shape, so two other relayouts go through a dense copy in the workspace.

#include "ops/relayout/problem.h"
#include "plan/choice.h"

namespace stridon {

Proposal cpu_reshape(const RelayoutProblem& problem, const DeviceInfo& device) {
  if (!problem.axes.empty()) return refuse("the tensors have a walk in common");
  const Layout dense = Layout::contiguous(problem.src.dtype, {problem.src.elements()});
  Recipe recipe{"through a dense copy"};
  const Slot copy = recipe.reserve(dense.bytes().size());
  const auto append = [&](const Layout& src, const Layout& dst, Slot from, Slot to) {
    const RelayoutProblem half = Operator<Relayout>::lower({}, {&src, 1}, {&dst, 1});
    recipe.append(choose(offers(half, device), device, {}).recipe, {from}, {to});
  };
  append(problem.src, dense, Slot::input(0), copy);
  append(dense, problem.dst, copy, Slot::output(0));
  return {{recipe}};
}

}  // namespace stridon
