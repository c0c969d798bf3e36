// The steps from which the general algorithm makes its recipes.

#pragma once

#include "ops/topk/gpu_rows.h"
#include "ops/topk/segments_kernel.h"

namespace stridon {

/// Values and their positions in the workspace, as many of each for every row. `{}` stands for x.
struct Store {
  Slot values;
  Slot positions;

  static Store reserve(Recipe& recipe, const GpuRows& rows, std::int64_t count) {
    return {recipe.reserve(rows.args.count * count * rows.element_bytes),
            recipe.reserve(rows.args.count * count * rows.format.position_bytes)};
  }

  bool is_x() const { return values.kind == Slot::Kind::null; }
};

struct RowSlices {
  std::int64_t count;
  std::int64_t length;
};

/// Shares rows of `length` among enough blocks to fill the device, in whole tiles. A slice stays
/// short enough for 32-bit counts.
inline RowSlices slice_rows(const GpuRows& rows, std::int64_t length, int tile, int resident_blocks,
                            const DeviceInfo& device) {
  const auto tiles = divide_up<std::int64_t>(length, tile);
  const std::int64_t filling = std::int64_t{resident_blocks} * device.processors / rows.args.count;
  const std::int64_t slice_tiles =
      divide_up(tiles, std::max({filling, tiles >> 18, std::int64_t{1}}));
  return {divide_up(tiles, slice_tiles), slice_tiles * tile};
}

/// Writes the k best of each row, in row order, to `kept` or, if that is `{}`, to the outputs.
void add_radix_select(Recipe& recipe, const GpuRows& rows, const Store& kept,
                      const DeviceInfo& device);

/// The most entries of a row that one block should sort.
int on_chip_capacity(const GpuRows& rows, const DeviceInfo& device);

// Both sort the `count` elements of each row of `source`, which are in row order, into the outputs.

void add_sample_sort(Recipe& recipe, const GpuRows& rows, Store source, std::int64_t count,
                     const DeviceInfo& device);
void add_digit_sort(Recipe& recipe, const GpuRows& rows, Store source, std::int64_t count,
                    const DeviceInfo& device);

}  // namespace stridon
