// Threads take vectors in the destination's memory order, several each so that many loads are in
// flight. A vector that the source holds backwards is reversed in registers.

#pragma once

#include "kernel/indexing.h"

namespace stridon::kernel {

struct RowCopy {
  Walk<2> walk;  ///< In vectors.
  i64 count;
};

struct RowCopyShape {
  i32 unit_bytes;
  i32 reversed_units;  ///< In a vector.
  i32 vectors;         ///< For each thread.
  i32 rank;            ///< Of the walk, or 0 for any.
};

template <RowCopyShape Shape, class Index>
void relayout_rows(const RowCopy& args, const Raw<Shape.unit_bytes>* src,
                   Raw<Shape.unit_bytes>* dst) {
  constexpr int width = Shape.reversed_units;
  using Units = Vector<Raw<Shape.unit_bytes>, width>;
  const i64 first = i64{block_index()} * block_size() * Shape.vectors + thread_index();
  Units values[Shape.vectors];
  Index at[Shape.vectors][2];
  STRIDON_UNROLL
  for (int i = 0; i < Shape.vectors; ++i) {
    const i64 item = min(first + i * block_size(), args.count - 1);
    args.walk.offsets<Shape.rank>(static_cast<Index>(item), at[i]);
    values[i] = load<width>(src + at[i][0] * width);
  }
  STRIDON_UNROLL
  for (int i = 0; i < Shape.vectors; ++i) {
    Units reversed;
    STRIDON_UNROLL
    for (int unit = 0; unit < width; ++unit) reversed[unit] = values[i][width - 1 - unit];
    if (first + i * block_size() < args.count) store(dst + at[i][1] * width, reversed);
  }
}

}  // namespace stridon::kernel
