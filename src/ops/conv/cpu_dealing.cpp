#include "ops/conv/cpu_dealing.h"

#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu_dealing.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

/// A lookup in each vector that holds sources is quicker than a gather.
void deal_vector(const float* from, i64 from_pitch, const i32* sources, i64 pixels, float* to) {
  const Ints picks = hn::Sub(hn::LoadU(ints, sources), hn::Set(ints, sources[0]));
  const auto within = hn::IndicesFromVec(floats, hn::And(picks, hn::Set(ints, lanes - 1)));
  const i32 last = sources[lanes - 1] - sources[0];
  for (i64 pixel = 0; pixel < pixels; ++pixel) {
    const float* const first = from + pixel * from_pitch + sources[0];
    Floats dealt = hn::TableLookupLanes(hn::LoadU(floats, first), within);
    for (i32 start = lanes; start <= last; start += lanes) {
      dealt = hn::IfThenElse(hn::RebindMask(floats, hn::Lt(picks, hn::Set(ints, start))), dealt,
                             hn::TableLookupLanes(hn::LoadU(floats, first + start), within));
    }
    hn::Store(dealt, floats, to + pixel * lanes);
  }
}

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(deal_vector);

void deal_lanes(const float* from, i64 from_pitch, const i32* sources, i64 pixels, float* to) {
  HWY_DYNAMIC_DISPATCH(deal_vector)(from, from_pitch, sources, pixels, to);
}

}  // namespace stridon::tiles
#endif
