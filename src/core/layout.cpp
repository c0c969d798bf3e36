#include "stridon/layout.h"

#include <algorithm>
#include <functional>

#include "core/layouts.h"
#include "core/text.h"

namespace stridon {
namespace {

Dims row_major_order(int rank) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

/// Whether two layouts of one shape put every element at the same offset.
bool same_offsets(const Layout& a, const Layout& b) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

/// Removes `mark` and all after it from `text`, and returns what followed the mark.
std::string_view take_suffix(std::string_view& text, char mark, std::string_view otherwise) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return otherwise;
  const std::string_view suffix = text.substr(at + 1);
  text = text.substr(0, at);
  return suffix;
}

}  // namespace

Layout Layout::contiguous(DType dtype, const Dims& shape) {
  return dense_layout(dtype, shape, row_major_order(shape.size()));
}

Layout Layout::channels_last(DType dtype, const Dims& shape) {
  require(shape.size() >= 2, "the shape {} has no channel axis", shape);
  Dims order = without_axis(row_major_order(shape.size()), 1);
  order.push_back(1);
  return dense_layout(dtype, shape, order);
}

Layout Layout::byte_padded(DType dtype, const Dims& shape) {
  Layout layout = contiguous(dtype, shape);
  if (shape.empty() || bits(dtype) != 4) return layout;
  Dims padded = shape;
  padded[shape.size() - 1] += shape[shape.size() - 1] % 2;
  layout.strides = contiguous(dtype, padded).strides;
  return layout;
}

Layout Layout::dense_like(DType new_dtype, const Dims& new_shape) const {
  require(new_shape.size() == rank(), "the shapes {} and {} differ in rank", shape, new_shape);
  return dense_layout(new_dtype, new_shape, memory_order(*this));
}

std::int64_t Layout::elements() const {
  if (!present()) return 0;
  return std::ranges::fold_left(shape, std::int64_t{1}, std::multiplies{});
}

Layout::ByteRange Layout::bytes() const {
  if (elements() == 0) return {};
  std::int64_t lowest = first_nibble;
  std::int64_t highest = first_nibble;
  for (int axis = 0; axis < rank(); ++axis) {
    (strides[axis] < 0 ? lowest : highest) += (shape[axis] - 1) * strides[axis];
  }
  // The shifts round down, also below zero.
  return {(lowest * bits(dtype)) >> 3, (((highest + 1) * bits(dtype)) + 7) >> 3};
}

Layout Layout::parse(std::string_view text) {
  const std::string_view whole = text;
  const std::string_view alignment = take_suffix(text, '@', "16");
  const std::string_view nibble = take_suffix(text, '+', "0");
  const std::string_view order = take_suffix(text, ':', "first");
  require(text.ends_with(']') && text.contains('['),
          "'{}' is not a layout such as float16[8,64,56,56]:last", whole);
  const Dims shape = parse_dims(take_suffix(text, '[', ""));
  const DType dtype = parse_dtype(text);

  Layout layout = order == "last" ? channels_last(dtype, shape) : contiguous(dtype, shape);
  if (order.starts_with('(')) {
    layout.strides = parse_dims(order);
  } else {
    require(order == "first" || order == "last", "'{}' is not first, last or (strides)", order);
  }
  layout.alignment = parse_number<int>(alignment);
  layout.first_nibble = parse_number<int>(nibble);
  canonicalize(layout);
  return layout;
}

std::string Layout::text() const {
  std::string text = formatted("{}{}", dtype, shape);
  if (!same_offsets(*this, contiguous(dtype, shape))) {
    const bool last = rank() > 2 && same_offsets(*this, channels_last(dtype, shape));
    text += last ? ":last" : formatted(":({})", dims_text(strides));
  }
  if (first_nibble != 0) text += formatted("+{}", first_nibble);
  if (alignment < max_alignment) text += formatted("@{}", alignment);
  return text;
}

}  // namespace stridon
