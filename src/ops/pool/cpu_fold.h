// The arithmetic of pooling, on vectors of channels.

#pragma once

#include <algorithm>
#include <span>

#include "ops/pool/cpu_windows.h"

namespace stridon::tiles {

enum class FoldRule : std::uint8_t {
  sum,
  float_max,
  integer_max,
  routed_sum,  ///< Of the items whose code is that of their tap: the gradient of a max.
};

/// Pools a line of windows. An item or a result is `width` consecutive words, each pooled on its
/// own. Integers travel as floats. An empty window sums to 0, and leaves a max as it was.
struct Fold {
  /// Every window takes its taps from each row of items in turn.
  struct Row {
    i64 word;
    u32 code;
  };
  /// The last rows and taps of a window, which no earlier one has brought into the cache. `fold`
  /// prefetches the items that lie `ahead` of them.
  struct Fresh {
    i64 rows = 0;
    i64 taps = 0;
    i64 ahead = 0;
  };
  FoldRule rule;
  std::span<const Row> rows;
  std::span<const Taps> windows;
  i64 step;
  u32 code_step;
  i64 width;
  /// Of the items. Only `fold` takes any but words: 16-bit floats that have no codes.
  DType dtype;
  const void* items;
  /// Laid out as the items, or null. For a max, what earlier folds found of the index.
  const u32* item_codes;
  i64 item_pitch;
  float* results;
  i64 result_pitch;
  u32* result_codes;  ///< `width` apart, or null.
  Fresh fresh{};
};

void fold(const Fold& job);

/// The same in three steps for each result, however long the windows are. There must be one row, a
/// step of 1, and windows whose starts and ends ascend.
void fold_sliding(const Fold& job);

inline bool is_worth_sliding(const Windows& windows) {
  constexpr double least_overlap = 5;
  const auto length = static_cast<double>(windows.length());
  return windows.step() == 1 && length >= least_overlap * std::max(windows.spacing(), 1.0);
}

/// Divides each pixel's `width` words by `factor` times the pixel's divisor.
void divide(float* row, i64 width, i64 pitch, std::span<const float> divisors, float factor);

}  // namespace stridon::tiles
