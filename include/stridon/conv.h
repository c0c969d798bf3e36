#pragma once

#include <cstdint>

#include "stridon/options.h"
#include "stridon/tensor.h"

namespace stridon {

enum class Activation : std::uint8_t {
  none,
  relu,
  relu6,
  leaky_relu,
  sigmoid,
  silu,
  hardswish,
  gelu,  ///< The exact form, with erf.
};

/// y = activation(conv(x, w) + bias + residual) over 1 to 3 spatial axes. Inputs: x (N, C,
/// spatial), w (out, C / groups, spatial), bias (optional; out), residual (optional; y's shape).
/// Outputs: y. A spatial argument holds one value for all axes, or one for each.
///
/// All operands share one of float16, bfloat16 and float32. Products accumulate in float32 and are
/// rounded once. An inf or NaN in x reaches only the outputs whose window holds it.
struct Conv {
  Dims stride{};
  Dims padding{};
  Dims padding_after{};  ///< `padding`, if empty.
  Dims dilation{};
  std::int64_t groups = 1;
  /// True convolution. The default is cross-correlation, as in other frameworks.
  bool flip = false;
  Activation activation = Activation::none;
  float negative_slope = 0.01F;  ///< Of leaky_relu.
  /// Allows an algorithm to round float32 operands to TF32.
  bool tf32 = false;
  /// For inference: w is packed once, by Plan::pack, and not on each run. Not for gradients.
  bool constant_filter = false;

  bool operator==(const Conv&) const = default;
};

/// The gradient of `forward`, which must have no activation, for x. Inputs: grad (y's shape), w.
/// Outputs: dx, which must be given, since several shapes of x give one shape of y.
struct ConvBackwardData {
  Conv forward{};

  bool operator==(const ConvBackwardData&) const = default;
};

/// The gradient of `forward`, which must have no activation, for w, with the same bits on every
/// run. Inputs: grad (y's shape), x. Outputs: dw, which must be given.
struct ConvBackwardFilter {
  Conv forward{};

  bool operator==(const ConvBackwardFilter&) const = default;
};

/// y = activation(transpose of conv(x, w) + bias + residual). Its operands are Conv's, but w is
/// (C, out / groups, spatial). Each axis of y has the extent
/// (input - 1) * stride + (filter - 1) * dilation + 1 - padding - padding_after + output_padding.
struct ConvTranspose {
  Conv conv{};
  Dims output_padding{};  ///< Less than the stride or the dilation.

  bool operator==(const ConvTranspose&) const = default;
};

struct ConvInputs {
  ConstTensor x;
  ConstTensor w;
  ConstTensor bias{};
  ConstTensor residual{};
};

STRIDON_API void conv(const Conv& op, const ConvInputs& inputs, const Tensor& y, Stream stream = {},
                      const Options& options = {});

STRIDON_API void conv_transpose(const ConvTranspose& op, const ConvInputs& inputs, const Tensor& y,
                                Stream stream = {}, const Options& options = {});

STRIDON_API void conv_backward_data(const Conv& forward, const ConstTensor& grad,
                                    const ConstTensor& w, const Tensor& dx, Stream stream = {},
                                    const Options& options = {});

STRIDON_API void conv_backward_filter(const Conv& forward, const ConstTensor& grad,
                                      const ConstTensor& x, const Tensor& dw, Stream stream = {},
                                      const Options& options = {});

}  // namespace stridon
