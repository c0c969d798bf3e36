#pragma once

#include "conformance/random.h"
#include "stridon/layout.h"

namespace stridon::test {

enum class Role : std::uint8_t { input, output };

/// Any order of axes, with gaps, negative strides and the least alignment now and then. An input
/// may also broadcast, or overlap itself.
Layout awkward_layout(Random& dice, Role role, DType dtype, const Dims& shape);

/// A dense layout with its axes in any order.
Layout permuted_layout(Random& dice, DType dtype, const Dims& shape);

/// Extents whose product is at most `elements`. Some are 1, and once in a while one is 0.
Dims random_shape(Random& dice, int rank, std::int64_t elements);

}  // namespace stridon::test
