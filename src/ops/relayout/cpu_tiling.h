// A relayout as a walk over runs of bytes, and that walk cut into tiles.

#pragma once

#include <optional>

#include "device/cpu/threads.h"
#include "ops/relayout/cpu_walk.h"
#include "ops/relayout/problem.h"

namespace stridon {

/// Places in the strides of a relayout's axes.
enum Side : std::uint8_t { src_side, dst_side };

/// About how long one thread takes to copy a byte, in nanoseconds.
inline constexpr double byte_cost = 0.05;

/// A joint walk whose strides count bytes.
struct ByteWalk {
  /// The bytes that lie together on both sides: an element, or a whole innermost run.
  std::int64_t unit = 0;
  JointAxes<2> axes{};
  std::vector<Slot> origins{};
};

/// None for 4-bit elements, or if the problem has no joint walk.
std::optional<ByteWalk> byte_walk(const RelayoutProblem& problem);
inline Proposal refuse_without_byte_walk() {
  return {.objection = "needs one walk over both tensors, in whole bytes"};
}

/// The units along one edge of a tile: some whole axes, and a piece of one more.
struct TileEdge {
  std::int64_t units = 1;       ///< In a full tile.
  std::int64_t last_units = 1;  ///< In the last piece.
  std::int64_t last_piece = 0;
  /// Where each unit lies on each side.
  std::array<std::vector<std::int64_t>, 2> offsets{};
  /// Set if the edge is a single axis.
  std::optional<std::array<std::int64_t, 2>> strides{};

  std::int64_t units_in(std::int64_t piece) const {
    return piece == last_piece ? last_units : units;
  }
};

/// Tiles with one edge along the source's innermost axes and one along the destination's, so that
/// both sides use their cache lines whole.
struct Tiling {
  std::array<TileEdge, 2> edges{};
  /// Strides: source, destination, and the piece of each edge.
  JointAxes<4> tiles{};
  /// Where the first tile starts. Not zero if an axis was turned round to read it forwards.
  std::array<std::int64_t, 2> origin{};

  std::int64_t area() const { return edges[src_side].units * edges[dst_side].units; }
};

struct TileGoal {
  std::int64_t area;  ///< At most this many units.
  std::int64_t unit;  ///< Its size, in what the strides count.
  bool dense;         ///< Each edge must be one run on its own side.
};

Tiling make_tiling(JointAxes<2> axes, const TileGoal& goal);

struct Tile {
  std::array<std::int64_t, 2> start;  ///< On each side.
  std::array<std::int64_t, 2> units;  ///< Along each edge.
  /// From its start to the next tile's. No prefetcher can foresee that jump.
  std::array<std::int64_t, 2> ahead{};
};

template <class Body>
void for_each_tile(const Tiling& tiling, std::int64_t first, std::int64_t last, const Body& body) {
  std::optional<Tile> waiting;
  for_each_position(tiling.tiles, first, last, [&](const std::array<std::int64_t, 4>& at) {
    const Tile next{
        {tiling.origin[src_side] + at[0], tiling.origin[dst_side] + at[1]},
        {tiling.edges[src_side].units_in(at[2]), tiling.edges[dst_side].units_in(at[3])}};
    if (waiting) {
      for (const Side side : {src_side, dst_side}) {
        waiting->ahead[side] = next.start[side] - waiting->start[side];
      }
      body(*waiting);
    }
    waiting = next;
  });
  if (waiting) body(*waiting);
}

/// Adds a step that shares out `items` among the threads, as `copy(src, dst, first, last)`.
template <class Copy>
void copy_in_parallel(Recipe& recipe, const std::vector<Slot>& origins, std::int64_t items,
                      double item_cost, Copy copy) {
  recipe.run_on_host(origins, [items, item_cost, copy = std::move(copy)](Addresses at) {
    parallel_for(items, item_cost, [&copy, &at](std::int64_t first, std::int64_t last) {
      copy(static_cast<const std::uint8_t*>(at[src_side]), static_cast<std::uint8_t*>(at[dst_side]),
           first, last);
    });
  });
}

/// Enough of the offsets to prefetch them all.
std::vector<std::int64_t> one_in_each_line(std::vector<std::int64_t> offsets);

/// The offsets on one side at each position of a walk.
std::vector<std::int64_t> list_offsets(const JointAxes<2>& axes, Side side);

}  // namespace stridon
