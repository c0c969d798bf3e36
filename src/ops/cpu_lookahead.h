#pragma once

#include <array>

#include "ops/cpu_tiles.h"
#include "stridon/layout.h"

namespace stridon::tiles {

/// Asks for a box of a tensor a few cache lines at a time, so that it arrives during the arithmetic
/// on the box before. Hardware prefetches only while a box is being read, and only along its rows.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(const Layout& layout, const void* tensor, const Box& box);

  /// Spreads the box over this many calls of advance().
  void pace(i64 steps) { lines_a_step_ = divide_up(lines_left_, steps); }
  void advance();

 private:
  struct Axis {
    i64 count = 1;
    i64 bytes = 0;
    i64 position = 0;
  };
  void start_next_run();

  const void* tensor_ = nullptr;
  std::array<Axis, 5> outer_{};  ///< Around a run of consecutive bytes, innermost first.
  i64 run_start_ = 0;
  i64 run_lines_ = 0;
  i64 line_ = 0;
  i64 lines_left_ = 0;
  i64 lines_a_step_ = 0;
};

}  // namespace stridon::tiles
