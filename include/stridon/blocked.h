#pragma once

#include <cstdint>

#include "stridon/options.h"
#include "stridon/tensor.h"

namespace stridon {

/// Copies (N, C, spatial) to (N, ceil(C / block), spatial, block), with zeros past the last
/// channel. Inputs: x. Outputs: y (contiguous if left out).
///
/// There are 0 to 5 spatial axes. Dtypes and strides are as free as Relayout's.
struct ToBlocked {
  std::int64_t block = 0;

  bool operator==(const ToBlocked&) const = default;
};

/// The inverse of ToBlocked, which never reads the padding. `channels` must end in the last block.
/// Inputs: y. Outputs: x (contiguous if left out).
struct FromBlocked {
  std::int64_t channels = 0;

  bool operator==(const FromBlocked&) const = default;
};

STRIDON_API void to_blocked(const ToBlocked& op, const ConstTensor& x, const Tensor& y,
                            Stream stream = {}, const Options& options = {});

STRIDON_API void from_blocked(const FromBlocked& op, const ConstTensor& y, const Tensor& x,
                              Stream stream = {}, const Options& options = {});

}  // namespace stridon
