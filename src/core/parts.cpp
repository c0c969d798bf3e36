#include "core/parts.h"

#include "core/layouts.h"

namespace stridon {

Part part_of(const Layout& whole, std::int64_t first, const Dims& shape, const Dims& strides) {
  const std::int64_t first_bit = (whole.first_nibble + first) * bits(whole.dtype);
  Part part{{.dtype = whole.dtype,
             .shape = shape,
             .strides = strides,
             .first_nibble = first_bit % 8 == 0 ? 0 : 1},
            first_bit >> 3};
  const std::int64_t lowest = part.offset + part.layout.bytes().begin - whole.bytes().begin;
  part.layout.alignment = lowest_bit(lowest | whole.alignment);
  canonicalize(part.layout);
  return part;
}

Part slice_of(const Layout& whole, int axis, std::int64_t first, std::int64_t count) {
  Dims shape = whole.shape;
  shape[axis] = count;
  return part_of(whole, first * whole.strides[axis], shape, whole.strides);
}

}  // namespace stridon
