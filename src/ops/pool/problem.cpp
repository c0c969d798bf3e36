#include "ops/pool/problem.h"

#include <algorithm>
#include <limits>

#include "core/checked.h"
#include "core/layouts.h"

namespace stridon {
namespace {

void check_arguments(Pool& op, int rank) {
  if (op.mode == PoolMode::max) {
    op.count_padding = true;
  } else {
    require(op.indices == PoolIndices::none, "an average has no indices");
  }
  if (!op.adaptive.empty()) {
    require(op.window.empty() && op.stride.empty() && op.padding.empty() &&
                op.padding_after.empty() && op.dilation.empty() && !op.ceil_mode,
            "adaptive pooling takes no window, stride, padding, dilation or ceil_mode");
    require(op.indices != PoolIndices::window, "adaptive pooling gives only flat indices");
    check_spatial("the output size", op.adaptive, rank, 1, {});
    return;
  }
  require(!op.window.empty(), "window is missing");
  check_spatial("window", op.window, rank, 1, {});
  check_spatial("stride", op.stride, rank, 1, op.window);
  check_spatial("padding", op.padding, rank, 0, {0});
  check_spatial("padding", op.padding_after, rank, 0, op.padding.empty() ? Dims{0} : op.padding);
  check_spatial("dilation", op.dilation, rank, 1, {1});
}

WindowAxes window_axes(const Pool& op, const Layout& x) {
  if (op.adaptive.empty()) {
    return slide_window(x, {op.window, op.stride.empty() ? op.window : op.stride, op.padding,
                            op.padding_after, op.dilation, op.ceil_mode});
  }
  const int rank = x.rank() - 2;
  WindowAxes axes{};
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis& a =
        axes[3 - rank + axis] = {x.shape[2 + axis], on_axis(op.adaptive, axis, 1)};
    checked_product(a.input, a.output);
  }
  return axes;
}

bool every_window_meets_input(const WindowAxis& a) {
  const auto meets_input = [&](std::int64_t output) {
    const std::int64_t start = output * a.stride - a.before;
    const std::int64_t tap = start < 0 ? kernel::divide_up(-start, a.dilation) : 0;
    return tap < a.window && start + tap * a.dilation < a.input;
  };
  // Taps further apart than the input is long can jump over it. Where they land repeats, so a
  // miss shows within as many windows as there are inputs.
  const std::int64_t checked = a.dilation > a.input ? std::min(a.output, a.input + 1) : 1;
  for (std::int64_t output = 0; output < checked; ++output) {
    if (!meets_input(output)) return false;
  }
  return meets_input(a.output - 1);
}

}  // namespace

DType window_index_dtype(const WindowAxes& axes) {
  const std::int64_t taps =
      checked_product(checked_product(axes[0].window, axes[1].window), axes[2].window);
  require(taps <= std::numeric_limits<std::int32_t>::max(),
          "a window of {} taps overflows its indices", taps);
  return taps <= 256 ? DType::uint8 : DType::int32;
}

void Operator<Pool>::check(Pool& op, std::span<const Layout> in, std::span<Layout> out) {
  const Layout& x = in[0];
  if (op.mode == PoolMode::max) {
    require_dtype("x", x.dtype,
                  {DType::float16, DType::bfloat16, DType::float32, DType::int8, DType::uint8,
                   DType::int32, DType::int64});
  } else {
    require_dtype("x", x.dtype, {DType::float16, DType::bfloat16, DType::float32});
  }
  const int rank = spatial_rank("x", x);
  check_arguments(op, rank);
  const WindowAxes axes = window_axes(op, x);
  for (int axis = 0; axis < rank; ++axis) {
    const WindowAxis& a = axes[3 - rank + axis];
    require(a.input > 0, "x has the shape {}, with nothing to pool on axis {}", x.shape, 2 + axis);
    require(!op.adaptive.empty() || every_window_meets_input(a),
            "on axis {}, a window of {} lies wholly in the padding of {} before and {} after",
            2 + axis, a.window, a.before, a.after);
  }
  const DType tap_dtype = window_index_dtype(axes);
  const Dims shape = output_shape({x.shape[0], x.shape[1]}, axes, rank);
  complete_output("y", out[0], x.dense_like(x.dtype, shape));
  if (op.indices == PoolIndices::none) {
    require(!out[1].present(), "a tensor of indices is given, but indices is none");
  } else {
    const DType dtype = op.indices == PoolIndices::flat ? DType::int64 : tap_dtype;
    complete_output("the tensor of indices", out[1], x.dense_like(dtype, shape));
  }
}

PoolProblem Operator<Pool>::lower(const Pool& op, std::span<const Layout> in,
                                  std::span<const Layout> out) {
  WindowAxes axes = window_axes(op, in[0]);
  // Adaptive windows that divide the input, as global ones do, are ordinary windows.
  const bool regular =
      std::ranges::all_of(axes, [](const WindowAxis& a) { return a.input % a.output == 0; }) &&
      axes[0].input * axes[1].input * axes[2].input <= std::numeric_limits<std::int32_t>::max();
  if (!op.adaptive.empty() && regular) {
    for (WindowAxis& a : axes) a.window = a.stride = a.input / a.output;
  }
  return {.mode = op.mode,
          .adaptive = !op.adaptive.empty() && !regular,
          .count_padding = op.count_padding,
          .index_kind = op.indices,
          .axes = axes,
          .x = lift_to_3d(in[0]),
          .y = lift_to_3d(out[0]),
          .indices = lift_to_3d(out[1])};
}

void Operator<PoolBackward>::check(PoolBackward& op, std::span<const Layout> in,
                                   std::span<Layout> out) {
  const Layout& grad = in[0];
  const Layout& x = in[1];
  const Layout& indices = in[2];
  Layout& dx = out[0];
  require_dtype("grad", grad.dtype, {DType::float16, DType::bfloat16, DType::float32});
  if (x.present()) {
    require_dtype("x", x.dtype, {grad.dtype});
    complete_output("dx", dx, x.dense_like(x.dtype, x.shape));
  }
  require(dx.present(), "x or dx must give the input's shape");
  require_dtype("dx", dx.dtype, {grad.dtype});

  std::array<Layout, 2> forward{};
  Operator<Pool>::check(op.forward, std::span(&dx, 1), forward);
  require_like("grad", grad, forward[0]);
  if (op.forward.indices != PoolIndices::none) {
    require_like("the tensor of indices", indices, forward[1]);
  } else {
    require(!indices.present(), "a tensor of indices is given, but indices is none");
    require(x.present() || op.forward.mode == PoolMode::average, "a max needs x or its indices");
  }
}

PoolBackwardProblem Operator<PoolBackward>::lower(const PoolBackward& op,
                                                  std::span<const Layout> in,
                                                  std::span<const Layout> out) {
  PoolProblem forward = Operator<Pool>::lower(op.forward, out, std::array{in[0], in[2]});
  const Layout dx = forward.x;
  const bool searches = forward.mode == PoolMode::max && forward.index_kind == PoolIndices::none;
  forward.x = searches ? lift_to_3d(in[1]) : Layout{};
  return {forward, dx};
}

}  // namespace stridon
