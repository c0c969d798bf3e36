#pragma once

#include "plan/algorithm.h"
#include "stridon/conv.h"
#include "stridon/layout.h"

namespace stridon {

enum class Normalization : std::uint8_t {
  standard,          ///< (x - mean) / sqrt(variance + epsilon): layer, instance and group norm.
  root_mean_square,  ///< x / sqrt(mean of squares + epsilon).
  softmax,
  log_softmax,
};

/// y = activation(normalized x * scale + bias), computed in float32. Each operand is of float16,
/// bfloat16 or float32.
struct NormalizeProblem {
  Normalization normalization = Normalization::standard;
  Dims axes{};  ///< Those that the statistics run over, counted from 0.
  /// Above 1, axis 1 must be among `axes`, and is cut into this many parts with their own
  /// statistics.
  std::int64_t groups = 1;
  float epsilon = 1e-5F;
  Activation activation = Activation::none;
  float negative_slope = 0.01F;
  Layout x{};
  /// Each is absent, or broadcasts to x's shape as in NumPy: (C, 1, 1) for one value a channel.
  Layout scale{};
  Layout bias{};
  Layout y{};  ///< Of x's shape.
};

/// Inputs 0 to 2 are x, scale and bias, and output 0 is y. Throws if the problem is not well
/// formed.
Recipe normalize_recipe(const NormalizeProblem& problem, const DeviceInfo& device);

}  // namespace stridon
