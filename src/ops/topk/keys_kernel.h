// The order of top-k and sort, as unsigned integers.

#pragma once

#include "kernel/numbers.h"

namespace stridon::kernel {

/// Holds a key of an element of type T, in its low 8 * sizeof(T) bits.
template <class T>
using Key = Choose<sizeof(T) == 8, u64, u32>;

template <class T>
inline constexpr Key<T> greatest_key = static_cast<Unsigned<sizeof(T)>>(~u64{0});

template <class T>
bool is_nan(T value) {
  if constexpr (is_16_bit_float<T>) {
    return (value.bits & 0x7fffU) > infinity_bits<T>;
  } else {
    return value != value;  // NOLINT(misc-redundant-expression)
  }
}

/// A better value has a greater key. Both zeros have one key, as do all NaNs.
template <class T>
Key<T> key_of(T value, bool largest) {
  // NOLINTNEXTLINE(modernize-use-auto): a key may be wider than the value.
  const Key<T> bits = bit_cast<Unsigned<sizeof(T)>>(value);
  Key<T> key = bits;  // NOLINT(misc-const-correctness)
  if constexpr (is_float<T>) {
    // A negative value's key is sign_bit less its magnitude, which is the negation of its bits.
    const Key<T> negative = Key<T>{0} - (bits >> (8 * sizeof(T) - 1));
    key = ((bits ^ (negative | sign_bit<T>)) - negative) & greatest_key<T>;
    if (is_nan(value)) key = greatest_key<T> - 1;
  } else if constexpr (static_cast<T>(-1) < 0) {
    key = bits ^ sign_bit<T>;
  }
  return key ^ (largest ? 0 : greatest_key<T>);
}

/// A value that has this key.
template <class T>
T value_of(Key<T> key, bool largest) {
  if (!largest) key ^= greatest_key<T>;
  if constexpr (is_float<T>) {
    key = key >= sign_bit<T> ? key - sign_bit<T> : (sign_bit<T> - key) | sign_bit<T>;
  } else if constexpr (static_cast<T>(-1) < 0) {
    key ^= sign_bit<T>;
  }
  return bit_cast<T>(static_cast<Unsigned<sizeof(T)>>(key));
}

}  // namespace stridon::kernel
