#pragma once

#include "kernel/numbers.h"

namespace stridon::kernel {

/// How the elements of an operand that make up a thread's vector lie in memory.
enum class Spacing : i32 { absent, aligned, repeated, strided };

template <Spacing Kind, int Count, class T, class Index>
Vector<T, Count> load_spaced(const T* from, Index stride) {
  if constexpr (Kind == Spacing::aligned) {
    return load<Count>(from);
  } else if constexpr (Kind == Spacing::repeated) {
    return repeat<Count>(load(from));
  } else {
    Vector<T, Count> values;
    STRIDON_UNROLL
    for (int i = 0; i < Count; ++i) values[i] = load(from + i * stride);
    return values;
  }
}

}  // namespace stridon::kernel
