#include "ops/relayout/problem.h"

#include <algorithm>

#include "core/layouts.h"
#include "plan/choice.h"

namespace stridon {
namespace {

/// Splits the axes of two walks of one length until they match, or returns none.
JointAxes<2> refine(JointAxes<1> src, JointAxes<1> dst) {
  JointAxes<2> joint;
  while (!src.empty() && !dst.empty()) {
    const std::int64_t extent = std::min(src.back().extent, dst.back().extent);
    joint.push_back({extent, {src.back().strides[0], dst.back().strides[0]}});
    for (JointAxes<1>* side : {&src, &dst}) {
      JointAxis<1>& inner = side->back();
      if (inner.extent % extent != 0) return {};
      inner = {inner.extent / extent, {inner.strides[0] * extent}};
      if (inner.extent == 1) side->pop_back();
    }
  }
  return joint;
}

}  // namespace

JointAxes<1> row_major_walk(const Layout& layout) {
  JointAxes<1> axes;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    axes.push_back({layout.shape[axis], {layout.strides[axis]}});
  }
  return merge_axes(axes);
}

std::vector<Slot> RelayoutProblem::origin_slots() const {
  const int bytes = element_bytes(src.dtype);
  return {Slot::input(0) + origin[0] * bytes, Slot::output(0) + origin[1] * bytes};
}

void Operator<Relayout>::check(Relayout& /*op*/, std::span<const Layout> in,
                               std::span<Layout> out) {
  const Layout& src = in[0];
  Layout& dst = out[0];
  require(src.present(), "src is missing");
  if (!dst.present()) complete_output("dst", dst, Layout::contiguous(src.dtype, src.shape));
  require_dtype("dst", dst.dtype, {src.dtype});
  require(src.elements() == dst.elements(), "src {} has {} elements, but dst {} has {}", src.shape,
          src.elements(), dst.shape, dst.elements());
}

RelayoutProblem Operator<Relayout>::lower(const Relayout& /*op*/, std::span<const Layout> in,
                                          std::span<const Layout> out) {
  RelayoutProblem problem{.src = in[0], .dst = out[0], .axes = {}};
  if (problem.empty()) return problem;
  JointAxes<2> axes = refine(row_major_walk(problem.src), row_major_walk(problem.dst));
  if (axes.empty()) return problem;
  for (JointAxis<2>& axis : axes) {
    if (axis.strides[1] >= 0) continue;
    for (int operand = 0; operand < 2; ++operand) {
      problem.origin[operand] += (axis.extent - 1) * axis.strides[operand];
      axis.strides[operand] = -axis.strides[operand];
    }
  }
  std::ranges::stable_sort(axes, std::greater{},
                           [](const JointAxis<2>& axis) { return axis.strides[1]; });
  axes = merge_axes(axes);
  if (axes.size() <= max_rank) problem.axes = std::move(axes);
  return problem;
}

Recipe relayout_recipe(const Layout& src, const Layout& dst, const DeviceInfo& device) {
  return choose(offers(Operator<Relayout>::lower({}, {&src, 1}, {&dst, 1}), device), device).recipe;
}

}  // namespace stridon
