#include "ops/resize/cpu_blend.h"

#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/resize/cpu_blend.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats blend(Floats low, Floats high, Floats weight) {
  return hn::MulAdd(high, weight, hn::Mul(low, hn::Sub(hn::Set(floats, 1.0F), weight)));
}

void blend_by_weight(const float* low, const float* high, float weight, float* to, i64 count) {
  const Floats weights = hn::Set(floats, weight);
  i64 i = 0;
  for (; i + lanes <= count; i += lanes) {
    store_words(blend(load_words(low + i), load_words(high + i), weights), to + i);
  }
  if (const i64 rest = count - i; rest != 0) {
    store_words<false>(
        blend(load_words<false>(low + i, rest), load_words<false>(high + i, rest), weights), to + i,
        rest);
  }
}

/// A vector of one-float pixels, from output `first` on.
HWY_INLINE Floats blend_neighbours(const float* from, const StripTaps& taps, i64 first) {
  const Ints lows = hn::LoadU(ints, taps.lows + first);
  const Ints highs = hn::LoadU(ints, taps.highs + first);
  // Unless it shrinks, one vector holds all the inputs, and a shuffle beats a gather.
  const i32 start = taps.lows[first];
  const bool near = taps.highs[first + lanes - 1] - start < lanes;
  Floats low;
  Floats high;
  if (near) {
    const Floats window =
        load_words<false>(from + start, std::min<i64>(taps.inputs - start, lanes));
    low = hn::TableLookupLanes(window, hn::IndicesFromVec(floats, hn::Sub(lows, splat(start))));
    high = hn::TableLookupLanes(window, hn::IndicesFromVec(floats, hn::Sub(highs, splat(start))));
  } else {
    low = hn::GatherIndex(floats, from, lows);
    high = hn::GatherIndex(floats, from, highs);
  }
  const Floats weight = load_words(taps.weights + first);
  return hn::IfThenElse(hn::Eq(weight, hn::Zero(floats)), low, blend(low, high, weight));
}

void blend_by_taps(const float* from, const StripTaps& taps, i64 depth, float* to) {
  const i64 count = taps.outputs;
  if (depth == 1) {
    for (i64 i = 0; i < count; i += lanes) {
      store_words<false>(blend_neighbours(from, taps, i), to + i, std::min<i64>(count - i, lanes));
    }
    return;
  }
  for (i64 i = 0; i < count; ++i, to += depth) {
    const float* const low = from + taps.lows[i] * depth;
    if (taps.weights[i] == 0) {
      std::memcpy(to, low, depth * sizeof(float));
    } else {
      blend_by_weight(low, from + taps.highs[i] * depth, taps.weights[i], to, depth);
    }
  }
}

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(blend_by_weight);
HWY_EXPORT(blend_by_taps);

void blend_rows(const float* low, const float* high, float weight, float* to, i64 count) {
  HWY_DYNAMIC_DISPATCH(blend_by_weight)(low, high, weight, to, count);
}

void blend_pixels(const float* from, const StripTaps& taps, i64 depth, float* to) {
  HWY_DYNAMIC_DISPATCH(blend_by_taps)(from, taps, depth, to);
}

}  // namespace stridon::tiles
#endif
