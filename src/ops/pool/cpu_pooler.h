// Pools a tile of outputs one axis at a time, with channels along vectors: each staged row along
// the width, those results along the height, and those along the depth. That order finds the first
// maximum in scan order. An axis whose windows span more than its buffer goes in several parts.

#pragma once

#include <vector>

#include "ops/cpu_staging.h"
#include "ops/pool/cpu_fold.h"

namespace stridon::tiles {

/// What is pooled, and how.
struct Pooling {
  AllWindows windows;
  FoldRule rule;
  bool indexed;
  Layout source;
  /// The windows whose divisors apply: to the source if `backward`, else to the results.
  AllWindows dividing;
  bool backward = false;

  static Pooling forward(const PoolProblem& problem, PoolIndices codes);
  static Pooling average_backward(const PoolProblem& problem);

  /// Of one image's outputs. It is the same on every target, as sums round by it.
  Extents choose_tile(Extents outputs) const;
  /// About the nanoseconds that a tile takes.
  double cost(const Extents& tile) const;
};

/// How many channels to take at once.
i64 channels_in_tile(const Layout& layout);

/// One thread's buffers and tables.
class Pooler {
 public:
  Pooler(const Pooling& pooling, const void* source, const Extents& tile);

  /// Leaves the results in values() and codes(), laid out as Tile::by_pixel, until the next call.
  void pool(const Box& box);
  /// Turns the last box's sums into averages.
  void divide_sums(const Box& box);

  float* values() const { return scratch_.buffer(0); }
  u32* codes() const { return scratch_.buffer<u32>(4); }

 private:
  struct Axis {
    Range outputs;
    Range inputs;
    std::vector<Taps> windows;  ///< Counted from the first of the inputs.
    std::vector<Taps> part_windows;
    i64 capacity = 0;    ///< The items that its buffer holds.
    i64 item_words = 0;  ///< In the present box.
  };

  void set_outputs(int axis, Range outputs);
  Range next_part(int axis, i64 start) const;
  void pool_axis(int axis, float* values, u32* codes);
  void pool_part(int axis, Range inputs, std::span<const Taps> windows, float* values, u32* codes);
  Tile stage_row(Range inputs);
  void divide_row(float* row, i64 d, i64 h, Range columns);

  const Pooling& pooling_;
  const void* source_;
  std::array<Axis, 3> axes_;
  Scratch scratch_;
  Box row_{};  ///< The row of the source that is being read.
  Range divided_columns_;
  std::vector<float> divisors_;
};

}  // namespace stridon::tiles
