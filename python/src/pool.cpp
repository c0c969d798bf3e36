// Pooling and its gradients.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "arguments.h"
#include "bindings.h"
#include "call.h"
#include "results.h"

namespace stridon::python {
namespace {

using nb::handle;
using nb::object;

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

void bind_pool(nb::module_& module) {
  using nb::literals::operator""_a;
  const auto algorithm = "algorithm"_a = nb::none();
  const auto out = "out"_a = nb::none();
  const auto indices = "indices"_a = nb::none();
  const auto pool_stride = "stride"_a = nb::none();
  const auto padding = "padding"_a = 0;
  const auto dilation = "dilation"_a = 1;
  const auto ceil_mode = "ceil_mode"_a = false;
  const auto count_padding = "count_padding"_a = true;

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
