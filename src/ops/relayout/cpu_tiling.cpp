#include "ops/relayout/cpu_tiling.h"

#include <cmath>
#include <utility>

#include "core/layouts.h"
#include "kernel/basics.h"
#include "ops/relayout/cpu_vectors.h"

namespace stridon {
namespace {

using kernel::divide_up;

// Bounds the tables of offsets when the other edge is short.
constexpr std::int64_t longest_edge = 2048;

/// The axes that an edge has claimed, as places in the walk, innermost first.
struct Claim {
  std::vector<std::size_t> places{};
  std::int64_t units = 1;
  bool closed = false;
};

/// The innermost axis on `side` that is not yet in `claim`. Broadcast axes come last.
std::optional<std::size_t> next_axis(const JointAxes<2>& axes, Side side, const Claim& claim) {
  const auto distance = [&](std::size_t place) {
    return static_cast<std::uint64_t>(std::abs(axes[place].strides[side])) - 1;
  };
  std::optional<std::size_t> next;
  for (std::size_t place = 0; place < axes.size(); ++place) {
    if (std::ranges::contains(claim.places, place)) continue;
    if (!next || distance(place) <= distance(*next)) next = place;
  }
  return next;
}

/// The shorter edge takes its next axis, until it is long enough or meets the other edge.
std::array<Claim, 2> claim_axes(const JointAxes<2>& axes, const TileGoal& goal,
                                std::int64_t square_edge) {
  std::array<Claim, 2> claims;
  while (!claims[src_side].closed || !claims[dst_side].closed) {
    const bool src_turn =
        claims[dst_side].closed ||
        (!claims[src_side].closed && claims[src_side].units < claims[dst_side].units);
    const Side side = src_turn ? src_side : dst_side;
    Claim& claim = claims[side];
    const auto next = next_axis(axes, side, claim);
    claim.closed = !next || claim.units >= square_edge ||
                   std::ranges::contains(claims[1 - side].places, *next) ||
                   (goal.dense && std::abs(axes[*next].strides[side]) != claim.units * goal.unit);
    if (claim.closed) continue;
    claim.places.push_back(*next);
    claim.units *= axes[*next].extent;
  }
  return claims;
}

/// The steps in each piece of an axis: at most `most`, about even, and whole lines if possible.
std::int64_t piece_length(std::int64_t extent, std::int64_t most, std::int64_t step_size) {
  if (extent <= most) return extent;
  const std::int64_t line = std::max<std::int64_t>(cache_line / step_size, 1);
  if (most < line) return most;
  return kernel::round_up(divide_up(extent, divide_up(extent, most / line * line)), line);
}

}  // namespace

std::optional<ByteWalk> byte_walk(const RelayoutProblem& problem) {
  if (problem.axes.empty() || bits(problem.src.dtype) < 8) return std::nullopt;
  ByteWalk walk{element_bytes(problem.src.dtype), problem.axes, problem.origin_slots()};
  for (JointAxis<2>& axis : walk.axes) {
    for (std::int64_t& stride : axis.strides) stride *= walk.unit;
  }
  if (walk.axes.back().strides == std::array{walk.unit, walk.unit}) {
    walk.unit *= std::exchange(walk.axes.back().extent, 1);
    walk.axes = merge_axes(walk.axes);
  }
  return walk;
}

std::vector<std::int64_t> list_offsets(const JointAxes<2>& axes, Side side) {
  std::vector<std::int64_t> offsets;
  for_each_position(merge_axes(axes), 0, count_positions(axes),
                    [&](const auto& at) { offsets.push_back(at[side]); });
  return offsets;
}

std::vector<std::int64_t> one_in_each_line(std::vector<std::int64_t> offsets) {
  std::ranges::sort(offsets);
  std::vector<std::int64_t> kept;
  for (const std::int64_t offset : offsets) {
    if (kept.empty() || offset >= kept.back() + cache_line) kept.push_back(offset);
  }
  return kept;
}

Tiling make_tiling(JointAxes<2> axes, const TileGoal& goal) {
  const auto square_edge = static_cast<std::int64_t>(std::sqrt(static_cast<double>(goal.area)));
  const std::array<Claim, 2> claims = claim_axes(axes, goal, square_edge);
  Tiling tiling;
  for (const std::size_t place : claims[src_side].places) {
    JointAxis<2>& axis = axes[place];
    if (axis.strides[src_side] >= 0) continue;
    for (const Side side : {src_side, dst_side}) {
      tiling.origin[side] += (axis.extent - 1) * axis.strides[side];
      axis.strides[side] = -axis.strides[side];
    }
  }
  for (const JointAxis<2>& axis : axes) {
    tiling.tiles.push_back({axis.extent, {axis.strides[src_side], axis.strides[dst_side], 0, 0}});
  }

  // The shorter edge is cut first, and the longer one gets the area that is left.
  const Side shorter = claims[src_side].units < claims[dst_side].units ? src_side : dst_side;
  std::int64_t most_units = square_edge;
  for (const int side : {int{shorter}, 1 - shorter}) {
    TileEdge& edge = tiling.edges[side];
    JointAxes<2> within;
    for (const std::size_t place : claims[side].places) {
      const JointAxis<2>& axis = axes[place];
      const std::int64_t length =
          place == claims[side].places.back()
              ? piece_length(axis.extent, most_units / edge.units, edge.units * goal.unit)
              : axis.extent;
      JointAxis<4>& across = tiling.tiles[place];
      across = {divide_up(axis.extent, length),
                {axis.strides[src_side] * length, axis.strides[dst_side] * length, 0, 0}};
      across.strides[2 + side] = 1;
      edge.last_piece = across.extent - 1;
      edge.last_units = edge.units * (axis.extent - edge.last_piece * length);
      edge.units *= length;
      within.insert(within.begin(), {length, axis.strides});
    }
    within = merge_axes(within);
    edge.offsets = {list_offsets(within, src_side), list_offsets(within, dst_side)};
    if (within.size() == 1) edge.strides = within[0].strides;
    most_units = std::min(goal.area / edge.units, longest_edge);
  }
  tiling.tiles = merge_axes(tiling.tiles);
  return tiling;
}

}  // namespace stridon
