// The tiles of depthwise convolution and of its filter's gradient, which have a lane for each
// output channel whatever x's layout.
//
// Where a group has several outputs or inputs, staging ends by dealing each lane its own copy of
// its group's inputs, and those then count as further rows of the filter.

#pragma once

#include <string>

#include "ops/conv/problem.h"
#include "ops/cpu_staging.h"

namespace stridon::tiles {

/// Why such tiles cannot serve the problem, or nothing.
std::string lane_refusal(const ConvProblem& problem);
/// Why a matrix product for each group would be faster, or nothing.
std::string lane_objection(const ConvProblem& problem);

/// Whether x and y together are too large to stay in the last-level cache.
bool outgrows_cache(const ConvProblem& problem);

/// Of y. It does not depend on the target or on the threads.
Extents choose_lane_tile(const ConvProblem& problem);
/// About the nanoseconds that a tile takes.
double lane_tile_cost(const ConvProblem& problem, const Extents& tile);

/// The box of x that a box of y reads, without the padding.
Box source_of(const ConvProblem& problem, const Box& box);

/// The filter with its output channels on axis 1, so that it stages as any tensor does.
Layout outputs_as_channels(Layout w);

/// One thread's copy of what a tile of y reads.
class LaneInput {
 public:
  LaneInput(const ConvProblem& problem, const void* x, const Extents& tile);

  /// Lanes follow the `outputs` channels, and a group's inputs take the place of images.
  Tile fetch(const Box& source, Range outputs);
  /// If not, the tile is x itself.
  bool holds(const Tile& tile) const { return tile.data == scratch_.buffer(staged_buffer); }

 private:
  enum : std::uint8_t { staged_buffer, undealt_buffer };

  void stage_and_deal(const Box& source, Range outputs, const Tile& tile);

  const ConvProblem& problem_;
  const void* x_;
  Scratch scratch_;
};

}  // namespace stridon::tiles
