#pragma once

#include <initializer_list>
#include <string_view>

#include "stridon/layout.h"

namespace stridon {

/// Throws unless `layout` is well formed and all its sizes are within max_size. Then clears what
/// cannot matter, so that equal views compare equal.
void canonicalize(Layout& layout);

/// The axes from outermost to innermost in memory.
Dims memory_order(const Layout& layout);

/// A dense layout whose axes lie in `order`, outermost first.
Layout dense_layout(DType dtype, const Dims& shape, const Dims& order);

/// `view` in canonical form, with the alignment that it has `offset` bytes from the origin of
/// `whole`.
Layout view_within(const Layout& whole, Layout view, std::int64_t offset);

Dims without_axis(const Dims& dims, int axis);

/// Whole bytes in an element: 1 for the 4-bit types.
inline int element_bytes(DType dtype) { return (bits(dtype) + 7) / 8; }

/// The greatest power of two that divides `multiples`, which must have one below 2^31.
inline int lowest_bit(std::int64_t multiples) { return static_cast<int>(multiples & -multiples); }

/// Whether every element's offset, and the element count, fit in 31 bits.
bool fits_32_bits(const Layout& layout);

/// The most elements, up to 16 bytes, that can be moved as one aligned vector along `axis`.
int vector_width(const Layout& layout, int axis);

void require_dtype(std::string_view operand, DType dtype, std::initializer_list<DType> allowed);

/// Throws unless the operand has the dtype and shape of `expected`.
void require_like(std::string_view operand, const Layout& layout, const Layout& expected);

/// Fills an absent output with `expected`, and checks a present one against it.
void complete_output(std::string_view operand, Layout& output, const Layout& expected);

}  // namespace stridon
