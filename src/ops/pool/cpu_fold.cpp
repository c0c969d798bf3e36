// A few results at a time stay in registers while their taps stream past. A float max first ignores
// NaN, which is quicker, and folds those few again if one may have been there.

#include "ops/pool/cpu_fold.h"

#include <algorithm>
#include <utility>

#include "device/cpu/caches.h"
#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pool/cpu_fold.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

using enum FoldRule;

// Results that are folded side by side, to share the loops and hide each other's latency.
constexpr int together = 4;

/// The fold of some consecutive taps.
struct Part {
  Floats value;
  Words code;
};

/// This is associative, so taps may be grouped in any way that keeps their order. A float max is
/// quicker if it need not mind NaN.
template <FoldRule Rule, bool MindsNan = true>
HWY_INLINE Part join(Part earlier, Part later) {
  const Floats a = earlier.value;
  const Floats b = later.value;
  const auto code_by = [&](auto beats) HWY_ATTR {
    return hn::IfThenElse(hn::RebindMask(words, beats), later.code, earlier.code);
  };
  if constexpr (Rule == integer_max) {
    const Ints i = hn::BitCast(ints, a);
    const Ints j = hn::BitCast(ints, b);
    return {hn::BitCast(floats, hn::Max(i, j)), code_by(hn::Gt(j, i))};
  } else if constexpr (Rule == float_max && MindsNan) {
    const auto beats = hn::AndNot(hn::Le(b, a), hn::Eq(a, a));
    return {hn::IfThenElse(beats, b, a), code_by(beats)};
  } else if constexpr (Rule == float_max) {
    return {hn::Max(b, a), code_by(hn::Gt(b, a))};
  } else {
    return {hn::Add(a, b), earlier.code};
  }
}

template <bool Coded, class T = float>
HWY_INLINE Part load_item(const Fold& job, i64 word, u32 code) {
  Part part{load_words(static_cast<const T*>(job.items) + word), hn::Set(words, code)};
  if (Coded && std::is_same_v<T, float> && job.item_codes != nullptr) {
    part.code = hn::Add(part.code, hn::LoadU(words, job.item_codes + word));
  }
  return part;
}

/// Where a window's result goes, from one of its words on.
template <FoldRule Rule, bool Coded>
struct Result {
  float* values;
  u32* codes;

  static HWY_INLINE Result of(const Fold& job, const Taps& window, i64 word) {
    return {job.results + window.place * job.result_pitch + word,
            Coded ? job.result_codes + window.place * job.width + word : nullptr};
  }

  HWY_INLINE Part followed_by(i64 vector, Part later) const {
    const Words code = Coded ? hn::LoadU(words, codes + vector * lanes) : later.code;
    return join<Rule>({hn::LoadU(floats, values + vector * lanes), code}, later);
  }

  HWY_INLINE void store(i64 vector, Part part) const {
    hn::StoreU(part.value, floats, values + vector * lanes);
    if constexpr (Coded) hn::StoreU(part.code, words, codes + vector * lanes);
  }
};

/// Folds `Count` results with equally many taps: consecutive windows if `Across`, else consecutive
/// vectors of one window. Returns false, with nothing stored, if a NaN may have been overlooked.
template <FoldRule Rule, bool Coded, class T, int Count, bool Across, bool MindsNan>
HWY_INLINE bool try_fold(const Fold& job, const Taps* windows, i64 word) {
  constexpr bool is_max = Rule == float_max || Rule == integer_max;
  constexpr int window_count = Across ? Count : 1;
  // Result i belongs to window i / vectors.
  constexpr int vectors = Count / window_count;
  i64 starts[window_count];
  Words origins[window_count];
  STRIDON_IN_REGISTERS
  for (int w = 0; w < window_count; ++w) {
    starts[w] = windows[w].first * job.item_pitch + word;
    origins[w] = hn::Set(words, windows[w].code);
  }
  const auto start = [&](int i) HWY_ATTR { return starts[i / vectors] + i64{i % vectors} * lanes; };

  Part parts[Count];
  Floats probes[Count];  // The taps' sum is NaN if any of them is.
  STRIDON_IN_REGISTERS
  for (int i = 0; i < Count; ++i) {
    parts[i] = is_max ? load_item<Coded, T>(job, start(i) + job.rows[0].word, job.rows[0].code)
                      : Part{hn::Zero(floats), hn::Zero(words)};
    probes[i] = parts[i].value;
  }
  const i64 count = windows->count;
  i64 first_tap = is_max ? 1 : 0;
  for (const Fold::Row& row : job.rows) {
    for (i64 tap = std::exchange(first_tap, 0); tap < count; ++tap) {
      const i64 offset = row.word + tap * job.step * job.item_pitch;
      const u32 code = row.code + static_cast<u32>(tap) * job.code_step;
      STRIDON_IN_REGISTERS
      for (int i = 0; i < Count; ++i) {
        // NOLINTNEXTLINE(misc-const-correctness): one rule changes it.
        Part item = load_item<Coded, T>(job, start(i) + offset, code);
        if constexpr (Rule == routed_sum) {
          const auto won = hn::Eq(hn::LoadU(words, job.item_codes + start(i) + offset),
                                  hn::Add(origins[i / vectors], item.code));
          item.value = hn::IfThenElseZero(hn::RebindMask(floats, won), item.value);
        }
        parts[i] = join<Rule, MindsNan>(parts[i], item);
        probes[i] = hn::Add(probes[i], item.value);
      }
    }
  }
  if constexpr (!MindsNan) {
    STRIDON_IN_REGISTERS
    for (int i = 1; i < Count; ++i) probes[0] = hn::Add(probes[0], probes[i]);
    if (HWY_UNLIKELY(!hn::AllTrue(floats, hn::Eq(probes[0], probes[0])))) return false;
  }

  STRIDON_IN_REGISTERS
  for (int w = 0; w < window_count; ++w) {
    const auto result = Result<Rule, Coded>::of(job, windows[w], word);
    const bool resumes = Rule != routed_sum && windows[w].resumes;
    STRIDON_IN_REGISTERS
    for (int v = 0; v < vectors; ++v) {
      Part part = parts[w * vectors + v];
      part.code = hn::Add(part.code, origins[w]);
      result.store(v, HWY_UNLIKELY(resumes) ? result.followed_by(v, part) : part);
    }
  }
  return true;
}

