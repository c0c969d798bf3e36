// Convolution, its transpose and its gradients.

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

Conv convolution(const Call& call, handle stride, handle padding, handle dilation, handle groups,
                 handle flip, handle tf32) {
  const Padding sides = call.convert("padding", padding, parse_padding);
  return {.stride = call.convert("stride", stride, parse_spatial),
          .padding = sides.before,
          .padding_after = sides.after,
          .dilation = call.convert("dilation", dilation, parse_spatial),
          .groups = call.convert("groups", groups, parse_int),
          .flip = call.convert("flip", flip, parse_flag),
          .tf32 = call.convert("tf32", tf32, parse_flag)};
}

Conv activated(const Call& call, Conv op, handle activation, float negative_slope) {
  op.activation = call.convert("activation", activation, parse_activation);
  op.negative_slope = negative_slope;
  return op;
}

object run_with_epilogue(Call& call, const Operation& op, handle x, handle w, handle bias,
                         handle residual, handle out) {
  const std::array inputs{call.input("x", x), call.input("w", w), call.optional_input("bias", bias),
                          call.optional_input("residual", residual)};
  return call.run(op, inputs, std::array{call.optional_output("out", out)});
}

object conv(handle x, handle w, handle bias, handle stride, handle padding, handle dilation,
            handle groups, handle flip, handle residual, handle activation, handle tf32,
            float negative_slope, handle out, const Algorithm& algorithm) {
  Call call("conv", algorithm);
  const Conv plain = convolution(call, stride, padding, dilation, groups, flip, tf32);
  return run_with_epilogue(call, activated(call, plain, activation, negative_slope), x, w, bias,
                           residual, out);
}

object conv_transpose(handle x, handle w, handle bias, handle stride, handle padding,
                      handle output_padding, handle dilation, handle groups, handle flip,
                      handle residual, handle activation, handle tf32, float negative_slope,
                      handle out, const Algorithm& algorithm) {
  Call call("conv_transpose", algorithm);
  const Conv plain = convolution(call, stride, padding, dilation, groups, flip, tf32);
  const ConvTranspose op{activated(call, plain, activation, negative_slope),
                         call.convert("output_padding", output_padding, parse_spatial)};
  return run_with_epilogue(call, op, x, w, bias, residual, out);
}

object conv_backward_data(handle grad, handle x, handle w, handle stride, handle padding,
                          handle dilation, handle groups, handle flip, handle tf32, handle out,
                          const Algorithm& algorithm) {
  Call call("conv_backward_data", algorithm);
  const ConvBackwardData op{convolution(call, stride, padding, dilation, groups, flip, tf32)};
  const std::array inputs{call.input("grad", grad), call.input("w", w)};
  return call.run(op, inputs, std::array{input_gradient(call, inputs[0].layout, x, out)});
}

object conv_backward_filter(handle grad, handle x, handle w, handle stride, handle padding,
                            handle dilation, handle groups, handle flip, handle tf32, handle out,
                            const Algorithm& algorithm) {
  Call call("conv_backward_filter", algorithm);
  const ConvBackwardFilter op{convolution(call, stride, padding, dilation, groups, flip, tf32)};
  const std::array inputs{call.input("grad", grad), call.input("x", x)};
  return call.run(op, inputs, std::array{filter_gradient(call, inputs[0].layout, w, out)});
}

}  // namespace

void bind_conv(nb::module_& module) {
  using nb::literals::operator""_a;
  const auto algorithm = "algorithm"_a = nb::none();
  const auto out = "out"_a = nb::none();
  const auto bias = "bias"_a = nb::none();
  const auto stride = "stride"_a = 1;
  const auto padding = "padding"_a = 0;
  const auto dilation = "dilation"_a = 1;
  const auto groups = "groups"_a = 1;
  const auto flip = "flip"_a = false;
  const auto residual = "residual"_a = nb::none();
  const auto activation = "activation"_a = nb::none();
  const auto tf32 = "tf32"_a = false;
  const auto negative_slope = "negative_slope"_a = 0.01;

  module.def("conv", conv, "x"_a, "w"_a, bias, stride, padding, dilation, groups, flip, residual,
             activation, tf32, nb::kw_only(), negative_slope, out, algorithm,
             "activation(conv(x, w) + bias + residual) over 1 to 3 spatial axes.\n\n"
             "x is (N, C, spatial) and w is (out, C / groups, spatial), with any strides.");
  module.def("conv_transpose", conv_transpose, "x"_a, "w"_a, bias, stride, padding,
             "output_padding"_a = 0, dilation, groups, flip, residual, activation, tf32,
             nb::kw_only(), negative_slope, out, algorithm,
             "activation(transposed conv(x, w) + bias + residual) over 1 to 3 spatial axes.\n\n"
             "x is (N, C, spatial) and w is (C, out / groups, spatial), as in PyTorch.");
  module.def("conv_backward_data", conv_backward_data, "grad"_a, "x"_a, "w"_a, stride, padding,
             dilation, groups, flip, tf32, nb::kw_only(), out, algorithm,
             "The gradient of conv, before its activation, for x, which may be just a shape.");
  module.def("conv_backward_filter", conv_backward_filter, "grad"_a, "x"_a, "w"_a, stride, padding,
             dilation, groups, flip, tf32, nb::kw_only(), out, algorithm,
             "The gradient of conv, before its activation, for w, which may be just a shape.");
}

}  // namespace stridon::python
