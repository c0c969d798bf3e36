#include "ops/normalize/cpu_affine.h"

#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/normalize/cpu_affine.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_math-inl.h"
#include "ops/cpu_words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

using kernel::Statistic;

template <bool Whole>
HWY_INLINE Floats fetch(const Coefficients& from, i64 row, i64 column, i64 count) {
  return from.one_a_row ? constant(*from.rows[row])
                        : load_words<Whole>(from.rows[row] + column, count);
}

template <bool Whole>
HWY_INLINE void transform(const AffinePanel& panel, i64 row, i64 column, i64 count) {
  Floats v = hn::Sub(load_words<Whole>(panel.x[row] + column, count),
                     fetch<Whole>(panel.centres, row, column, count));
  if (panel.statistic == Statistic::exponentials) v = exponential(v);
  const Floats factor = fetch<Whole>(panel.factors, row, column, count);
  v = panel.statistic == Statistic::log_exponentials ? hn::Sub(v, factor) : hn::Mul(v, factor);
  v = hn::MulAdd(v, fetch<Whole>(panel.scale, row, column, count),
                 fetch<Whole>(panel.bias, row, column, count));
  store_words<Whole>(v, panel.y + row * panel.y_pitch + column, count);
}

void transform_panel(const AffinePanel& given) {
  const AffinePanel panel = given;  // Stores of vectors cannot alias a copy.
  for (i64 row = 0; row < panel.rows; ++row) {
    i64 i = 0;
    for (; i + lanes <= panel.columns; i += lanes) transform<true>(panel, row, i, lanes);
    if (i < panel.columns) transform<false>(panel, row, i, panel.columns - i);
  }
}

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(transform_panel);

void apply_affine(const AffinePanel& panel) { HWY_DYNAMIC_DISPATCH(transform_panel)(panel); }

}  // namespace stridon::tiles
#endif
