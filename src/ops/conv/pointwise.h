#pragma once

#include <optional>

#include "ops/conv/problem.h"

namespace stridon {

/// The same problem, by views alone, as an unpadded 1 x 1 convolution of stride 1. That needs, on
/// each axis, one tap or one output, and no tap that meets padding. Taps join the input channels.
///
/// Batch and spatial axes merge into the width as far as the strides of x, y and the residual
/// allow. Those left over fill the batch axis first, then the height and the depth.
std::optional<ConvProblem> as_pointwise(const ConvProblem& problem);

/// The refusal of an algorithm that needs that form.
inline constexpr std::string_view not_pointwise = "no view makes it a 1 x 1 convolution";

}  // namespace stridon
