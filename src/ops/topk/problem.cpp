#include "ops/topk/problem.h"

#include <limits>

#include "core/layouts.h"

namespace stridon {
namespace {

int checked_axis(int axis, const Layout& x) {
  require_dtype("x", x.dtype,
                {DType::float16, DType::bfloat16, DType::float32, DType::float64, DType::int8,
                 DType::uint8, DType::int16, DType::int32, DType::int64});
  require(axis >= -x.rank() && axis < x.rank(), "axis is {}, but x has the shape {}", axis,
          x.shape);
  return axis < 0 ? axis + x.rank() : axis;
}

void check_integers(std::string_view operand, const Layout& layout, const Dims& shape) {
  if (!layout.present()) return;
  require_dtype(operand, layout.dtype, {DType::int32, DType::int64});
  require_like(operand, layout, {.dtype = layout.dtype, .shape = shape});
}

TopK as_topk(const Sort& op, const Layout& x) {
  return {.k = x.shape[checked_axis(op.axis, x)],
          .axis = op.axis,
          .largest = op.descending,
          .index_dtype = op.index_dtype};
}

}  // namespace

void Operator<TopK>::check(TopK& op, std::span<const Layout> in, std::span<Layout> out) {
  const Layout& x = in[0];
  const Layout& labels = in[2];
  const int axis = checked_axis(op.axis, x);
  op.axis = axis == x.rank() - 1 ? -1 : axis;
  const std::int64_t n = x.shape[axis];
  const int least_k = op.mode == TopKMode::kth ? 1 : 0;
  require(op.k >= least_k && op.k <= n, "k is {}, but must be from {} to the axis's extent, {}",
          op.k, least_k, n);
  check_integers("lengths", in[1], without_axis(x.shape, axis));
  check_integers("the tensor of labels", labels, x.shape);
  require_dtype("index_dtype", op.index_dtype, {DType::int32, DType::int64});

  if (op.mode == TopKMode::kth) {
    require(!labels.present() && !out[1].present(), "the k-th value comes with no indices");
    op.index_dtype = DType::int64;
    const Layout others{x.dtype, without_axis(x.shape, axis), without_axis(x.strides, axis)};
    complete_output("values", out[0], others.dense_like(x.dtype, others.shape));
    return;
  }
  if (op.index_dtype == DType::int32) {
    require<TypeError>(labels.dtype != DType::int64, "index_dtype is int32, but labels are int64");
    require(labels.present() || n - 1 <= std::numeric_limits<std::int32_t>::max(),
            "index_dtype is int32, but the axis's extent is {}", n);
  }
  Dims shape = x.shape;
  shape[axis] = op.k;
  complete_output("values", out[0], x.dense_like(x.dtype, shape));
  complete_output("indices", out[1], x.dense_like(op.index_dtype, shape));
}

TopKProblem Operator<TopK>::lower(const TopK& op, std::span<const Layout> in,
                                  std::span<const Layout> out) {
  const Layout& x = in[0];
  const int axis = checked_axis(op.axis, x);
  TopKProblem problem{
      .n = x.shape[axis],
      .k = op.k,
      .largest = op.largest,
      .mode = op.mode,
      .layouts = {x, in[1], in[2], out[0], out[1]},
      .slots = {Slot::input(0), Slot::input(1), Slot::input(2), Slot::output(0), Slot::output(1)}};
  for (const std::int64_t place : memory_order(x)) {
    const int along = static_cast<int>(place);
    JointAxis<TopKProblem::operands> joint{x.shape[along]};
    for (std::size_t operand = 0; operand < TopKProblem::operands; ++operand) {
      const Layout& layout = problem.layouts[operand];
      const bool lacks_axis = layout.rank() < x.rank();
      if (!layout.present() || (lacks_axis && along == axis)) continue;
      joint.strides[operand] = layout.strides[lacks_axis && along > axis ? along - 1 : along];
    }
    if (along == axis) {
      problem.steps = joint.strides;
    } else {
      problem.rows.push_back(joint);
    }
  }
  problem.rows = merge_axes(problem.rows);
  return problem;
}

void Operator<Sort>::check(Sort& op, std::span<const Layout> in, std::span<Layout> out) {
  TopK topk = as_topk(op, in[0]);
  Operator<TopK>::check(topk, std::array{in[0], Layout{}, in[1]}, out);
  op.axis = topk.axis;
}

TopKProblem Operator<Sort>::lower(const Sort& op, std::span<const Layout> in,
                                  std::span<const Layout> out) {
  TopKProblem problem =
      Operator<TopK>::lower(as_topk(op, in[0]), std::array{in[0], Layout{}, in[1]}, out);
  problem.slots[TopKProblem::lengths] = {};
  problem.slots[TopKProblem::labels] = Slot::input(1);
  return problem;
}

}  // namespace stridon
