// What depthwise convolution and its filter's gradient share: tiles with a lane for each output
// channel, whatever x's layout.
//
// Where a group has several outputs or inputs, staging ends by dealing each lane its own copy of
// its group's inputs, and those then count as further rows of the filter.

#pragma once

#include <vector>

#include "ops/conv/cpu_strips.h"
#include "ops/conv/problem.h"

namespace stridon::tiles {

/// Whether x and y together are too large to stay in the last-level cache.
bool outgrows_cache(const ConvProblem& problem);

/// Why such tiles cannot serve the problem, or nothing.
std::string lane_refusal(const ConvProblem& problem);
/// Why they do not suit it, or nothing.
std::string lane_objection(const ConvProblem& problem);

/// Of y. It does not depend on the target or on the threads.
Extents choose_lane_tile(const ConvProblem& problem);
/// About the nanoseconds that a tile takes.
double lane_tile_cost(const ConvProblem& problem, const Extents& tile);

/// The filter with its output channels on axis 1, so that it stages as any tensor does.
Layout outputs_as_channels(Layout w);

/// One thread's buffers and tables.
class LaneSweep {
 public:
  LaneSweep(const ConvProblem& problem, Pass pass, const void* x, const Extents& tile);

  /// The box of x that a box of y reads.
  Box source_of(const Box& box) const;

  /// Makes the pass over a box of y. `w` is a by_vector tile of outputs_as_channels. It and `bias`
  /// start at the box's first channel.
  void run(const Box& box, const Tile& y, const Tile& w, const float* bias, bool streams);

 private:
  /// The taps that reach x from one output on one axis. Inputs count from the source's first.
  struct Taps {
    i64 count, tap, tap_step, input, input_step;
  };
  struct AxisTaps {
    Range outputs;
    std::vector<Taps> taps;
  };

  Tile input_tile(const Box& source, Range outputs);
  void stage_and_deal(const Box& source, Range outputs, const Tile& tile);
  void plan_axes(const Box& box, const Box& source);
  std::span<RowPair> list_rows(const Taps& depth, const Taps& height, const Tile& x, const Tile& w);

  const ConvProblem& problem_;
  Pass pass_;
  const void* x_;
  bool outgrows_cache_;
  const i64 lanes_ = vector_lanes();
  Scratch scratch_;
  std::array<AxisTaps, 2> outer_;
  Range planned_outputs_;
  RowPlan plan_;
  std::vector<RowPair> rows_;
};

}  // namespace stridon::tiles
