// The arithmetic of pooling, on vectors of channels.

#pragma once

#include <span>

#include "ops/pool/cpu_windows.h"

namespace stridon::tiles {

enum class FoldRule : std::uint8_t { sum, float_max, integer_max };

/// Pools along one axis. An item or a result is `width` consecutive words, each pooled on its own.
struct Fold {
  FoldRule rule;
  std::span<const Taps> windows;  ///< Of the items. An empty one gives 0, unless it resumes.
  i64 step;
  u32 code_step;
  i64 width;
  const void* items;
  const u32* item_codes;  ///< What inner axes gave the index, laid out as the items. May be null.
  i64 item_pitch;
  void* results;      ///< One for each window, side by side.
  u32* result_codes;  ///< Null if no indices are wanted.
};

void fold(const Fold& job);

/// Divides each pixel's `width` words by `factor` times the pixel's divisor.
void divide(float* row, i64 width, std::span<const float> divisors, float factor);

/// Adds a box of a max's gradient to the sums of the inputs that its codes name. All three hold
/// `width` consecutive words for each pixel. A code outside its window adds nothing.
struct Scatter {
  std::array<std::span<const Taps>, 3> windows;  ///< Of the sums.
  std::array<i64, 3> steps;
  std::array<u32, 3> code_steps;
  i64 width;
  const float* grad;
  const u32* codes;
  float* sums;
  std::array<i64, 3> sum_pitches;
};

void scatter(const Scatter& job);

}  // namespace stridon::tiles
