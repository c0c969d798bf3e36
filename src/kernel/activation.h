#pragma once

#include "kernel/portability.h"

namespace stridon::kernel {

/// In the order of the public stridon::Activation.
enum class Activation : i32 { none, relu, relu6, leaky_relu, sigmoid, silu, hardswish, gelu };

/// Every activation passes NaN on.
inline float activate(Activation activation, float value, float negative_slope) {
  const auto clamp_to_6 = [](float v) { return v < 0.0F ? 0.0F : (v > 6.0F ? 6.0F : v); };
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return value < 0.0F ? 0.0F : value;
    case Activation::relu6: return clamp_to_6(value);
    case Activation::leaky_relu: return value < 0.0F ? value * negative_slope : value;
    case Activation::sigmoid: return 1.0F / (1.0F + exponential(-value));
    case Activation::silu: return value / (1.0F + exponential(-value));
    case Activation::hardswish: return value * clamp_to_6(value + 3.0F) * (1.0F / 6.0F);
    case Activation::gelu: return 0.5F * value * (1.0F + error_function(value * 0.70710678F));
  }
  return value;
}

}  // namespace stridon::kernel
