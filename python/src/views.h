// Arithmetic on views, of whole bytes or of nibbles.

#pragma once

#include <cstddef>
#include <cstdint>

#include "stridon/tensor.h"

namespace stridon::python {

/// Moves a tensor's start by some elements, which may be half a byte.
inline void advance(Tensor& tensor, std::int64_t elements) {
  const std::int64_t bit = (tensor.layout.first_nibble + elements) * bits(tensor.layout.dtype);
  tensor.data = static_cast<std::byte*>(tensor.data) + (bit >> 3);
  tensor.layout.first_nibble = bit % 8 == 0 ? 0 : 1;
}

/// Row-major and dense, or for 4-bit elements with each row padded to a byte.
inline bool is_contiguous(const Layout& layout) {
  const auto matches = [&](const Layout& dense) {
    for (int axis = 0; axis < layout.rank(); ++axis) {
      if (layout.shape[axis] > 1 && layout.strides[axis] != dense.strides[axis]) return false;
    }
    return true;
  };
  return layout.elements() == 0 || matches(Layout::contiguous(layout.dtype, layout.shape)) ||
         matches(Layout::byte_padded(layout.dtype, layout.shape));
}

}  // namespace stridon::python
