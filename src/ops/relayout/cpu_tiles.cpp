// For any walk in whole bytes. A unit is whatever lies together on both sides. Long units are plain
// copies, cut wherever the threads' shares end. Short ones move one at a time in a few fixed-size
// steps, through tiles that use the cache lines of both sides whole; each tile prefetches the next.

#include <cstring>

#include "kernel/basics.h"
#include "ops/relayout/cpu_tiling.h"
#include "ops/relayout/cpu_vectors.h"

namespace stridon {
namespace {

using std::int64_t;
using std::uint8_t;

constexpr int64_t tile_bytes = 16 << 10;
constexpr int64_t least_long_unit = 256;
// Smaller tensors are likely to be in the cache.
constexpr int64_t least_prefetched_bytes = 2 << 20;
constexpr int widest_step = 16;

/// Moves a unit of exactly Step bytes, or else one of more in steps whose last overlaps.
template <int Step, bool Exact>
void move_unit(uint8_t* dst, const uint8_t* src, int64_t unit) {
  std::memcpy(dst, src, Step);
  if constexpr (Exact) return;
  if constexpr (Step == widest_step) {
    for (int64_t i = Step; i < unit - Step; i += Step) std::memcpy(dst + i, src + i, Step);
  }
  std::memcpy(dst + unit - Step, src + unit - Step, Step);
}

template <int Step, bool Exact>
void move_line(uint8_t* __restrict dst, const uint8_t* __restrict src, const TileEdge& edge,
               int64_t count, int64_t unit) {
  if (!edge.strides) {
    const int64_t* const from = edge.offsets[src_side].data();
    const int64_t* const to = edge.offsets[dst_side].data();
    for (int64_t i = 0; i < count; ++i) move_unit<Step, Exact>(dst + to[i], src + from[i], unit);
    return;
  }
  const auto [from, to] = *edge.strides;
  if (Exact && from == 0 && to == Step) {  // A fill, which the compiler vectorises.
    for (int64_t i = 0; i < count; ++i) std::memcpy(dst + i * Step, src, Step);
    return;
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) move_unit<Step, Exact>(dst + i * to, src + i * from, unit);
}

auto line_mover(int64_t unit) {
  if (unit == 1) return move_line<1, true>;
  if (unit < 4) return unit == 2 ? move_line<2, true> : move_line<2, false>;
  if (unit < 8) return unit == 4 ? move_line<4, true> : move_line<4, false>;
  if (unit < 16) return unit == 8 ? move_line<8, true> : move_line<8, false>;
  return unit == 16 ? move_line<16, true> : move_line<16, false>;
}

/// The cache lines of a tile on one side. None if they follow each other, as the hardware expects.
std::vector<int64_t> footprint(const Tiling& tiling, int64_t unit, Side side) {
  std::vector<int64_t> offsets;
  for (const int64_t across : tiling.edges[1 - side].offsets[side]) {
    for (const int64_t along : tiling.edges[side].offsets[side]) {
      for (int64_t byte = 0; byte < unit; byte += cache_line)
        offsets.push_back(across + along + byte);
    }
  }
  offsets = one_in_each_line(std::move(offsets));
  if (offsets.back() - offsets.front() < 2 * cache_line * std::ssize(offsets)) offsets.clear();
  return offsets;
}

struct TileCopier {
  Tiling tiling;
  int64_t unit;
  /// Lines follow the destination, unless they would be too short to pay for their loop.
  Side along = tiling.edges[dst_side].units < std::min<int64_t>(tiling.edges[src_side].units, 8)
                   ? src_side
                   : dst_side;
  std::array<std::vector<int64_t>, 2> prefetches{};

  void operator()(const uint8_t* src, uint8_t* dst, int64_t first, int64_t last) const {
    const auto move = line_mover(unit);
    const TileEdge& lines = tiling.edges[1 - along];
    // Each line of a tile fetches its share of the next tile.
    const auto share = [&](Side side) {
      return kernel::divide_up(std::ssize(prefetches[side]), lines.units);
    };
    const std::array shares{share(src_side), share(dst_side)};
    for_each_tile(tiling, first, last, [&](const Tile& tile) {
      for (int64_t line = 0; line < tile.units[1 - along]; ++line) {
        for (const Side side : {src_side, dst_side}) {
          const int64_t next = tile.start[side] + tile.ahead[side];
          const int64_t end = std::min((line + 1) * shares[side], std::ssize(prefetches[side]));
          for (int64_t i = line * shares[side]; i < end; ++i) {
            prefetch(side == src_side ? src : dst, next + prefetches[side][i]);
          }
        }
        move(dst + tile.start[dst_side] + lines.offsets[dst_side][line],
             src + tile.start[src_side] + lines.offsets[src_side][line], tiling.edges[along],
             tile.units[along], unit);
      }
    });
  }
};

Recipe copy_short_units(const ByteWalk& walk) {
  const int64_t unit = walk.unit;
  const Tiling tiling =
      make_tiling(walk.axes, {.area = tile_bytes / unit, .unit = unit, .dense = false});
  TileCopier copier{tiling, unit};
  if (count_positions(walk.axes) * unit >= least_prefetched_bytes) {
    copier.prefetches = {footprint(tiling, unit, src_side), footprint(tiling, unit, dst_side)};
  }
  Recipe recipe{formatted("tiles of {} units of {} bytes", tiling.area(), unit)};
  const double unit_cost = 0.4 + byte_cost * static_cast<double>(unit);
  copy_in_parallel(recipe, walk.origins, count_positions(tiling.tiles),
                   unit_cost * static_cast<double>(tiling.area()), std::move(copier));
  return recipe;
}

Recipe copy_long_units(const ByteWalk& walk) {
  JointAxes<2> bytes = walk.axes;
  bytes.push_back({walk.unit, {1, 1}});
  Recipe recipe{formatted("runs of {} bytes", walk.unit)};
  copy_in_parallel(recipe, walk.origins, count_positions(bytes), byte_cost,
                   [bytes](const uint8_t* src, uint8_t* dst, int64_t first, int64_t last) {
                     for_each_stretch(bytes, first, last, [&](const auto& at, int64_t count) {
                       std::memcpy(dst + at[dst_side], src + at[src_side], count);
                     });
                   });
  return recipe;
}

}  // namespace

Proposal cpu_tiles(const RelayoutProblem& problem, const DeviceInfo& /*device*/) {
  const auto walk = byte_walk(problem);
  if (!walk) return refuse_without_byte_walk();
  return {{walk->unit >= least_long_unit ? copy_long_units(*walk) : copy_short_units(*walk)}};
}

}  // namespace stridon
