// Large overlapping windows, whose size is known only at run time. A thread computes a tile of
// outputs. Along an axis their windows share a core, which it reduces once, and each adds a running
// reduction of what lies before the core and one of what lies after. It does so along each row, and
// then down the rows. Nothing is subtracted, so an inf reaches only its own windows.
//
// The gradient of an average with stride 1 is the same sum, over scaled gradients.

#pragma once

#include "ops/pool/windows_kernel.h"

namespace stridon::kernel {

struct SlidingTile {
  PoolKind kind;
  i32 backward;
  i32 channels_last;
  i32 rows;
  i32 stride[2];
  RowShape output;
  RowShape indices;
};

/// Reduces `Count` windows of `window` items that start `Stride` apart from `start` on.
/// `add(result, item)` merges in an item, and must do nothing for one outside [0, extent).
template <int Count, int Stride, class Result, class Index, class Add>
void slide(Index start, Index window, Index extent, const Add& add, Result (&results)[Count]) {
  Result running = Result::none();
  const Index core_end = min(start + window, extent);
  for (Index item = max<Index>(start + (Count - 1) * Stride, 0); item < core_end; ++item)
    add(running, item);
  results[Count - 1] = running;
  STRIDON_UNROLL
  for (int output = Count - 2; output >= 0; --output) {
    STRIDON_UNROLL
    for (int i = 0; i < Stride; ++i) add(running, start + output * Stride + i);
    results[output] = running;
  }
  running = Result::none();
  STRIDON_UNROLL
  for (int output = 1; output < Count; ++output) {
    STRIDON_UNROLL
    for (int i = 0; i < Stride; ++i) add(running, start + window + (output - 1) * Stride + i);
    results[output].merge(running);
  }
}

template <class Result, int Count>
struct ResultRow {
  Result columns[Count];

  static ResultRow none() {
    ResultRow row;
    STRIDON_UNROLL
    for (Result& column : row.columns) column = Result::none();
    return row;
  }

  void merge(const ResultRow& other) {
    STRIDON_UNROLL
    for (int i = 0; i < Count; ++i) columns[i].merge(other.columns[i]);
  }
};

template <class T, SlidingTile Tile, class Index>
void pool_sliding(const PoolArgs& args, const T* source, T* target, PoolIndex<Tile.kind>* indices) {
  constexpr int channels = Tile.output.channels;
  constexpr int columns = Tile.output.columns;
  using Result = Pooled<Tile.kind.reduction, T, channels, Index>;
  using Row = ResultRow<Result, columns>;
  Index at[5];
  if (!locate_tile<Tile.channels_last != 0, Tile.output>(args.order, Tile.rows, at)) return;
  const Volume& from = Tile.backward ? args.y : args.x;
  Index start[3];
  Index window[3];
  STRIDON_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const WindowAxis& a = args.axes[axis];
    window[axis] = static_cast<Index>(a.window);
    start[axis] = at[2 + axis] * static_cast<Index>(a.stride) -
                  static_cast<Index>(Tile.backward ? a.window - 1 - a.before : a.before);
  }

  // Tags count from the corner of the tile's first window.
  const auto add_row = [&](Row& sums, Index h) {
    if (!inside(h, from.shape[3])) return;
    const Index end = min(start[0] + window[0], static_cast<Index>(from.shape[2]));
    STRIDON_NO_UNROLL
    for (Index d = max<Index>(start[0], 0); d < end; ++d) {
      const Index row_start[5] = {at[0], at[1], d, h, 0};
      const T* const row = source + from.offset(row_start);
      const auto add_column = [&](Result& result, Index w) {
        Result tap = Result::of(
            load_or<channels>(inside(w, from.shape[4]),
                              row + w * static_cast<Index>(from.strides[4]), Result::neutral()),
            tag_of(args, d - start[0], h - start[1], w - start[2]));
        if constexpr (Tile.backward) {
          const Index output[5] = {0, 0, d, h, w};
          tap.scale(1.0F / max(window_of<Tile.kind>(args, output).divisor(), 1.0F));
        }
        result.merge(tap);
      };
      Row own;
      slide<columns, Tile.stride[1]>(start[2], window[2], static_cast<Index>(from.shape[4]),
                                     add_column, own.columns);
      sums.merge(own);
    }
  };
  Row results[Tile.rows];
  slide<Tile.rows, Tile.stride[0]>(start[1], window[1], static_cast<Index>(from.shape[3]), add_row,
                                   results);

  STRIDON_UNROLL
  for (int row = 0; row < Tile.rows; ++row, ++at[3]) {
    if (at[3] >= static_cast<Index>((Tile.backward ? args.x : args.y).shape[3])) return;
    if constexpr (Tile.backward) {
      RowPiece<T, Tile.output> piece;
      STRIDON_UNROLL
      for (int i = 0; i < columns; ++i) piece.columns[i] = narrow<T>(results[row].columns[i].sums);
      store_row(target, args.x, at, piece);
    } else {
      if constexpr (Tile.kind.reduction == Reduction::argmax) {
        STRIDON_UNROLL
        for (int i = 0; i < columns * channels; ++i) {
          results[row].columns[i / channels].tags[i % channels] -=
              tag_of<Index>(args, 0, row * Tile.stride[0], i / channels * Tile.stride[1]);
        }
      }
      store_pooled<Tile.kind, Tile.output, Tile.indices>(args, results[row].columns, at, target,
                                                         indices);
    }
  }
}

}  // namespace stridon::kernel
