#pragma once

#include "stridon/options.h"
#include "stridon/tensor.h"

namespace stridon {

/// The gradient of TopK and of Sort: dx is zero, except that dx[indices] = grad along the axis.
/// Inputs: grad (float16, bfloat16, float32 or float64), indices (int32 or int64, grad's shape).
/// Outputs: dx, which must be given, as only it tells the axis's extent n.
///
/// An index outside [0, n) is skipped. Repeats of an index in a row, which TopK never gives, are
/// not summed: that element is their gradient if they all have the same bits, and otherwise the NaN
/// with every bit but the sign set. So the result is the same on every run and device.
struct TopKBackward {
  int axis = -1;

  bool operator==(const TopKBackward&) const = default;
};

struct TopKBackwardInputs {
  ConstTensor grad;
  ConstTensor indices;
};

STRIDON_API void topk_backward(const TopKBackward& op, const TopKBackwardInputs& inputs,
                               const Tensor& dx, Stream stream = {}, const Options& options = {});

}  // namespace stridon
