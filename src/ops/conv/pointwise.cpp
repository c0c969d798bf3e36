#include "ops/conv/pointwise.h"

#include <algorithm>
#include <cstdlib>

#include "core/axes.h"
#include "core/layouts.h"

namespace stridon {
namespace {

bool is_a_view(const WindowAxis& a) {
  const std::int64_t last = (a.output - 1) * a.stride + (a.window - 1) * a.dilation - a.before;
  return a.spread == 1 && a.before <= 0 && last < a.input && (a.window == 1 || a.output == 1);
}

/// The terms of one sum, with strides {x, w}, if they make one axis that runs on through x's
/// groups.
std::optional<JointAxis<2>> merge_terms(const ConvProblem& problem) {
  const Layout& x = problem.x;
  const Layout& w = problem.w;
  JointAxes<2> terms{{w.shape[1], {x.strides[1], w.strides[1]}}};
  for (int axis = 2; axis < 5; ++axis) {
    terms.push_back(
        {w.shape[axis], {x.strides[axis] * problem.axes[axis - 2].dilation, w.strides[axis]}});
  }
  std::ranges::stable_sort(terms, std::greater{},
                           [](const JointAxis<2>& axis) { return std::abs(axis.strides[0]); });
  terms = merge_axes(terms);
  if (terms.size() > 1) return std::nullopt;
  JointAxis<2> term = terms.front();
  const std::int64_t group_stride = w.shape[1] * x.strides[1];
  if (term.extent == 1) term.strides[0] = group_stride;
  if (problem.groups > 1 && term.extent * term.strides[0] != group_stride) return std::nullopt;
  return term;
}

/// Batch, depth, height and width, with strides {x, residual, y}.
JointAxes<3> merge_positions(const ConvProblem& problem) {
  JointAxes<3> positions;
  for (const int axis : {0, 2, 3, 4}) {
    const std::int64_t extent = problem.y.shape[axis];
    const std::int64_t step = axis == 0 || extent == 1 ? 1 : problem.axes[axis - 2].stride;
    positions.push_back({extent,
                         {problem.x.strides[axis] * step,
                          problem.residual.present() ? problem.residual.strides[axis] : 0,
                          problem.y.strides[axis]}});
  }
  positions = merge_axes(positions);
  const auto spare = positions.begin() + (positions.size() > 1 ? 1 : 0);
  positions.insert(spare, 4 - positions.size(), {});
  return positions;
}

}  // namespace

std::optional<ConvProblem> as_pointwise(const ConvProblem& problem) {
  if (problem.empty() || problem.x.elements() == 0 || !std::ranges::all_of(problem.axes, is_a_view))
    return std::nullopt;
  const std::optional<JointAxis<2>> term = merge_terms(problem);
  if (!term) return std::nullopt;

  ConvProblem result = problem;
  result.x.shape[1] = problem.groups * term->extent;
  result.x.strides[1] = term->strides[0];
  result.w.shape = {problem.w.shape[0], term->extent, 1, 1, 1};
  result.w.strides[1] = term->strides[1];
  const JointAxes<3> positions = merge_positions(problem);
  const std::array layouts{&result.x, &result.residual, &result.y};
  for (const int axis : {0, 2, 3, 4}) {
    const auto& [extent, strides] = positions[std::max(axis - 1, 0)];
    if (axis > 0) result.axes[axis - 2] = {.input = extent, .output = extent};
    for (std::size_t i = 0; i < layouts.size(); ++i) {
      if (!layouts[i]->present()) continue;
      layouts[i]->shape[axis] = extent;
      layouts[i]->strides[axis] = strides[i];
    }
  }

  // Negative padding crops x.
  std::int64_t cropped = 0;
  for (int axis = 2; axis < 5; ++axis) {
    cropped -= problem.axes[axis - 2].before * problem.x.strides[axis];
  }
  cropped *= element_bytes(problem.x.dtype);
  result.slots[0].offset += cropped;
  result.x = view_within(problem.x, result.x, cropped);
  for (Layout* layout : {&result.w, &result.residual, &result.y}) canonicalize(*layout);
  return result;
}

}  // namespace stridon
