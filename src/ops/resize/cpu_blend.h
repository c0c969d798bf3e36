#pragma once

#include <cstdint>

namespace stridon::tiles {

/// kernel::blend of two rows, by a weight that is not 0. `to` may be either of them.
void blend_rows(const float* low, const float* high, float weight, float* to, std::int64_t count);

/// For each output of a row, where its two neighbours lie in a row of inputs.
struct RowTaps {
  static constexpr std::int64_t most = 1024;
  std::int32_t lows[most];
  std::int32_t highs[most];
  float weights[most];
};

/// The taps must be valid up to a whole number of the widest vectors.
void blend_taps(const float* from, const RowTaps& taps, float* to, std::int64_t count);
/// Moves the low neighbours, which are any 32-bit words.
void pick_taps(const void* from, const RowTaps& taps, void* to, std::int64_t count);

}  // namespace stridon::tiles
