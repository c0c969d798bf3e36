// An expression with its types worked out, as both back ends run it.

#pragma once

#include "ops/elementwise/operations_kernel.h"

namespace stridon::kernel {

inline constexpr int expression_inputs = 6;

/// A dtype, as kernels can name it.
enum class Element : i32 { boolean, int8, uint8, int16, int32, int64, float16, bfloat16, float32 };

template <Element E>
using IntegerType =
    Choose<E == Element::int8, i8,
           Choose<(E <= Element::uint8), u8,
                  Choose<E == Element::int16, i16, Choose<E == Element::int32, i32, i64>>>>;

/// In memory, where a bool is a byte.
template <Element E>
using StoredType = Choose<
    E == Element::float32, float,
    Choose<E == Element::float16, Half, Choose<E == Element::bfloat16, BFloat, IntegerType<E>>>>;

/// For convert().
template <Element E>
using CastType = Choose<E == Element::boolean, bool, StoredType<E>>;

/// Computed<>, for values.
constexpr Element computed(Element element) {
  return element >= Element::float16 ? Element::float32 : max(element, Element::int32);
}

struct Instruction {
  Formula formula;
  Element type;          ///< An input's or a cast's may be narrower than what is computed.
  Element operand_type;  ///< Only a cast's differs from the type.
  i32 position;          ///< In the list, by which later ones name its result.
  i32 operands[3];       ///< The first numbers an input, or a constant.
};

}  // namespace stridon::kernel
