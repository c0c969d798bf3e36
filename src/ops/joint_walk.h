// One walk over several tensors that broadcast against each other.

#pragma once

#include <algorithm>
#include <bit>

#include "core/axes.h"
#include "core/errors.h"
#include "core/layouts.h"
#include "kernel/spacing.h"

namespace stridon {

/// A checked copy of an operand that must be present.
inline Layout checked_operand(std::string_view name, Layout layout) {
  require(layout.present(), "{} is missing", name);
  canonicalize(layout);
  return layout;
}

/// For an operator that only moves elements: the unsigned integer of their size.
inline DType dtype_of_bits(std::string_view name, DType dtype) {
  require<TypeError>(bits(dtype) >= 8 && dtype < DType::complex64, "{} may not be {}", name, dtype);
  constexpr DType by_bytes[] = {DType::uint8, DType::uint16, DType::uint32, DType::uint64};
  return by_bytes[std::countr_zero(static_cast<unsigned>(element_bytes(dtype)))];
}

/// The strides with which an operand covers `shape`, by NumPy's rule. Zeros if it is absent.
inline Dims broadcast_strides(std::string_view name, const Layout& layout, const Dims& shape) {
  Dims strides;
  bool fits = layout.rank() <= shape.size();
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int own = axis + layout.rank() - shape.size();
    const bool repeats = own < 0 || layout.shape[own] == 1;
    fits = fits && (repeats || layout.shape[own] == shape[axis]);
    strides.push_back(repeats ? 0 : layout.strides[own]);
  }
  require(fits, "{} has the shape {}, which does not broadcast to {}", name, layout.shape, shape);
  return strides;
}

/// The axes of `shape` in `order`, outermost first, merged where they can be.
template <std::size_t Operands>
JointAxes<Operands> joint_axes(const Dims& shape, const Dims& order,
                               const std::array<Dims, Operands>& strides) {
  JointAxes<Operands> axes;
  for (const std::int64_t entry : order) {
    const int axis = static_cast<int>(entry);
    axes.push_back({shape[axis]});
    for (std::size_t i = 0; i < Operands; ++i) axes.back().strides[i] = strides[i][axis];
  }
  return merge_axes(axes);
}

/// The most elements of an operand, up to 16 bytes, that move as one aligned vector along the
/// innermost of `axes`, which must be all that it has.
template <std::size_t Operands>
int vector_width(const JointAxes<Operands>& axes, std::size_t operand, const Layout& layout) {
  if (axes.back().strides[operand] != 1) return 1;
  std::int64_t multiples = std::max(layout.alignment / element_bytes(layout.dtype), 1);
  multiples |= axes.back().extent;
  for (std::size_t axis = 0; axis + 1 < axes.size(); ++axis) {
    multiples |= axes[axis].strides[operand];
  }
  return lowest_bit(multiples);
}

/// How to load `width` of an operand's elements along the innermost axis.
template <std::size_t Operands>
kernel::Spacing spacing_of(const JointAxes<Operands>& axes, std::size_t operand,
                           const Layout& layout, int width) {
  if (!layout.present()) return kernel::Spacing::absent;
  const int piece = std::min(width, max_alignment / element_bytes(layout.dtype));
  if (vector_width(axes, operand, layout) >= piece) return kernel::Spacing::aligned;
  return axes.back().strides[operand] == 0 ? kernel::Spacing::repeated : kernel::Spacing::strided;
}

/// The same walk, `width` steps of the innermost axis at a time.
template <std::size_t Operands>
JointAxes<Operands> by_vectors(JointAxes<Operands> axes, int width) {
  axes.back().extent /= width;
  for (std::int64_t& stride : axes.back().strides) stride *= width;
  return axes;
}

/// Takes the innermost axis off a walk, which keeps at least one.
template <std::size_t Operands>
JointAxis<Operands> take_innermost(JointAxes<Operands>& axes) {
  const JointAxis<Operands> innermost = axes.back();
  axes.back() = {};
  if (axes.size() > 1) axes.pop_back();
  return innermost;
}

}  // namespace stridon
