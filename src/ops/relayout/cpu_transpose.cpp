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
// Unless it is streamed, the destination's lines share the first-level cache with the buffer.
constexpr int64_t cached_tile_bytes = tile_bytes / 2;

// With shorter runs, too many lines are only partly covered.
constexpr int64_t least_streamed_run = 128;

/// How a tile gets to the destination.
enum class Route : std::uint8_t { direct, copied, streamed };

Route choose_route(const Tiling& tiling, int64_t unit, bool fits_cache) {
  const TileEdge& columns = tiling.edges[src_side];
  const int64_t run = tiling.edges[dst_side].units * unit;
  // If the source would push the destination out of the cache, its old contents are not fetched.
  if (!fits_cache && run >= least_streamed_run) return Route::streamed;
  if (!columns.strides) return Route::copied;
  const int64_t pitch = std::abs((*columns.strides)[dst_side]);
  return pitch <= 2 * run ? Route::direct : Route::copied;
}

struct Transposer {
  Tiling tiling;
  int64_t unit;
  Route route;

  void operator()(const uint8_t* src, uint8_t* dst, int64_t first, int64_t last) const {
    for_each_tile(tiling, first, last, [&](const Tile& tile) {
      const auto rows = std::span(tiling.edges[dst_side].offsets[src_side]);
      const ScatteredRows from{src + tile.start[src_side], rows.first(tile.units[dst_side]),
                               tile.units[src_side], unit, tile.ahead[src_side]};
      uint8_t* const to = dst + tile.start[dst_side];
      if (route != Route::direct) return move_through_buffer(from, to);
      transpose(from, to, (*tiling.edges[src_side].strides)[dst_side]);
    });
    if (route == Route::streamed) finish_streaming();
  }

  void move_through_buffer(const ScatteredRows& from, uint8_t* to) const {
    const int64_t run = std::ssize(from.offsets) * unit;
    const auto runs = std::span(tiling.edges[src_side].offsets[dst_side]).first(from.columns);
    // An odd number of lines spreads the runs over the cache's sets.
    const int64_t pitch = run % (4 * cache_line) == 0 ? run + cache_line : run;
    alignas(cache_line) std::array<uint8_t, tile_bytes + tile_bytes / 4> buffer;
    // These lines arrive while the tile is transposed.
    for (const int64_t offset : runs) {
      if (route == Route::copied) {
        for (int64_t byte = 0; byte < run; byte += cache_line) prefetch(to, offset + byte);
      }
      // The line where a run ends may be one that cannot be streamed.
      const int64_t end = offset + run;
      if (reinterpret_cast<std::intptr_t>(to + end) % cache_line != 0) prefetch(to, end);
    }
    transpose(from, buffer.data(), pitch);
    if (route == Route::streamed) return stream_rows(buffer.data(), pitch, run, to, runs);
    for (int64_t i = 0; i < from.columns; ++i) std::memcpy(to + runs[i], &buffer[i * pitch], run);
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
  const bool fits_cache = count_positions(walk->axes) * unit <= usable_cache_bytes() / 2;
  const int64_t area = (fits_cache ? cached_tile_bytes : tile_bytes) / unit;
  const Tiling tiling = make_tiling(walk->axes, {.area = area, .unit = unit, .dense = true});
  const int64_t src_run = tiling.edges[src_side].units * unit;
  const int64_t dst_run = tiling.edges[dst_side].units * unit;
  if (std::min(src_run, dst_run) < block_bytes) {
    return refuse("needs runs of {} bytes on both sides, along different axes", block_bytes);
  }
  const Route route = choose_route(tiling, unit, fits_cache);
  Recipe recipe{formatted("tiles of {} by {} bytes", src_run, dst_run)};
  copy_in_parallel(recipe, walk->origins, count_positions(tiling.tiles),
                   2 * byte_cost * static_cast<double>(tiling.area() * unit),
                   Transposer{tiling, unit, route});
  return {{recipe}};
}

}  // namespace stridon
