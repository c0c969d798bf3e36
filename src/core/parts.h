#pragma once

#include <cstdint>

#include "stridon/layout.h"

namespace stridon {

/// A view of some of a tensor's elements.
struct Part {
  Layout layout;
  std::int64_t offset = 0;  ///< In bytes, from the whole tensor's address.
};

/// The part that starts `first` elements from element (0, ..., 0) of `whole`, with the alignment
/// and the nibble that this gives it.
Part part_of(const Layout& whole, std::int64_t first, const Dims& shape, const Dims& strides);

/// Positions [first, first + count) of one axis.
Part slice_of(const Layout& whole, int axis, std::int64_t first, std::int64_t count);

}  // namespace stridon
