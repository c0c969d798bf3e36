// The gradient of a maximum, for windows of any size. A thread owns a tile of one plane of dx, in
// shared memory. It visits each window that reaches the tile once, in a fixed order, and adds the
// gradient where the window's index points, if that is in the tile.

#pragma once

#include "ops/pool/windows_kernel.h"

namespace stridon::kernel {

struct RoutedArgs {
  PoolArgs pool;
  Divisor index_extents[2];  ///< An index is a row-major place in this height and width.
};

struct RoutedTile {
  PoolKind kind;
  i32 channels_last;
  i32 threads;
  i32 rows;
  RowShape dx;

  constexpr int shared_bytes() const { return threads * rows * dx.columns * 4; }
};

template <class T, RoutedTile Tile, class Index>
void pool_backward_routed(const RoutedArgs& routed, const T* grad,
                          const PoolIndex<Tile.kind>* indices, T* dx) {
  constexpr int columns = Tile.dx.columns;
  constexpr int batch = 4;
  const PoolArgs& args = routed.pool;
  Index at[5];
  if (!locate_tile<Tile.channels_last != 0, Tile.dx>(args.order, Tile.rows, at)) return;
  const auto sum = [](int cell) -> float& {
    return shared<float>()[cell * Tile.threads + thread_index()];
  };
  STRIDON_UNROLL
  for (int cell = 0; cell < Tile.rows * columns; ++cell) sum(cell) = 0;

  // From an index's part on an axis to a place in the tile: part * scale + origin(output).
  const auto scale = [&](int axis) {
    return Tile.kind.flat ? 1 : static_cast<Index>(args.axes[axis].dilation);
  };
  const auto origin = [&](int axis, Index output) {
    const WindowAxis& a = args.axes[axis];
    return (Tile.kind.flat ? 0
                           : output * static_cast<Index>(a.stride) - static_cast<Index>(a.before)) -
           at[2 + axis];
  };
  const Holders<Index> planes = holders_of<Tile.kind>(args, 0, at[2], 1);
  const Holders<Index> rows = holders_of<Tile.kind>(args, 1, at[3], Tile.rows);
  const Holders<Index> across = holders_of<Tile.kind>(args, 2, at[4], columns);
  for (Index d = planes.first; d < planes.end; ++d) {
    STRIDON_NO_UNROLL
    for (Index h = rows.first; h < rows.end; ++h) {
      STRIDON_NO_UNROLL
      for (Index first = across.first; first < across.end; first += batch) {
        const Index output[5] = {at[0], at[1], d, h, first};
        const auto winners = load_row<RowShape{batch, 1, 1, 0, 0}>(indices, args.indices, output,
                                                                   PoolIndex<Tile.kind>{});
        const auto shares = load_row<RowShape{batch, 1, 1, 0, 0}>(grad, args.y, output, T{});
        STRIDON_UNROLL
        for (int i = 0; i < batch; ++i) {
          auto rest = static_cast<Index>(winners.columns[i][0]);
          const bool real = rest >= 0 && rest == winners.columns[i][0] && first + i < across.end;
          if (!real) continue;
          const Index column = routed.index_extents[1].peel(rest) * scale(2) + origin(2, first + i);
          const Index row = routed.index_extents[0].peel(rest) * scale(1) + origin(1, h);
          if (inside(column, columns) && inside(row, Tile.rows) &&
              rest * scale(0) + origin(0, d) == 0) {
            sum(static_cast<int>(row * columns + column)) += widen(shares.columns[i][0]);
          }
        }
      }
    }
  }

  STRIDON_NO_UNROLL
  for (int row = 0; row < Tile.rows && at[3] < static_cast<Index>(args.axes[1].input);
       ++row, ++at[3]) {
    RowPiece<T, Tile.dx> piece;
    STRIDON_UNROLL
    for (int column = 0; column < columns; ++column)
      piece.columns[column][0] = narrow<T>(sum(row * columns + column));
    store_row<Tile.dx>(dx, args.x, at, piece);
  }
}

}  // namespace stridon::kernel
