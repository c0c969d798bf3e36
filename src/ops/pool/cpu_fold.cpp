#include "ops/pool/cpu_fold.h"

#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pool/cpu_fold.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

/// The fold of some consecutive taps, for `Count` vectors side by side. Integers travel as floats.
template <FoldRule Rule, bool Indexed, int Count>
struct Partial {
  Floats values[Count];
  Words codes[Count];

  static HWY_INLINE Partial load(const void* values, const u32* codes, i64 word, u32 code) {
    Partial p;
    STRIDON_IN_REGISTERS
    for (i64 i = 0; i < Count; ++i) {
      p.values[i] = hn::LoadU(floats, static_cast<const float*>(values) + word + i * lanes);
      p.codes[i] = hn::Set(words, Indexed ? code : 0);
      if (Indexed && codes != nullptr) {
        p.codes[i] = hn::Add(p.codes[i], hn::LoadU(words, codes + word + i * lanes));
      }
    }
    return p;
  }

  static HWY_INLINE Partial tap(const Fold& job, i64 item, i64 word, u32 code) {
    return load(job.items, job.item_codes, item * job.item_pitch + word, code);
  }

  static HWY_INLINE Partial result(const Fold& job, i64 word) {
    return load(job.results, job.result_codes, word, 0);
  }

  HWY_INLINE void store(const Fold& job, i64 word) const {
    STRIDON_IN_REGISTERS
    for (i64 i = 0; i < Count; ++i) {
      hn::StoreU(values[i], floats, static_cast<float*>(job.results) + word + i * lanes);
      if constexpr (Indexed) hn::StoreU(codes[i], words, job.result_codes + word + i * lanes);
    }
  }

  /// This is associative, so taps may be grouped in any way that keeps their order.
  HWY_INLINE Partial then(const Partial& later) const {
    Partial p;
    STRIDON_IN_REGISTERS
    for (int i = 0; i < Count; ++i) {
      const Floats a = values[i];
      const Floats b = later.values[i];
      if constexpr (Rule == FoldRule::sum) {
        p.values[i] = hn::Add(a, b);
        p.codes[i] = codes[i];
      } else {
        const auto beats =
            Rule == FoldRule::float_max
                ? hn::AndNot(hn::Le(b, a), hn::Eq(a, a))
                : hn::RebindMask(floats, hn::Gt(hn::BitCast(ints, b), hn::BitCast(ints, a)));
        p.values[i] = hn::IfThenElse(beats, b, a);
        p.codes[i] = hn::IfThenElse(hn::RebindMask(words, beats), later.codes[i], codes[i]);
      }
    }
    return p;
  }
};

template <class Part>
HWY_INLINE void fold_window(const Fold& job, const Taps& taps, i64 word, i64 result) {
  Part part = Part::tap(job, taps.first, word, taps.code);
  for (i64 tap = 1; tap < taps.count; ++tap) {
    part = part.then(Part::tap(job, taps.first + tap * job.step, word,
                               taps.code + static_cast<u32>(tap) * job.code_step));
  }
  if (HWY_UNLIKELY(taps.resumes)) part = Part::result(job, result + word).then(part);
  part.store(job, result + word);
}

template <FoldRule Rule, bool Indexed>
void fold_by(const Fold job) {
  constexpr int together = vector_registers / 8;
  i64 result = 0;
  for (const Taps taps : job.windows) {
    i64 word = 0;
    if (HWY_LIKELY(taps.count > 0)) {
      for (; word + i64{together} * lanes <= job.width; word += i64{together} * lanes) {
        fold_window<Partial<Rule, Indexed, together>>(job, taps, word, result);
      }
      for (; word < job.width; word += lanes) {
        fold_window<Partial<Rule, Indexed, 1>>(job, taps, word, result);
      }
    } else if (!taps.resumes) {
      std::fill_n(static_cast<float*>(job.results) + result, job.width, 0.0F);
    }
    result += job.width;
  }
}

HWY_INLINE void scatter_window(const Scatter& job, const Taps& d, const Taps& h, const Taps& w,
                               i64 pixel) {
  for (i64 word = 0; word < job.width; word += lanes) {
    const Floats grad = hn::LoadU(floats, job.grad + pixel * job.width + word);
    const Words winner = hn::LoadU(words, job.codes + pixel * job.width + word);
    for (i64 i = 0; i < d.count; ++i) {
      for (i64 j = 0; j < h.count; ++j) {
        Words code = hn::Set(words, d.code + static_cast<u32>(i) * job.code_steps[0] + h.code +
                                        static_cast<u32>(j) * job.code_steps[1] + w.code);
        float* const row = job.sums + word + (d.first + i * job.steps[0]) * job.sum_pitches[0] +
                           (h.first + j * job.steps[1]) * job.sum_pitches[1];
        for (i64 k = 0; k < w.count; ++k) {
          float* const sum = row + (w.first + k * job.steps[2]) * job.sum_pitches[2];
          const Floats share =
              hn::IfThenElseZero(hn::RebindMask(floats, hn::Eq(winner, code)), grad);
          hn::StoreU(hn::Add(hn::LoadU(floats, sum), share), floats, sum);
          code = hn::Add(code, hn::Set(words, job.code_steps[2]));
        }
      }
    }
  }
}

}  // namespace

void fold_axis(const Fold& job) {
  using enum FoldRule;
  const bool indexed = job.result_codes != nullptr;
  switch (job.rule) {
    case sum: return fold_by<sum, false>(job);
    case float_max: return indexed ? fold_by<float_max, true>(job) : fold_by<float_max, false>(job);
    case integer_max:
      return indexed ? fold_by<integer_max, true>(job) : fold_by<integer_max, false>(job);
  }
}

void divide_row(float* row, i64 width, std::span<const float> divisors, float factor) {
  for (const float divisor : divisors) {
    const Floats by = hn::Set(floats, divisor * factor);
    for (float* const end = row + width; row != end; row += lanes) {
      hn::StoreU(hn::Div(hn::LoadU(floats, row), by), floats, row);
    }
  }
}

void scatter_box(const Scatter& shared) {
  const Scatter job = shared;
  i64 pixel = 0;
  for (const Taps d : job.windows[0]) {
    for (const Taps h : job.windows[1]) {
      for (const Taps w : job.windows[2]) scatter_window(job, d, h, w, pixel++);
    }
  }
}

}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(fold_axis);
HWY_EXPORT(divide_row);
HWY_EXPORT(scatter_box);

void fold(const Fold& job) { HWY_DYNAMIC_DISPATCH(fold_axis)(job); }

void divide(float* row, i64 width, std::span<const float> divisors, float factor) {
  HWY_DYNAMIC_DISPATCH(divide_row)(row, width, divisors, factor);
}

void scatter(const Scatter& job) { HWY_DYNAMIC_DISPATCH(scatter_box)(job); }

}  // namespace stridon::tiles
#endif
