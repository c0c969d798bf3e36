// A thread loads a square of units as vectors along the source's rows, transposes it in registers,
// and stores it as vectors along the destination's. A wave covers a small grid of squares, so that
// both its loads and its stores fill whole sectors with no use of shared memory.

#pragma once

#include "kernel/indexing.h"

namespace stridon::kernel {

struct SquareCopy {
  /// Gives a square's offsets in {src, dst}, in vectors, and its place on the two transposed axes.
  Walk<4> walk;
  i64 count;
  i64 squares[2];    ///< On those axes. The walk may overshoot them.
  i64 row_steps[2];  ///< In vectors, in {src, dst}.
};

/// Swaps the odd `Bits`-wide fields of `a` with the even ones of `b`.
template <int Bits>
void swap_fields(u32& a, u32& b) {
  const u32 first = a;
  if constexpr (Bits == 4) {
    a = (first & 0x0f0f0f0fU) | ((b << 4) & 0xf0f0f0f0U);
    b = ((first >> 4) & 0x0f0f0f0fU) | (b & 0xf0f0f0f0U);
  } else {
    a = pick_bytes(first, b, Bits == 8 ? 0x6240 : 0x5410);
    b = pick_bytes(first, b, Bits == 8 ? 0x7351 : 0x7632);
  }
}

/// Swaps the off-diagonal halves of every 2 x 2 block of fields, for fields of `Bits` bits and up.
template <int UnitBits, int Bits, int Side, int Words>
void transpose(Vector<u32, Words> (&rows)[Side]) {
  constexpr int distance = Bits / UnitBits;
  if constexpr (distance < Side) {
    STRIDON_UNROLL
    for (int row = 0; row < Side; ++row) {
      if ((row & distance) != 0) continue;
      STRIDON_UNROLL
      for (int word = 0; word < Words; ++word) {
        if constexpr (Bits < 32) {
          swap_fields<Bits>(rows[row][word], rows[row + distance][word]);
        } else if ((word & (Bits / 32)) != 0) {
          const u32 upper = rows[row][word];
          rows[row][word] = rows[row + distance][word - Bits / 32];
          rows[row + distance][word - Bits / 32] = upper;
        }
      }
    }
    transpose<UnitBits, 2 * Bits>(rows);
  }
}

template <int UnitBits, int Side, int Rank, class Index>
void relayout_squares(const SquareCopy& args, const u32* src, u32* dst) {
  constexpr int words = UnitBits * Side / 32;
  const i64 item = i64{block_index()} * block_size() + thread_index();
  if (item >= args.count) return;
  Index at[4];
  args.walk.offsets<Rank>(static_cast<Index>(item), at);
  if (at[2] >= args.squares[0] || at[3] >= args.squares[1]) return;

  Vector<u32, words> rows[Side];
  STRIDON_UNROLL
  for (int row = 0; row < Side; ++row) {
    rows[row] = load<words>(src + i64{at[0] + row * static_cast<Index>(args.row_steps[0])} * words);
  }
  transpose<UnitBits, UnitBits>(rows);
  STRIDON_UNROLL
  for (int row = 0; row < Side; ++row) {
    store(dst + i64{at[1] + row * static_cast<Index>(args.row_steps[1])} * words, rows[row]);
  }
}

}  // namespace stridon::kernel
