#include "core/layouts.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <vector>

#include "core/checked.h"

namespace stridon {

void canonicalize(Layout& layout) {
  if (!layout.present()) {
    layout = {};
    return;
  }
  require(layout.strides.size() == layout.rank(), "the shape {} does not match the strides {}",
          layout.shape, layout.strides);
  Layout::contiguous(layout.dtype, layout.shape);  // Throws for a negative or huge shape.
  std::int64_t reach = 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] < 2) continue;
    reach += std::abs(checked_product(layout.shape[axis] - 1, layout.strides[axis]));
  }
  require(reach <= max_size, "the strides {} overflow the limit of 2^55", layout.strides);
  require(layout.alignment > 0 && std::has_single_bit(static_cast<unsigned>(layout.alignment)),
          "the alignment {} is not a power of two", layout.alignment);
  // A complex number is aligned as its parts are.
  const bool complex = layout.dtype == DType::complex64 || layout.dtype == DType::complex128;
  require(
      layout.elements() == 0 || layout.alignment >= element_bytes(layout.dtype) / (complex ? 2 : 1),
      "an address aligned to {} bytes cannot hold {}", layout.alignment, layout.dtype);
  require(layout.first_nibble == 0 || (layout.first_nibble == 1 && bits(layout.dtype) == 4),
          "first_nibble is {} for {}", layout.first_nibble, layout.dtype);

  layout.alignment = std::min(layout.alignment, max_alignment);
  const Layout dense = layout.dense_like(layout.dtype, layout.shape);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] < 2) layout.strides[axis] = dense.strides[axis];
  }
  if (layout.elements() == 0) layout = dense;
}

Dims memory_order(const Layout& layout) {
  const auto tells_order = [&](int axis) {
    return layout.shape[axis] > 1 && layout.strides[axis] != 0;
  };
  std::vector<int> order;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (tells_order(axis)) order.push_back(axis);
  }
  std::ranges::stable_sort(order, std::greater{},
                           [&](int axis) { return std::abs(layout.strides[axis]); });
  // The other axes go where they would be in the usual layouts: the batch outermost, and the rest
  // just outside the next axis or, failing that, just inside the one before.
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (tells_order(axis)) continue;
    int next = axis + 1;
    while (next < layout.rank() && !tells_order(next)) ++next;
    if (axis == 0) {
      order.insert(order.begin(), axis);
    } else if (next < layout.rank()) {
      order.insert(std::ranges::find(order, next), axis);
    } else {
      order.insert(std::ranges::find(order, axis - 1) + 1, axis);
    }
  }
  return {order.begin(), order.end()};
}

Layout dense_layout(DType dtype, const Dims& shape, const Dims& order) {
  Layout layout{.dtype = dtype, .shape = shape, .strides = shape};
  std::int64_t stride = 1;
  for (int place = shape.size() - 1; place >= 0; --place) {
    const int axis = static_cast<int>(order[place]);
    require(shape[axis] >= 0, "the shape {} has a negative extent", shape);
    layout.strides[axis] = stride;
    stride = checked_product(stride, std::max<std::int64_t>(shape[axis], 1));
  }
  return layout;
}

Layout view_within(const Layout& whole, Layout view, std::int64_t offset) {
  view.alignment =
      lowest_bit(whole.alignment | (offset + view.bytes().begin - whole.bytes().begin));
  canonicalize(view);
  return view;
}

Dims without_axis(const Dims& dims, int axis) {
  Dims rest;
  for (int other = 0; other < dims.size(); ++other) {
    if (other != axis) rest.push_back(dims[other]);
  }
  return rest;
}

bool fits_32_bits(const Layout& layout) {
  constexpr std::int64_t limit = std::numeric_limits<std::int32_t>::max();
  return !layout.present() ||
         (layout.elements() <= limit && layout.bytes().size() * 8 / bits(layout.dtype) <= limit);
}

int vector_width(const Layout& layout, int axis) {
  if (layout.strides[axis] != 1) return 1;
  std::int64_t multiples = std::max(layout.alignment / element_bytes(layout.dtype), 1);
  multiples |= layout.shape[axis];
  for (int other = 0; other < layout.rank(); ++other) {
    if (other != axis && layout.shape[other] > 1) multiples |= layout.strides[other];
  }
  return lowest_bit(multiples);
}

void require_dtype(std::string_view operand, DType dtype, std::initializer_list<DType> allowed) {
  if (std::ranges::contains(allowed, dtype)) return;
  require(dtype != DType::none, "{} is missing", operand);
  std::string names;
  for (const DType each : allowed) names += formatted("{}{}", names.empty() ? "" : ", ", each);
  fail<TypeError>("{} is {}, but must be {}{}", operand, dtype, allowed.size() > 1 ? "one of " : "",
                  names);
}

void require_like(std::string_view operand, const Layout& layout, const Layout& expected) {
  require_dtype(operand, layout.dtype, {expected.dtype});
  require(layout.shape == expected.shape, "{} has the shape {}, but must have {}", operand,
          layout.shape, expected.shape);
}

void complete_output(std::string_view operand, Layout& output, const Layout& expected) {
  if (output.present()) {
    require_like(operand, output, expected);
  } else {
    output = expected;
    canonicalize(output);
  }
}

}  // namespace stridon