template <FoldRule Rule, bool Coded, class T>
HWY_NOINLINE void fold_one(const Fold& job, const Taps* window, i64 word) {
  try_fold<Rule, Coded, T, 1, false, true>(job, window, word);
}

template <FoldRule Rule, bool Coded, class T, int Count, bool Across>
HWY_INLINE void fold_some(const Fold& job, const Fold& shared, const Taps* windows, i64 word) {
  if (try_fold<Rule, Coded, T, Count, Across, Rule != float_max>(job, windows, word)) return;
  if constexpr (Rule == float_max) {
    for (i64 i = 0; i < Count; ++i) {
      fold_one<Rule, Coded, T>(shared, windows + (Across ? i : 0), word + (Across ? 0 : i * lanes));
    }
  }
}

/// Prefetches a group of vectors, from `word` on, at each fresh tap of a window.
template <class T>
HWY_INLINE void prefetch_fresh(const Fold& job, const Taps& window, i64 word) {
  constexpr i64 size = sizeof(T);
  for (const Fold::Row& row : job.rows.last(job.fresh.rows)) {
    for (i64 tap = std::max<i64>(window.count - job.fresh.taps, 0); tap < window.count; ++tap) {
      const i64 first = row.word + (window.first + tap * job.step) * job.item_pitch + word;
      for (i64 byte = 0; byte < size * together * lanes; byte += cache_line) {
        prefetch<CacheLevel::first>(job.items, first * size + byte);
      }
    }
  }
}

template <FoldRule Rule, bool Coded>
struct ByTaps {
  static void run(const Fold& job) {
    if constexpr (Rule == sum || Rule == float_max) {
      if (job.dtype == DType::float16) return run<Half>(job);
      if (job.dtype == DType::bfloat16) return run<BFloat>(job);
    }
    run<float>(job);
  }

  template <class T>
  static HWY_NOINLINE void run(const Fold& shared) {
    const Fold job = shared;  // A copy that no store can alias.
    constexpr i64 group = i64{together} * lanes;
    const i64 grouped = job.width / group * group;
    const Taps* const end = job.windows.data() + job.windows.size();
    for (const Taps* window = job.windows.data(); window != end;) {
      const Taps* next = window + 1;
      while (next != end && next != window + together && next->count == window->count) ++next;
      if (window->count == 0 && (Rule == float_max || Rule == integer_max)) {
        window = next;
        continue;
      }
      // Staged planes are one vector wide. What is read in place is seldom so narrow.
      constexpr bool staged = std::is_same_v<T, float>;
      const bool across = staged && next == window + together;
      if constexpr (staged) {
        for (i64 word = grouped; across && word < job.width; word += lanes) {
          fold_some<Rule, Coded, T, together, true>(job, shared, window, word);
        }
      }
      for (; window != next; ++window) {
        for (i64 word = 0; word < grouped; word += group) {
          prefetch_fresh<T>(job, *window, word + job.fresh.ahead);
          fold_some<Rule, Coded, T, together, false>(job, shared, window, word);
        }
        for (i64 word = grouped; !across && word < job.width; word += lanes) {
          fold_some<Rule, Coded, T, 1, false>(job, shared, window, word);
        }
      }
    }
  }
};

