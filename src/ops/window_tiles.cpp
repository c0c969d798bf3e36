#include "ops/window_tiles.h"

#include <algorithm>
#include <cstdlib>

#include "core/errors.h"
#include "core/layouts.h"

namespace stridon {

std::string TileSize::text() const {
  return formatted("{} x {} of {} channel{} a thread", rows, columns, channels,
                   channels == 1 ? "" : "s");
}

int shared_vector_width(Layouts layouts, int axis) {
  int width = vector_width(**layouts.begin(), axis);
  for (const Layout* layout : layouts) {
    if (!layout->present()) continue;
    // Wider elements than the first tensor's may take several full accesses.
    const int own = vector_width(*layout, axis);
    if (own * element_bytes(layout->dtype) < max_alignment) width = std::min(width, own);
  }
  return width;
}

kernel::RowShape row_shape(const Layout& layout, int channels, int columns, int period,
                           std::int64_t offset) {
  if (!layout.present()) return {columns, channels, 1, 0, 0};
  const int width = channels > 1 ? 1 : lowest_bit(vector_width(layout, 4) | period);
  return {columns, channels, width, static_cast<int>(offset & (width - 1)), layout.strides[4] == 1};
}

kernel::WindowTile window_tile(const Layout& x, const Layout& y, const WindowAxes& axes,
                               TileSize size, int slab_rows) {
  const auto pair = [&](std::int64_t WindowAxis::* field, int axis) {
    return static_cast<int>(axes[axis].*field);
  };
  const auto phase = [&](int axis) {
    const std::int64_t spread = axes[axis].spread;
    return static_cast<int>((axes[axis].before % spread + spread) % spread);
  };
  kernel::WindowTile tile{
      .channels_last = is_channels_last(y),
      .rows = size.rows,
      .window = {slab_rows, pair(&WindowAxis::window, 2)},
      .stride = {pair(&WindowAxis::stride, 1), pair(&WindowAxis::stride, 2)},
      .dilation = {pair(&WindowAxis::dilation, 1), pair(&WindowAxis::dilation, 2)},
      .spread = {pair(&WindowAxis::spread, 1), pair(&WindowAxis::spread, 2)},
      .phase = {phase(1), phase(2)},
      .spread_depth = axes[0].spread != 1,
      .input = {},
      .output = row_shape(y, size.channels, size.columns, size.columns)};
  tile.input = row_shape(x, size.channels, tile.inputs(1, size.columns),
                         size.columns * tile.stride[1] / tile.spread[1],
                         (tile.phase[1] - axes[2].before) / tile.spread[1]);
  return tile;
}

kernel::VolumeOrder tile_order(const Layout& layout, TileSize size) {
  const Dims& shape = layout.shape;
  return order_of({shape[0], shape[1] / size.channels, shape[2],
                   kernel::divide_up<std::int64_t>(shape[3], size.rows),
                   kernel::divide_up<std::int64_t>(shape[4], size.columns)});
}

int even_tile(std::int64_t extent, int most) {
  return static_cast<int>(kernel::divide_up(extent, kernel::divide_up<std::int64_t>(extent, most)));
}

bool tiles_fit_32_bits(Layouts layouts, const WindowAxes& axes) {
  constexpr std::int64_t overshoot = 256;
  if (!fits_32_bits(axes)) return false;
  return std::ranges::all_of(layouts, [&](const Layout* layout) {
    auto reach = static_cast<double>(layout->elements() + 1024);
    for (int axis = 0; axis < layout->rank(); ++axis) {
      std::int64_t steps = layout->shape[axis] - 1;
      if (axis >= 3) steps += std::abs(axes[axis - 2].before) + std::abs(axes[axis - 2].after);
      if (axis >= 3 && steps > 0) steps += overshoot;
      reach += static_cast<double>(steps) * std::abs(static_cast<double>(layout->strides[axis]));
    }
    return reach < 0x1p31;
  });
}

}  // namespace stridon
