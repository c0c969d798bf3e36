// The public operators. They are bound directly, so a call runs no Python code.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <utility>

#include "arguments.h"
#include "bindings.h"
#include "call.h"
#include "stridon/plan.h"
#include "views.h"

namespace stridon::python {
namespace {

using nb::handle;
using nb::object;

object topk(handle x, handle k, handle axis, handle largest, handle sorted, handle lengths,
            handle indices, handle index_dtype, const Algorithm& algorithm) {
  Call call("topk", algorithm);
  const TopK op{
      .k = call.convert("k", k, parse_int),
      .axis = call.convert("axis", axis, parse_axis),
      .largest = call.convert("largest", largest, parse_flag),
      .mode = call.convert("sorted", sorted, parse_flag) ? TopKMode::sorted : TopKMode::unsorted,
      .index_dtype = call.convert("index_dtype", index_dtype, parse_index_dtype)};
  return call.run(op, {call.input("x", x), call.optional_input("lengths", lengths),
                       call.optional_input("indices", indices)});
}

object kth_value(handle x, handle k, handle axis, handle largest, handle out,
                 const Algorithm& algorithm) {
  Call call("kth_value", algorithm);
  const TopK op{.k = call.convert("k", k, parse_int),
                .axis = call.convert("axis", axis, parse_axis),
                .largest = call.convert("largest", largest, parse_flag),
                .mode = TopKMode::kth};
  const Tensor source = call.input("x", x);
  return call.run(op, {source}, {call.optional_output("out", out)});
}

object sort(handle x, handle axis, handle descending, handle indices, handle index_dtype,
            const Algorithm& algorithm) {
  Call call("sort", algorithm);
  const Sort op{.axis = call.convert("axis", axis, parse_axis),
                .descending = call.convert("descending", descending, parse_flag),
                .index_dtype = call.convert("index_dtype", index_dtype, parse_index_dtype)};
  return call.run(op, {call.input("x", x), call.optional_input("indices", indices)});
}

object relayout(handle src, handle dst, const Algorithm& algorithm) {
  return Call("relayout", algorithm).copy(src, dst);
}

/// `out`, which must have the shape of `layout`, or else a new array with that layout.
Call::Output output_like(Call& call, handle out, const Layout& layout) {
  if (out.is_none()) return call.new_output(layout);
  const Call::Output output = call.output("out", out);
  if (output.tensor.layout.shape != layout.shape) {
    call.fail("out has the shape " + text_of(to_tuple(output.tensor.layout.shape)) +
              ", but must have " + text_of(to_tuple(layout.shape)));
  }
  return output;
}

/// Where a backward pass puts dx: in the memory order of `x` or, if that is a shape, of grad.
Call::Output input_gradient(Call& call, const Layout& grad, handle x, handle out) {
  const bool is_shape = is_sequence(x);
  const Layout model = is_shape ? grad : call.input("x", x).layout;
  const Dims shape = is_shape ? call.convert("x", x, parse_ints) : model.shape;
  if (shape.size() != grad.rank()) {
    call.fail("x " + text_of(to_tuple(shape)) + " and grad " + text_of(to_tuple(grad.shape)) +
              " differ in rank");
  }
  const Layout dx =
      call.convert("x:", x, [&](handle) { return model.dense_like(grad.dtype, shape); });
  return output_like(call, out, dx);
}

object topk_backward(handle grad, handle indices, handle x, handle axis, handle out,
                     const Algorithm& algorithm) {
  Call call("topk_backward", algorithm);
  const std::array inputs{call.input("grad", grad), call.input("indices", indices)};
  return call.run(TopKBackward{call.convert("axis", axis, parse_axis)}, inputs,
                  std::array{input_gradient(call, inputs[0].layout, x, out)});
}

object contiguous(handle x, handle out, const Algorithm& algorithm) {
  Call call("contiguous", algorithm);
  const Tensor source = call.input("x", x);
  const Call::Output output =
      output_like(call, out, Layout::contiguous(source.layout.dtype, source.layout.shape));
  if (!out.is_none() && !is_contiguous(output.tensor.layout)) {
    call.fail("out is not contiguous: relayout() writes to any strides");
  }
  return call.run(Relayout{}, {source}, {output});
}

object flip(handle x, handle axes, handle out, const Algorithm& algorithm) {
  Call call("flip", algorithm);
  Tensor source = call.input("x", x);
  Layout& layout = source.layout;
  const Call::Output output = output_like(call, out, layout.dense_like(layout.dtype, layout.shape));
  std::array<bool, max_rank> flipped{};
  for (const std::int64_t given : call.convert("axes", axes, parse_ints)) {
    if (given < -layout.rank() || given >= layout.rank()) {
      call.fail("the axis " + std::to_string(given) + " is out of range for " +
                std::to_string(layout.rank()) + " axes");
    }
    const int axis = static_cast<int>(given < 0 ? given + layout.rank() : given);
    if (std::exchange(flipped[axis], true)) {
      call.fail("the axis " + std::to_string(axis) + " is given twice");
    }
    if (layout.elements() == 0) continue;
    advance(source, (layout.shape[axis] - 1) * layout.strides[axis]);
    layout.strides[axis] = -layout.strides[axis];
  }
  return call.run(Relayout{}, {source}, {output});
}

object run_blocked(Call& call, const Operation& op, const Tensor& source, handle out) {
  // The plan would choose the flat packing for a 4-bit result, so ask it only for the shape.
  const bool packs = out.is_none() && bits(source.layout.dtype) == 4;
  return call.run(op, {source},
                  {packs ? call.new_output(Problem(op, {source.layout}).outputs()[0])
                         : call.optional_output("out", out)});
}

object to_blocked(handle x, handle block, handle out, const Algorithm& algorithm) {
  Call call("to_blocked", algorithm);
  return run_blocked(call, ToBlocked{call.convert("block", block, parse_int)}, call.input("x", x),
                     out);
}

object from_blocked(handle y, handle channels, handle out, const Algorithm& algorithm) {
  Call call("from_blocked", algorithm);
  return run_blocked(call, FromBlocked{call.convert("channels", channels, parse_int)},
                     call.input("y", y), out);
}

object conv(handle x, handle w, handle bias, handle stride, handle padding, handle dilation,
            handle groups, handle flip, handle residual, handle activation, handle tf32,
            float negative_slope, handle out, const Algorithm& algorithm) {
  Call call("conv", algorithm);
  const Padding sides = call.convert("padding", padding, parse_padding);
  const Conv op{.stride = call.convert("stride", stride, parse_spatial),
                .padding = sides.before,
                .padding_after = sides.after,
                .dilation = call.convert("dilation", dilation, parse_spatial),
                .groups = call.convert("groups", groups, parse_int),
                .flip = call.convert("flip", flip, parse_flag),
                .activation = call.convert("activation", activation, parse_activation),
                .negative_slope = negative_slope,
                .tf32 = call.convert("tf32", tf32, parse_flag)};
  const std::array inputs{call.input("x", x), call.input("w", w), call.optional_input("bias", bias),
                          call.optional_input("residual", residual)};
  return call.run(op, inputs, std::array{call.optional_output("out", out)});
}

Pool windows(const Call& call, PoolMode mode, handle window, handle stride, handle padding,
             handle ceil_mode) {
  const Padding sides = call.convert("padding", padding, parse_padding);
  return {.mode = mode,
          .window = call.convert("window", window, parse_spatial),
          .stride = stride.is_none() ? Dims{} : call.convert("stride", stride, parse_spatial),
          .padding = sides.before,
          .padding_after = sides.after,
          .ceil_mode = call.convert("ceil_mode", ceil_mode, parse_flag)};
}

object run_pool(Call& call, const Pool& op, handle x, handle out) {
  const Tensor source = call.input("x", x);
  return call.run(op, {source}, {call.optional_output("out", out)});
}

object max_pool(handle x, handle window, handle stride, handle padding, handle dilation,
                handle ceil_mode, handle indices, handle out, const Algorithm& algorithm) {
  Call call("max_pool", algorithm);
  Pool op = windows(call, PoolMode::max, window, stride, padding, ceil_mode);
  op.dilation = call.convert("dilation", dilation, parse_spatial);
  op.indices = call.convert("indices", indices, parse_pool_indices);
  return run_pool(call, op, x, out);
}

object avg_pool(handle x, handle window, handle stride, handle padding, handle ceil_mode,
                handle count_padding, handle out, const Algorithm& algorithm) {
  Call call("avg_pool", algorithm);
  Pool op = windows(call, PoolMode::average, window, stride, padding, ceil_mode);
  op.count_padding = call.convert("count_padding", count_padding, parse_flag);
  return run_pool(call, op, x, out);
}

object adaptive_max_pool(handle x, handle size, handle indices, handle out,
                         const Algorithm& algorithm) {
  Call call("adaptive_max_pool", algorithm);
  const Pool op{.mode = PoolMode::max,
                .adaptive = call.convert("size", size, parse_spatial),
                .indices = call.convert("indices", indices, parse_pool_indices)};
  return run_pool(call, op, x, out);
}

object adaptive_avg_pool(handle x, handle size, handle out, const Algorithm& algorithm) {
  Call call("adaptive_avg_pool", algorithm);
  const Pool op{.mode = PoolMode::average, .adaptive = call.convert("size", size, parse_spatial)};
  return run_pool(call, op, x, out);
}

/// `x` is an array or, where its values are not needed, a shape.
object run_pool_backward(Call& call, Pool forward, handle grad, handle x, handle indices,
                         handle out) {
  const Tensor gradient = call.input("grad", grad);
  const Tensor saved = call.optional_input("indices", indices);
  if (saved.layout.present()) {
    forward.indices = saved.layout.dtype == DType::int64 ? PoolIndices::flat : PoolIndices::window;
  }
  const bool needs_values = forward.mode == PoolMode::max && !saved.layout.present();
  const Tensor source = needs_values ? call.input("x", x) : Tensor{};
  return call.run(PoolBackward{forward}, {gradient, source, saved},
                  {input_gradient(call, gradient.layout, x, out)});
}

object max_pool_backward(handle grad, handle x, handle window, handle stride, handle padding,
                         handle dilation, handle ceil_mode, handle indices, handle out,
                         const Algorithm& algorithm) {
  Call call("max_pool_backward", algorithm);
  Pool op = windows(call, PoolMode::max, window, stride, padding, ceil_mode);
  op.dilation = call.convert("dilation", dilation, parse_spatial);
  return run_pool_backward(call, op, grad, x, indices, out);
}

object avg_pool_backward(handle grad, handle x, handle window, handle stride, handle padding,
                         handle ceil_mode, handle count_padding, handle out,
                         const Algorithm& algorithm) {
  Call call("avg_pool_backward", algorithm);
  Pool op = windows(call, PoolMode::average, window, stride, padding, ceil_mode);
  op.count_padding = call.convert("count_padding", count_padding, parse_flag);
  return run_pool_backward(call, op, grad, x, nb::none(), out);
}

object run_adaptive_backward(Call& call, PoolMode mode, handle grad, handle x, handle indices,
                             handle out) {
  const Dims shape = call.input("grad", grad).layout.shape;
  if (shape.size() < 3 || shape.size() > 5) {
    call.fail("grad has the shape " + text_of(to_tuple(shape)) + ", but must have 3 to 5 axes");
  }
  const Pool op{.mode = mode, .adaptive = {shape.begin() + 2, shape.end()}};
  return run_pool_backward(call, op, grad, x, indices, out);
}

object adaptive_max_pool_backward(handle grad, handle x, handle indices, handle out,
                                  const Algorithm& algorithm) {
  Call call("adaptive_max_pool_backward", algorithm);
  return run_adaptive_backward(call, PoolMode::max, grad, x, indices, out);
}

object adaptive_avg_pool_backward(handle grad, handle x, handle out, const Algorithm& algorithm) {
  Call call("adaptive_avg_pool_backward", algorithm);
  return run_adaptive_backward(call, PoolMode::average, grad, x, nb::none(), out);
}

}  // namespace

void bind_operators(nb::module_& module) {
  using nb::literals::operator""_a;
  const auto algorithm = "algorithm"_a = nb::none();
  const auto out = "out"_a = nb::none();
  const auto indices = "indices"_a = nb::none();
  const auto index_dtype = "index_dtype"_a = "int64";
  const auto axis = "axis"_a.none() = -1;
  const auto pool_stride = "stride"_a = nb::none();
  const auto padding = "padding"_a = 0;
  const auto dilation = "dilation"_a = 1;
  const auto ceil_mode = "ceil_mode"_a = false;
  const auto count_padding = "count_padding"_a = true;

  module.def("topk", topk, "x"_a, "k"_a, axis, "largest"_a = true, "sorted"_a = true,
             "lengths"_a = nb::none(), indices, index_dtype, nb::kw_only(), algorithm,
             "(values, indices) of the k best along an axis. Equal keys rank by lower position.\n\n"
             "`lengths` limits each row. `indices` holds labels to return in place of positions.");
  module.def("kth_value", kth_value, "x"_a, "k"_a, axis, "largest"_a = false, nb::kw_only(), out,
             algorithm, "The k-th smallest or largest value along an axis, counting from 1.");
  module.def("sort", sort, "x"_a, axis, "descending"_a = false, indices, index_dtype, nb::kw_only(),
             algorithm, "(values, indices) of a stable sort. NaN ranks above infinity.");
  module.def(
      "topk_backward", topk_backward, "grad"_a, "indices"_a, "x"_a, axis, nb::kw_only(), out,
      algorithm,
      "The gradient of topk or sort: zero, except that dx[indices] = grad along the axis.\n\n"
      "x may be just a shape. An index out of range is skipped. Repeats of an index are not "
      "summed: they give NaN unless their gradients have the same bits.");

  module.def("relayout", relayout, "src"_a, "dst"_a, nb::kw_only(), algorithm,
             "Copies src to dst, pairing elements in row-major order, and returns dst.\n\n"
             "They may be on different devices, and then the call waits for the copy.");
  module.def("contiguous", contiguous, "x"_a, nb::kw_only(), out, algorithm,
             "A row-major copy of x.");
  module.def("flip", flip, "x"_a, "axes"_a, nb::kw_only(), out, algorithm,
             "A copy of x with the given axes reversed.");
  module.def("to_blocked", to_blocked, "x"_a, "block"_a, nb::kw_only(), out, algorithm,
             "(N, C, spatial) as (N, ceil(C / block), spatial, block), padded with zeros.");
  module.def("from_blocked", from_blocked, "y"_a, "channels"_a, nb::kw_only(), out, algorithm,
             "The inverse of to_blocked: (N, blocks, spatial, block) as (N, channels, spatial).");

  module.def("conv", conv, "x"_a, "w"_a, "bias"_a = nb::none(), "stride"_a = 1, padding, dilation,
             "groups"_a = 1, "flip"_a = false, "residual"_a = nb::none(),
             "activation"_a = nb::none(), "tf32"_a = false, nb::kw_only(),
             "negative_slope"_a = 0.01, out, algorithm,
             "activation(conv(x, w) + bias + residual) over 1 to 3 spatial axes.\n\n"
             "x is (N, C, spatial) and w is (out, C / groups, spatial), with any strides.");

  module.def("max_pool", max_pool, "x"_a, "window"_a, pool_stride, padding, dilation, ceil_mode,
             indices, nb::kw_only(), out, algorithm,
             "The maximum of each window. With indices='flat' or 'window', also where it was.");
  module.def("avg_pool", avg_pool, "x"_a, "window"_a, pool_stride, padding, ceil_mode,
             count_padding, nb::kw_only(), out, algorithm, "The average of each window.");
  module.def("adaptive_max_pool", adaptive_max_pool, "x"_a, "size"_a, indices, nb::kw_only(), out,
             algorithm, "Max pooling to the given spatial size. A size of 1 is global pooling.");
  module.def("adaptive_avg_pool", adaptive_avg_pool, "x"_a, "size"_a, nb::kw_only(), out, algorithm,
             "Average pooling to the given spatial size. A size of 1 is global pooling.");
  module.def("max_pool_backward", max_pool_backward, "grad"_a, "x"_a, "window"_a, pool_stride,
             padding, dilation, ceil_mode, indices, nb::kw_only(), out, algorithm,
             "The gradient of max_pool. Given the `indices` it returned, x may be just a shape.");
  module.def("avg_pool_backward", avg_pool_backward, "grad"_a, "x"_a, "window"_a, pool_stride,
             padding, ceil_mode, count_padding, nb::kw_only(), out, algorithm,
             "The gradient of avg_pool. x may be just a shape.");
  module.def("adaptive_max_pool_backward", adaptive_max_pool_backward, "grad"_a, "x"_a, indices,
             nb::kw_only(), out, algorithm,
             "The gradient of adaptive_max_pool. Given its `indices`, x may be just a shape.");
  module.def("adaptive_avg_pool_backward", adaptive_avg_pool_backward, "grad"_a, "x"_a,
             nb::kw_only(), out, algorithm,
             "The gradient of adaptive_avg_pool. x may be just a shape.");
}

}  // namespace stridon::python
