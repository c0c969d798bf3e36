// An ordinary problem is dense, aligned and of a shape that networks use, so that tuned algorithms
// take it. An awkward one may be anything that the operator accepts.

#pragma once

#include "conformance/random.h"
#include "stridon/problem.h"

namespace stridon::test {

/// Throws a ValueError when its arguments happen not to fit each other.
using Generator = Problem (*)(Random& dice);

Problem ordinary_relayout(Random& dice);
Problem awkward_relayout(Random& dice);
Problem ordinary_topk(Random& dice);
Problem awkward_topk(Random& dice);
Problem ordinary_sort(Random& dice);
Problem awkward_sort(Random& dice);
Problem ordinary_pool(Random& dice);
Problem awkward_pool(Random& dice);
Problem ordinary_pool_backward(Random& dice);
Problem awkward_pool_backward(Random& dice);
Problem ordinary_conv(Random& dice);
Problem awkward_conv(Random& dice);
Problem ordinary_conv_transpose(Random& dice);
Problem awkward_conv_transpose(Random& dice);
Problem ordinary_conv_backward_data(Random& dice);
Problem awkward_conv_backward_data(Random& dice);
Problem ordinary_conv_backward_filter(Random& dice);
Problem awkward_conv_backward_filter(Random& dice);
Problem ordinary_topk_backward(Random& dice);
Problem awkward_topk_backward(Random& dice);
Problem ordinary_to_blocked(Random& dice);
Problem awkward_to_blocked(Random& dice);
Problem ordinary_from_blocked(Random& dice);
Problem awkward_from_blocked(Random& dice);

/// The same problem with awkward layouts for its outputs.
Problem with_awkward_outputs(Random& dice, const Problem& problem);

inline DType float_dtype(Random& dice) {
  return dice.pick({DType::float16, DType::bfloat16, DType::float32});
}

inline Layout first_or_last(bool channels_last, DType dtype, const Dims& shape) {
  return channels_last ? Layout::channels_last(dtype, shape) : Layout::contiguous(dtype, shape);
}

/// A value from `low` to `high` for each axis, or now and then none.
Dims spatial_argument(Random& dice, int rank, std::int64_t low, std::int64_t high);

}  // namespace stridon::test
