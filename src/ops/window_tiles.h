// The host's side of kernel/rows.h.

#pragma once

#include <initializer_list>
#include <string>

#include "kernel/rows.h"
#include "ops/spatial.h"

namespace stridon {

/// A thread's share of a tensor.
struct TileSize {
  int channels = 1;
  int rows = 1;
  int columns = 1;

  std::string text() const;
  bool operator==(const TileSize&) const = default;
};

using Layouts = std::initializer_list<const Layout*>;

/// The first tensor's vector_width, cut down to what the others that are present can match.
int shared_vector_width(Layouts layouts, int axis);

/// Pieces of `columns` columns that start at `offset` plus a multiple of `period`.
kernel::RowShape row_shape(const Layout& layout, int channels, int columns, int period,
                           std::int64_t offset = 0);

/// For windows of at most a few dozen columns, with strides and dilations as small.
kernel::WindowTile window_tile(const Layout& x, const Layout& y, const WindowAxes& axes,
                               TileSize size, int slab_rows);

kernel::VolumeOrder tile_order(const Layout& layout, TileSize size);

/// The size of at most `most` that covers `extent` in the fewest tiles with the least overshoot.
int even_tile(std::int64_t extent, int most);

/// Whether 32-bit indices serve, also for tiles and windows that reach past the tensors' ends.
bool tiles_fit_32_bits(Layouts layouts, const WindowAxes& axes);

}  // namespace stridon
