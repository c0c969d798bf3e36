// From a thread's number to coordinates and offsets. `Index` is i32 where every count and offset
// fits in 31 bits, else i64.

#pragma once

#include "kernel/portability.h"

namespace stridon::kernel {

/// A positive divisor, with the reciprocal that divides 31-bit numbers by one multiplication.
struct Divisor {
  i64 value = 1;
  u32 multiplier = 0;
  u32 shift = 0;

  static constexpr Divisor of(i64 value) {
    Divisor divisor{value, 0, 0};
    if (value < 1 || value > 0x7fffffff) return divisor;
    while ((i64{1} << divisor.shift) < value) ++divisor.shift;
    const u64 excess = (u64{1} << divisor.shift) - value;
    divisor.multiplier = static_cast<u32>((excess << 32) / value + 1);
    return divisor;
  }

  template <class Index>
  Index quotient(Index number) const {
    if constexpr (sizeof(Index) == 4) {
      const auto bits = static_cast<u32>(number);
      return static_cast<Index>((multiply_high(bits, multiplier) + bits) >> shift);
    } else {
      return number / value;
    }
  }

  /// Divides `number` in place, and returns the remainder.
  template <class Index>
  Index peel(Index& number) const {
    const Index rest = quotient(number);
    const Index remainder = number - rest * static_cast<Index>(value);
    number = rest;
    return remainder;
  }
};

inline constexpr int max_axes = 8;

/// The least that global memory moves at once.
inline constexpr int sector_bytes = 32;

/// Axes that `Operands` tensors step along together, innermost first.
template <int Operands>
struct Walk {
  Divisor extents[max_axes];
  i64 strides[max_axes][Operands];
  i64 rank;

  /// Each operand's offset at the walk's `position`-th step. A known `Rank` unrolls the loop.
  template <int Rank = 0, class Position, class Index>
  void offsets(Position position, Index (&result)[Operands]) const {
    const int last = (Rank != 0 ? Rank : static_cast<int>(rank)) - 1;
    STRIDON_UNROLL
    for (int i = 0; i < Operands; ++i) result[i] = 0;
    const auto advance = [&](int axis, Index steps) {
      STRIDON_UNROLL
      for (int i = 0; i < Operands; ++i) result[i] += steps * static_cast<Index>(strides[axis][i]);
    };
    if constexpr (Rank != 0) {
      STRIDON_UNROLL
      for (int axis = 0; axis < Rank - 1; ++axis) advance(axis, extents[axis].peel(position));
    } else {
      STRIDON_NO_UNROLL
      for (int axis = 0; axis < last; ++axis) advance(axis, extents[axis].peel(position));
    }
    advance(last, position);
  }
};

/// Tap `t` of output `o` reads the input at (o * stride - before + t * dilation) / spread, if that
/// is a whole number.
struct WindowAxis {
  i64 input = 1;
  i64 output = 1;
  i64 window = 1;
  i64 stride = 1;
  i64 before = 0;
  i64 after = 0;
  i64 dilation = 1;
  /// Only a transposed convolution spreads its input, or has negative padding. Its stride is 1.
  i64 spread = 1;
};

/// A tensor of (N, C, D, H, W) as a kernel sees it.
struct Volume {
  i64 shape[5];
  i64 strides[5];

  template <class Index>
  Index offset(const Index (&at)[5]) const {
    Index sum = 0;
    STRIDON_UNROLL
    for (int axis = 0; axis < 5; ++axis) sum += at[axis] * static_cast<Index>(strides[axis]);
    return sum;
  }
};

/// Numbers the points of (N, C, D, H, W) so that neighbouring threads touch neighbouring memory.
struct VolumeOrder {
  Divisor extents[5];
  i64 count;

  template <bool ChannelsLast, class Index>
  void locate(Index item, Index (&at)[5]) const {
    if constexpr (ChannelsLast) at[1] = extents[1].peel(item);
    STRIDON_UNROLL
    for (int axis = 4; axis >= 2; --axis) at[axis] = extents[axis].peel(item);
    if constexpr (!ChannelsLast) at[1] = extents[1].peel(item);
    at[0] = item;
  }
};

/// Whether 0 <= index < extent.
template <class Index>
bool inside(Index index, i64 extent) {
  using Bits = Unsigned<sizeof(Index)>;
  return static_cast<Bits>(index) < static_cast<Bits>(extent);
}

/// Turns a tap's place into an index of the input. Returns false if the tap meets no element.
template <bool MaySpread, class Index>
bool find_input(const WindowAxis& axis, Index& place) {
  if constexpr (MaySpread) {
    const auto spread = static_cast<Index>(axis.spread);
    if (place % spread != 0) return false;
    place /= spread;
  }
  return inside(place, axis.input);
}

}  // namespace stridon::kernel
