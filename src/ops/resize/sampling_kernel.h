// From an output's index to the inputs that it reads. Coordinates have 64 bits on each side of the
// point, so that ties round the same way on every device, with no float64.

#pragma once

#include "kernel/portability.h"

namespace stridon::kernel {

inline constexpr int resized_axes = 3;

struct FixedPoint {
  i64 whole = 0;
  u64 fraction = 0;
};

/// Two neighbouring inputs, as offsets. They are one and the same if the weight is 0.
template <class Index>
struct Neighbours {
  Index low;
  Index high;
  float weight;  ///< Of the high one.
};

/// Output i lies at start + i * step. For the nearest element, `start` includes the rounding.
struct SampledAxis {
  FixedPoint start{};
  FixedPoint step{};
  i64 extent = 1;  ///< Of the input.
  i64 stride = 0;

  template <class Index>
  Neighbours<Index> locate(Index output) const {
    const u64 i = static_cast<Unsigned<sizeof(Index)>>(output);
    constexpr u64 low_word = 0xffffffffU;
    const u64 lower = (i & low_word) * (step.fraction >> 32) +
                      (((i & low_word) * (step.fraction & low_word)) >> 32);
    const u64 middle = (i >> 32) * (step.fraction & low_word) + (lower & low_word);
    const u64 carried = (i >> 32) * (step.fraction >> 32) + (lower >> 32) + (middle >> 32);
    const u64 fraction = i * step.fraction + start.fraction;
    const i64 whole = start.whole + static_cast<i64>(i) * step.whole + static_cast<i64>(carried) +
                      (fraction < start.fraction ? 1 : 0);
    const bool between = whole >= 0 && whole < extent - 1;
    const float weight =
        between ? static_cast<float>(static_cast<u32>(fraction >> 40)) * 0x1p-24F : 0.0F;
    const Index low =
        static_cast<Index>(min(max<i64>(whole, 0), extent - 1)) * static_cast<Index>(stride);
    return {low, weight == 0 ? low : low + static_cast<Index>(stride), weight};
  }
};

/// With no weight the two are the same, and taking half of each keeps an inf from becoming NaN.
inline float blend(float low, float high, float weight) {
  const float share = weight == 0 ? 0.5F : weight;
  return multiply_add(high, share, low * (1.0F - share));
}

}  // namespace stridon::kernel
