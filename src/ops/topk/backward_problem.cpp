#include "ops/topk/backward_problem.h"

#include "core/layouts.h"
#include "ops/relayout/zero_fill.h"

namespace stridon {

JointAxes<TopKBackwardProblem::operands> TopKBackwardProblem::walk(bool by_rows) const {
  JointAxes<operands> axes;
  const auto add = [&](int along) {
    axes.push_back({layouts[grad].shape[along],
                    {layouts[grad].strides[along], layouts[indices].strides[along],
                     along == axis ? 0 : layouts[dx].strides[along]}});
  };
  for (const std::int64_t along : memory_order(layouts[grad])) {
    if (!by_rows || along != axis) add(static_cast<int>(along));
  }
  if (by_rows) add(axis);
  return merge_axes(axes);
}

Recipe TopKBackwardProblem::cleared(std::string summary, const DeviceInfo& device) const {
  Recipe recipe{std::move(summary)};
  recipe.append(zero_fill_recipe(layouts[dx], device), {}, {Slot::output(0)});
  return recipe;
}

void Operator<TopKBackward>::check(TopKBackward& op, std::span<const Layout> in,
                                   std::span<Layout> out) {
  const Layout& grad = in[0];
  const Layout& indices = in[1];
  const Layout& dx = out[0];
  require_dtype("grad", grad.dtype,
                {DType::float16, DType::bfloat16, DType::float32, DType::float64});
  require(op.axis >= -grad.rank() && op.axis < grad.rank(), "axis is {}, but grad has the shape {}",
          op.axis, grad.shape);
  const int axis = op.axis < 0 ? op.axis + grad.rank() : op.axis;
  op.axis = axis == grad.rank() - 1 ? -1 : axis;
  require_dtype("indices", indices.dtype, {DType::int32, DType::int64});
  require_like("indices", indices, {.dtype = indices.dtype, .shape = grad.shape});
  require_dtype("dx", dx.dtype, {grad.dtype});
  require(dx.rank() == grad.rank() && dx.shape[axis] >= grad.shape[axis] &&
              without_axis(dx.shape, axis) == without_axis(grad.shape, axis),
          "dx has the shape {}, but may differ from grad's {} only by a longer axis {}", dx.shape,
          grad.shape, axis);
}

TopKBackwardProblem Operator<TopKBackward>::lower(const TopKBackward& op,
                                                  std::span<const Layout> in,
                                                  std::span<const Layout> out) {
  return {{in[0], in[1], out[0]}, op.axis < 0 ? op.axis + in[0].rank() : op.axis};
}

}  // namespace stridon
