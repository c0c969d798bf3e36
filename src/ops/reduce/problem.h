#pragma once

#include "plan/algorithm.h"
#include "stridon/layout.h"

namespace stridon {

/// NaN wins `max` and `min`. Of no elements, they give the dtype's least and greatest value.
enum class Reduction : std::uint8_t { sum, mean, max, min, product, l1, l2, sum_of_squares };

/// Floats are summed in float32 and rounded once; integers in int64. The order is fixed.
struct ReduceProblem {
  Reduction reduction = Reduction::sum;
  Layout x;  ///< float16, bfloat16, float32, bool, int8, uint8, int16, int32 or int64.
  Layout y;  ///< Of x's dtype and rank, with extent 1 along the axes to reduce.
};

/// Input 0 is x, and output 0 is y. Throws if the problem is not well formed.
Recipe reduce_recipe(const ReduceProblem& problem, const DeviceInfo& device);

}  // namespace stridon
