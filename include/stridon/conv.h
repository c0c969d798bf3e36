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

  bool operator==(const Conv&) const = default;
};

struct ConvInputs {
  ConstTensor x;
  ConstTensor w;
  ConstTensor bias{};
  ConstTensor residual{};
};

STRIDON_API void conv(const Conv& op, const ConvInputs& inputs, const Tensor& y, Stream stream = {},
                      const Options& options = {});

}  // namespace stridon
