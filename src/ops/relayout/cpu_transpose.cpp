// For tensors that are dense along different axes. A tile's rows are runs of the source, and its
// columns are runs of the destination; either may span several short axes. Vectors transpose the
// tile into a buffer, from which each run of the destination is written in one go, so that no
// stride can make the cache thrash. A tile that is compact in the destination needs no buffer.

#include <bit>
#include <cstring>

#include "kernel/basics.h"
#include "ops/relayout/cpu_tiling.h"
#include "ops/relayout/cpu_vectors.h"

namespace stridon {
namespace {

using std::int64_t;
using std::uint8_t;

constexpr int64_t tile_bytes = 32 << 10;

// A destination this large would not stay in the cache, so its old contents are not fetched.
constexpr int64_t least_streamed_bytes = 8 << 20;

struct Transposer {
  Tiling tiling;
  int64_t unit;
  bool streams;

  void operator()(const uint8_t* src, uint8_t* dst, int64_t first, int64_t last) const {
    const TileEdge& columns = tiling.edges[src_side];
    const TileEdge& rows = tiling.edges[dst_side];
    const bool direct = !streams && columns.strides &&
                        std::abs((*columns.strides)[dst_side]) * columns.units <= 2 * tile_bytes;
    alignas(cache_line) std::array<uint8_t, tile_bytes> buffer;
    for_each_tile(tiling, first, last, [&](const Tile& tile) {
      const ScatteredRows from{src + tile.start[src_side],
                               std::span(rows.offsets[src_side]).first(tile.units[dst_side]),
                               tile.units[src_side], unit, tile.ahead[src_side]};
      uint8_t* const to = dst + tile.start[dst_side];
      if (direct) return transpose(from, to, (*columns.strides)[dst_side]);
      const int64_t run = tile.units[dst_side] * unit;
      const auto runs = std::span(columns.offsets[dst_side]).first(from.columns);
      for (const int64_t offset : runs) {
        // A line that a run only partly covers cannot be streamed.
        if (reinterpret_cast<std::intptr_t>(to + offset + run) % cache_line != 0)
          prefetch(to, offset + run);
      }
      transpose(from, buffer.data(), run);
      if (streams) return stream_rows(buffer.data(), run, run, to, runs);
      for (int64_t i = 0; i < from.columns; ++i) std::memcpy(to + runs[i], &buffer[i * run], run);
    });
    if (streams) finish_streaming();
  }
};

}  // namespace

Proposal cpu_transpose(const RelayoutProblem& problem, const DeviceInfo& /*device*/) {
  const auto walk = byte_walk(problem);
  if (!walk) return refuse_without_byte_walk();
  const int64_t unit = walk->unit;
  if (unit > 8 || !std::has_single_bit(static_cast<std::uint64_t>(unit))) {
    return refuse("moves units of 1, 2, 4 or 8 bytes, not {}", unit);
  }
  const Tiling tiling =
      make_tiling(walk->axes, {.area = tile_bytes / unit, .unit = unit, .dense = true});
  const int64_t src_run = tiling.edges[src_side].units * unit;
  const int64_t dst_run = tiling.edges[dst_side].units * unit;
  if (std::min(src_run, dst_run) < block_bytes) {
    return refuse("needs runs of {} bytes on both sides, along different axes", block_bytes);
  }
  const bool streams = count_positions(walk->axes) * unit >= least_streamed_bytes;
  Recipe recipe{fmt::format("tiles of {} by {} bytes", src_run, dst_run)};
  copy_in_parallel(recipe, walk->origins, count_positions(tiling.tiles),
                   2 * byte_cost * static_cast<double>(tiling.area() * unit),
                   Transposer{tiling, unit, streams});
  return {{recipe}};
}

}  // namespace stridon
