#include "ops/conv_transpose/problem.h"

#include <algorithm>

#include "core/checked.h"
#include "core/layouts.h"

namespace stridon {
namespace {

/// The windows of the convolution that leads from y back to x.
WindowAxes transposed_axes(const ConvTranspose& op, const Layout& x, const Layout& w) {
  const int rank = x.rank() - 2;
  WindowAxes axes{};
  for (int axis = 0; axis < rank; ++axis) {
    WindowAxis& a = axes[3 - rank + axis];
    a.output = x.shape[2 + axis];
    a.window = w.shape[2 + axis];
    a.stride = on_axis(op.conv.stride, axis, 1);
    a.before = on_axis(op.conv.padding, axis, 0);
    a.after = on_axis(op.conv.padding_after, axis, a.before);
    const std::int64_t dilation = on_axis(op.conv.dilation, axis, 1);
    a.dilation = a.window == 1 ? 1 : dilation;
    const std::int64_t extra = on_axis(op.output_padding, axis, 0);
    require(extra < std::max(a.stride, dilation),
            "output_padding is {}, but must be less than the stride, {}, or the dilation, {}",
            extra, a.stride, dilation);
    require(a.output > 0, "x has the shape {}, with nothing on axis {}", x.shape, 2 + axis);
    const std::int64_t whole = checked_product(a.output - 1, a.stride) +
                               checked_product(a.window - 1, a.dilation) + 1 + extra;
    a.input = whole - a.before - a.after;
    require(a.input > 0, "the padding takes {} from axis {} of the result, which has only {}",
            a.before + a.after, 2 + axis, whole);
  }
  return axes;
}

}  // namespace

void Operator<ConvTranspose>::check(ConvTranspose& op, std::span<const Layout> in,
                                    std::span<Layout> out) {
  const Layout& x = in[0];
  const Layout& w = in[1];
  check_conv_arguments(op.conv, "x", x, "w", w);
  const int rank = x.rank() - 2;
  check_spatial("output_padding", op.output_padding, rank, 0, {0});
  require(w.shape[0] == x.shape[1], "w has the shape {}, but must start with the {} channels of x",
          w.shape, x.shape[1]);
  require(x.shape[1] % op.conv.groups == 0, "groups is {}, but must divide the {} input channels",
          op.conv.groups, x.shape[1]);
  const WindowAxes axes = transposed_axes(op, x, w);
  Dims shape{x.shape[0], checked_product(w.shape[1], op.conv.groups)};
  for (int axis = 3 - rank; axis < 3; ++axis) shape.push_back(axes[axis].input);
  complete_output("y", out[0], x.dense_like(x.dtype, shape));
  check_epilogue(in[2], in[3], out[0]);
}

TransposedProblem Operator<ConvTranspose>::lower(const ConvTranspose& op,
                                                 std::span<const Layout> in,
                                                 std::span<const Layout> out) {
  return {lower_conv(op.conv, transposed_axes(op, in[0], in[1]), in, out[0], conv_slots())};
}

void Operator<ConvBackwardData>::check(ConvBackwardData& op, std::span<const Layout> in,
                                       std::span<Layout> out) {
  require(out[0].present(), "dx must be given, for the input's shape");
  check_conv_gradient(op.forward, in[0], out[0], in[1], {"dx", "w"});
}

TransposedProblem Operator<ConvBackwardData>::lower(const ConvBackwardData& op,
                                                    std::span<const Layout> in,
                                                    std::span<const Layout> out) {
  return {lower_conv(op.forward, window_axes(op.forward, out[0], in[1]),
                     std::array{in[0], in[1], Layout{}, Layout{}}, out[0],
                     {Slot::input(0), Slot::input(1), {}, {}, Slot::output(0)})};
}

}  // namespace stridon