/// Windows that all hold one pivot item share two scans that spread out from it: each result is the
/// scan back to its window's start, joined to the scan on to its end.
template <FoldRule Rule, bool Coded, int Count>
HWY_INLINE void fold_about_pivot(const Fold& job, std::span<const Taps> windows, i64 pivot,
                                 i64 word) {
  const auto item = [&](i64 position, i64 i) HWY_ATTR {
    return load_item<Coded>(job, position * job.item_pitch + word + i * lanes,
                            static_cast<u32>(position) * job.code_step);
  };
  Part scans[Count];
  const auto store = [&](const Taps& window, bool resumes) HWY_ATTR {
    const auto result = Result<Rule, Coded>::of(job, window, word);
    const u32 origin = window.code - static_cast<u32>(window.first) * job.code_step;
    STRIDON_IN_REGISTERS
    for (int i = 0; i < Count; ++i) {
      const Part part{scans[i].value, hn::Add(scans[i].code, hn::Set(words, origin))};
      result.store(i, resumes ? result.followed_by(i, part) : part);
    }
  };
  STRIDON_IN_REGISTERS
  for (int i = 0; i < Count; ++i) scans[i] = item(pivot, i);
  i64 position = pivot;
  for (auto window = windows.rbegin(); window != windows.rend(); ++window) {
    for (; position > window->first; --position) {
      STRIDON_IN_REGISTERS
      for (int i = 0; i < Count; ++i) scans[i] = join<Rule>(item(position - 1, i), scans[i]);
    }
    store(*window, window->resumes);
  }
  position = pivot + 1;
  for (const Taps& window : windows) {
    if (window.first + window.count == pivot + 1) continue;
    for (; position < window.first + window.count; ++position) {
      STRIDON_IN_REGISTERS
      for (int i = 0; i < Count; ++i) {
        const Part next = item(position, i);
        scans[i] = position == pivot + 1 ? next : join<Rule>(scans[i], next);
      }
    }
    store(window, true);
  }
}

template <FoldRule Rule, bool Coded>
struct ByScans {
  static void run(const Fold& shared) {
    const Fold job = shared;
    constexpr i64 group = i64{together} * lanes;
    for (std::span left = job.windows; !left.empty();) {
      const i64 pivot = left[0].first + left[0].count - 1;
      std::size_t count = 0;
      while (count < left.size() && left[count].count > 0 && left[count].first <= pivot) ++count;
      i64 word = 0;
      for (; count > 0 && word + group <= job.width; word += group) {
        fold_about_pivot<Rule, Coded, together>(job, left.first(count), pivot, word);
      }
      for (; word < job.width; word += lanes) {
        if (count > 0) {
          fold_about_pivot<Rule, Coded, 1>(job, left.first(count), pivot, word);
        } else if constexpr (Rule == sum) {
          fold_one<Rule, Coded, float>(shared, left.data(), word);
        }
      }
      left = left.subspan(std::max<std::size_t>(count, 1));
    }
  }
};

template <template <FoldRule, bool> class Method>
void fold_by(const Fold& job) {
  const bool coded = job.result_codes != nullptr;
  if (job.rule == sum) {
    Method<sum, false>::run(job);
  } else if (job.rule == float_max) {
    coded ? Method<float_max, true>::run(job) : Method<float_max, false>::run(job);
  } else {
    coded ? Method<integer_max, true>::run(job) : Method<integer_max, false>::run(job);
  }
}

void fold_by_taps(const Fold& job) {
  job.rule == routed_sum ? ByTaps<routed_sum, false>::run(job) : fold_by<ByTaps>(job);
}

void fold_by_scans(const Fold& job) { fold_by<ByScans>(job); }

void divide_row(float* row, i64 width, i64 pitch, std::span<const float> divisors, float factor) {
  for (i64 start = 0; const float divisor : divisors) {
    const Floats by = hn::Set(floats, divisor * factor);
    for (i64 word = start; word < start + width; word += lanes) {
      hn::StoreU(hn::Div(hn::LoadU(floats, row + word), by), floats, row + word);
    }
    start += pitch;
  }
}

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(fold_by_taps);
HWY_EXPORT(fold_by_scans);
HWY_EXPORT(divide_row);

void fold(const Fold& job) { HWY_DYNAMIC_DISPATCH(fold_by_taps)(job); }
void fold_sliding(const Fold& job) { HWY_DYNAMIC_DISPATCH(fold_by_scans)(job); }

void divide(float* row, i64 width, i64 pitch, std::span<const float> divisors, float factor) {
  HWY_DYNAMIC_DISPATCH(divide_row)(row, width, pitch, divisors, factor);
}

}  // namespace stridon::tiles
#endif
