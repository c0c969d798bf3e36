#include "ops/conv/problem.h"

#include <cmath>

#include "core/layouts.h"

namespace stridon {
namespace {

WindowAxes window_axes(const Conv& op, const Layout& x, const Layout& w) {
  const Dims window(w.shape.begin() + 2, w.shape.end());
  return slide_window(x, {window, op.stride, op.padding, op.padding_after, op.dilation});
}

}  // namespace

void Operator<Conv>::check(Conv& op, std::span<const Layout> in, std::span<Layout> out) {
  const Layout& x = in[0];
  const Layout& w = in[1];
  require_dtype("x", x.dtype, {DType::float16, DType::bfloat16, DType::float32});
  require_dtype("w", w.dtype, {x.dtype});
  const int rank = spatial_rank("x", x);
  require(w.rank() == x.rank(), "w has the shape {}, but must have as many axes as x, {}", w.shape,
          x.shape);
  require(op.groups >= 1, "groups is {}, but must be at least 1", op.groups);
  require(x.shape[1] % op.groups == 0 && w.shape[0] % op.groups == 0,
          "groups is {}, but must divide the {} input channels and the {} output channels",
          op.groups, x.shape[1], w.shape[0]);
  require(w.shape[1] == x.shape[1] / op.groups,
          "w has the shape {}, but must have {} input channels: x has {}, and groups is {}",
          w.shape, x.shape[1] / op.groups, x.shape[1], op.groups);
  for (int axis = 2; axis < w.rank(); ++axis) {
    require(w.shape[axis] > 0, "w has the shape {}, with no taps on axis {}", w.shape, axis);
  }
  check_spatial("stride", op.stride, rank, 1, {1});
  check_spatial("padding", op.padding, rank, 0, {0});
  check_spatial("padding", op.padding_after, rank, 0, op.padding.empty() ? Dims{0} : op.padding);
  check_spatial("dilation", op.dilation, rank, 1, {1});
  if (op.activation != Activation::leaky_relu) op.negative_slope = Conv{}.negative_slope;
  require(std::isfinite(op.negative_slope), "negative_slope is {}", op.negative_slope);

  const Dims shape = output_shape({x.shape[0], w.shape[0]}, window_axes(op, x, w), rank);
  complete_output("y", out[0], x.dense_like(x.dtype, shape));
  if (in[2].present()) require_like("bias", in[2], {.dtype = x.dtype, .shape = {w.shape[0]}});
  if (in[3].present()) require_like("residual", in[3], out[0]);
}

ConvProblem Operator<Conv>::lower(const Conv& op, std::span<const Layout> in,
                                  std::span<const Layout> out) {
  Layout w = lift_to_3d(in[1]);
  std::int64_t w_offset = 0;
  if (op.flip && w.elements() != 0) {
    for (int axis = 2; axis < 5; ++axis) {
      w_offset += (w.shape[axis] - 1) * w.strides[axis] * element_bytes(w.dtype);
      w.strides[axis] = -w.strides[axis];
    }
  }
  return {.axes = window_axes(op, in[0], in[1]),
          .groups = op.groups,
          .activation = op.activation,
          .negative_slope = op.negative_slope,
          .x = lift_to_3d(in[0]),
          .w = w,
          .bias = in[2],
          .residual = lift_to_3d(in[3]),
          .y = lift_to_3d(out[0]),
          .slots = {Slot::input(0), Slot::input(1) + w_offset, Slot::input(2), Slot::input(3),
                    Slot::output(0)}};
}

}  // namespace stridon
