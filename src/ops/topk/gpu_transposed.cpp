// Long selections along an axis that is not the innermost. A block that takes such a row uses only
// part of each sector that it touches, so the rows are first copied to lie side by side. Sorted
// results, which are large, come back through a copy too.

#include <utility>

#include "ops/relayout/problem.h"
#include "ops/topk/gpu_rows.h"
#include "plan/choice.h"

namespace stridon {
namespace {

/// An operand as (the problem's axes of rows, the axis of selection).
Layout as_rows(const TopKProblem& problem, TopKProblem::Operand operand, std::int64_t length) {
  Layout layout{.dtype = problem.dtype(operand), .alignment = problem.layouts[operand].alignment};
  for (const auto& axis : problem.rows) {
    layout.shape.push_back(axis.extent);
    layout.strides.push_back(axis.strides[operand]);
  }
  layout.shape.push_back(length);
  layout.strides.push_back(problem.steps[operand]);
  return layout;
}

}  // namespace

Proposal gpu_transposed(const TopKProblem& problem, const DeviceInfo& device) {
  using enum TopKProblem::Operand;
  const GpuRows rows(problem);
  if (!rows.across_rows) return refuse("a row's elements are already neighbours");
  const std::int64_t distinct = problem.layouts[x].bytes().size() / rows.element_bytes;
  if (distinct < problem.layouts[x].elements()) return refuse("the rows share elements");

  Recipe recipe;
  TopKProblem inner = problem;
  std::vector<Slot> slots = problem.slots;
  const auto stage = [&](TopKProblem::Operand operand, std::int64_t length) {
    const Layout dense = inner.layouts[operand] =
        Layout::contiguous(problem.dtype(operand), as_rows(problem, operand, length).shape);
    slots[operand] = recipe.reserve(dense.bytes().size());
    inner.steps[operand] = 1;
    for (std::size_t axis = 0; axis < inner.rows.size(); ++axis)
      inner.rows[axis].strides[operand] = dense.strides[static_cast<int>(axis)];
    return dense;
  };
  const Layout dense_x = stage(x, problem.n);
  recipe.append(relayout_recipe(as_rows(problem, x, problem.n), dense_x, device),
                {problem.slots[x]}, {slots[x]});
  std::vector<TopKProblem::Operand> staged_results;
  if (rows.sorted) staged_results = {values, indices};
  for (const TopKProblem::Operand operand : staged_results) stage(operand, problem.k);

  inner.slots = {Slot::input(0), Slot::input(1), Slot::input(2), Slot::output(0), Slot::output(1)};
  const Choice choice = choose(offers(inner, device), device);
  recipe.append(choice.recipe, {slots[x], slots[lengths], slots[labels]},
                {slots[values], slots[indices]});
  for (const TopKProblem::Operand operand : staged_results) {
    recipe.append(
        relayout_recipe(inner.layouts[operand], as_rows(problem, operand, problem.k), device),
        {slots[operand]}, {problem.slots[operand]});
  }
  recipe.summary = formatted("transposes, then {}", choice.explanation.choice.name);

  Proposal proposal{{recipe}};
  const std::int64_t outputs = rows.sorted ? problem.layouts[values].elements() *
                                                 (rows.element_bytes + rows.format.index_bytes)
                                           : 0;
  if (problem.k * 64 < problem.n || rows.args.count * problem.n < 1 << 18 ||
      problem.rows.back().extent < 4) {
    proposal.objection = "the copies cost more than they save";
  } else if (std::cmp_greater(recipe.workspace_bytes,
                              dense_x.bytes().size() + 2 * outputs + (1 << 20))) {
    proposal.objection = "it needs too much workspace";
  }
  return proposal;
}

}  // namespace stridon
