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

void blend_by_taps(const float* from, const RowTaps& taps, float* to, i64 count) {
  for (i64 i = 0; i < count; i += lanes) {
    const Floats low = hn::GatherIndex(floats, from, hn::LoadU(ints, taps.lows + i));
    const Floats high = hn::GatherIndex(floats, from, hn::LoadU(ints, taps.highs + i));
    const Floats weight = load_words(taps.weights + i);
    store_words<false>(
        hn::IfThenElse(hn::Eq(weight, hn::Zero(floats)), low, blend(low, high, weight)), to + i,
        std::min<i64>(count - i, lanes));
  }
}

void pick_by_taps(const void* from, const RowTaps& taps, void* to, i64 count) {
  for (i64 i = 0; i < count; i += lanes) {
    const Ints places = hn::LoadU(ints, taps.lows + i);
    store_first<false>(hn::GatherIndex(words, static_cast<const u32*>(from), places), words,
                       static_cast<u32*>(to) + i, std::min<i64>(count - i, lanes));
  }
}

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(blend_by_weight);
HWY_EXPORT(blend_by_taps);
HWY_EXPORT(pick_by_taps);

void blend_rows(const float* low, const float* high, float weight, float* to, i64 count) {
  HWY_DYNAMIC_DISPATCH(blend_by_weight)(low, high, weight, to, count);
}

void blend_taps(const float* from, const RowTaps& taps, float* to, i64 count) {
  HWY_DYNAMIC_DISPATCH(blend_by_taps)(from, taps, to, count);
}

void pick_taps(const void* from, const RowTaps& taps, void* to, i64 count) {
  HWY_DYNAMIC_DISPATCH(pick_by_taps)(from, taps, to, count);
}

}  // namespace stridon::tiles
#endif
