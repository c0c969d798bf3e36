// The loops of cpu_loops.h that pass once over their keys. Included once for each SIMD target.

#if defined(STRIDON_TOPK_SCAN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDON_TOPK_SCAN_INL
#undef STRIDON_TOPK_SCAN_INL
#else
#define STRIDON_TOPK_SCAN_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "device/cpu/caches.h"
#include "ops/topk/cpu_loops.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::topk_cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class K>
using Tag = hn::CappedTag<K, block_groups>;
template <class K>
using Vec = hn::Vec<Tag<K>>;

template <class K>
HWY_INLINE int64_t lanes() {
  return static_cast<int64_t>(hn::Lanes(Tag<K>()));
}

/// For each mask, the 32-bit words of its chosen lanes and then zeros.
template <int Lanes, int Words>
inline constexpr auto compress_table = [] {
  std::array<std::array<std::int32_t, Lanes * Words>, 1 << Lanes> table{};
  for (int mask = 0; mask < 1 << Lanes; ++mask) {
    for (int word = 0, size = 0; word < Lanes * Words; ++word) {
      if ((mask >> (word / Words) & 1) != 0) table[mask][size++] = word;
    }
  }
  return table;
}();

/// The chosen lanes together, and anything in the rest of the vector.
template <class K, class Mask>
HWY_INLINE Vec<K> compress(Vec<K> values, Mask chosen) {
#if !HWY_HAVE_SCALABLE && HWY_TARGET != HWY_SCALAR
  // With GCC, Highway 1.0.3 would copy its own table to the stack on every call.
  constexpr Tag<K> d;
  if constexpr (hn::MaxLanes(d) <= 8) {
    const hn::Repartition<std::int32_t, Tag<K>> words;
    std::array<std::uint8_t, 8> mask{};
    hn::StoreMaskBits(d, chosen, mask.data());
    const auto& order = compress_table<hn::MaxLanes(d), sizeof(K) / 4>[mask[0]];
    return hn::BitCast(d, hn::TableLookupLanes(hn::BitCast(words, values),
                                               hn::SetTableIndices(words, order.data())));
  }
#endif
  return hn::Compress(values, chosen);
}

/// Writes a whole vector, since compressing straight to memory is slow on some processors.
template <class K, class Mask>
HWY_INLINE void store_chosen(Vec<K> values, Mask chosen, K* to) {
  hn::StoreU(compress<K>(values, chosen), Tag<K>(), to);
}

template <class K, class Mask>
HWY_INLINE int64_t count_true(Mask mask) {
  return static_cast<int64_t>(hn::CountTrue(Tag<K>(), mask));
}

/// signed_key() for a vector. `flip` has all bits set if the smallest values are wanted.
template <class K, class T>
HWY_INLINE Vec<K> load_keys(const T* elements, Vec<K> flip) {
  using Bits = std::conditional_t<kernel::is_float<T>, hwy::SignedFromSize<sizeof(T)>, T>;
  const Tag<K> d;
  const auto bits = hn::LoadU(hn::Rebind<Bits, Tag<K>>(), reinterpret_cast<const Bits*>(elements));
  Vec<K> keys;
  if constexpr (sizeof(T) == sizeof(K)) {
    keys = bits;
  } else {
    keys = hn::PromoteTo(d, bits);
  }
  if constexpr (kernel::is_float<T>) {
    constexpr auto nan_bits = static_cast<Bits>(kernel::sign_bit<T> - 1);
    const auto magnitude = hn::And(keys, hn::Set(d, nan_bits));
    keys = hn::IfThenElse(hn::Lt(keys, hn::Zero(d)), hn::Neg(magnitude), magnitude);
    keys = hn::IfThenElse(hn::Gt(magnitude, hn::Set(d, kernel::infinity_bits<T>)),
                          hn::Set(d, signed_key<K>(kernel::bit_cast<T>(nan_bits), true)), keys);
  } else if constexpr (std::is_unsigned_v<T>) {
    keys = hn::Sub(keys, hn::Set(d, kernel::sign_bit<T>));
  }
  return hn::Xor(keys, flip);
}

template <class K, class T>
HWY_NOINLINE void to_keys_singly(const void* elements, int64_t step, int64_t count, bool largest,
                                 K* keys) {
  for (int64_t i = 0; i < count; ++i) {
    keys[i] = signed_key<K>(static_cast<const T*>(elements)[i * step], largest);
  }
}

template <class K, class T>
void to_keys(const void* elements, int64_t step, int64_t count, bool largest, K* keys) {
  const int64_t last = count - lanes<K>();
  if (step != 1 || last < 0) return to_keys_singly<K, T>(elements, step, count, largest, keys);
  const Tag<K> d;
  const auto flip = hn::Set(d, largest ? 0 : -1);
  const T* const dense = static_cast<const T*>(elements);
  for (int64_t i = 0; i < last; i += lanes<K>()) {
    hn::StoreU(load_keys<K>(dense + i, flip), d, keys + i);
  }
  hn::StoreU(load_keys<K>(dense + last, flip), d, keys + last);
}

/// For a pass at `block_groups` elements. The hardware's own prefetcher stops at each page.
template <class T>
HWY_INLINE void prefetch_ahead(const T* elements) {
  constexpr int64_t distance = 4096;
  for (int64_t byte = 0; byte < block_groups * int64_t{sizeof(T)}; byte += cache_line) {
    prefetch<CacheLevel::first>(elements, distance + byte);
  }
}

template <class K, class T>
void group_maxima(const void* elements, int64_t blocks, int64_t depth, bool largest, K* maxima) {
  const Tag<K> d;
  const auto flip = hn::Set(d, largest ? 0 : -1);
  const T* block = static_cast<const T*>(elements);
  for (; blocks != 0; --blocks, block += depth * block_groups, maxima += block_groups) {
    for (int64_t group = 0; group < block_groups; group += lanes<K>()) {
      auto best = hn::Set(d, least_key<K>);
      for (int64_t i = 0; i < depth; ++i) {
        if (group == 0) prefetch_ahead(block + i * block_groups);
        best = hn::Max(best, load_keys<K>(block + i * block_groups + group, flip));
      }
      hn::StoreU(best, d, maxima + group);
    }
  }
}

template <class K, class T>
void find_best(const void* elements, int64_t count, bool largest, Entries<K> result) {
  const Tag<K> d;
  const auto flip = hn::Set(d, largest ? 0 : -1);
  const T* const dense = static_cast<const T*>(elements);
  auto best = hn::Set(d, least_key<K>);
  auto starts = hn::Zero(d);  // Of the vector in which each lane first met its best.
  const auto offer = [&](int64_t start) HWY_ATTR {
    const auto keys = load_keys<K>(dense + start, flip);
    starts = hn::IfThenElse(hn::Gt(keys, best), hn::Set(d, static_cast<K>(start)), starts);
    best = hn::Max(best, keys);
  };
  const int64_t last = count - lanes<K>();
  for (int64_t i = 0; i < last; i += lanes<K>()) {
    if (i % block_groups == 0) prefetch_ahead(dense + i);
    offer(i);
  }
  offer(last);
  const auto winner = hn::MaxOfLanes(d, best);
  const auto positions = hn::IfThenElse(hn::Eq(best, winner), hn::Add(starts, hn::Iota(d, 0)),
                                        hn::Set(d, most_key<K>));
  *result.keys = hn::GetLane(winner);
  *result.positions = hn::GetLane(hn::MinOfLanes(d, positions));
}

template <class K>
int64_t find(const K* keys, int64_t first, int64_t last, K least) {
  const Tag<K> d;
  for (; first < last; first += lanes<K>()) {
    const auto found =
        hn::FindFirstTrue(d, hn::Not(hn::Lt(hn::LoadU(d, keys + first), hn::Set(d, least))));
    if (found >= 0) return std::min<int64_t>(first + found, last);
  }
  return last;
}

template <class K>
int64_t keep(const K* keys, const K* positions, int64_t first, int64_t count, Cutoff<K>& cutoff,
             Entries<K> kept) {
  const Tag<K> d;
  const K least = cutoff.key;
  const auto bar = hn::Set(d, least);
  const auto iota = hn::Iota(d, 0);
  int64_t ties = cutoff.ties;
  int64_t size = 0;
  for (int64_t i = 0; i < count; i += lanes<K>()) {
    const auto values = hn::LoadU(d, keys + i);
    auto passes = hn::Gt(values, bar);
    auto equal = hn::Eq(values, bar);
    if (count - i < lanes<K>()) {
      passes = hn::And(passes, hn::FirstN(d, count - i));
      equal = hn::And(equal, hn::FirstN(d, count - i));
    }
    if (ties != 0) {
      for (int64_t end = lanes<K>(); HWY_UNLIKELY(count_true<K>(equal) > ties);) {
        equal = hn::And(equal, hn::FirstN(d, --end));
      }
      ties -= count_true<K>(equal);
      passes = hn::Or(passes, equal);
    }
    const auto places = positions != nullptr ? hn::LoadU(d, positions + i)
                                             : hn::Add(iota, hn::Set(d, static_cast<K>(first + i)));
    store_chosen(values, passes, kept.keys + size);
    store_chosen(places, passes, kept.positions + size);
    size += count_true<K>(passes);
  }
  cutoff.ties = ties;
  return size;
}

template <class K>
int64_t bracket(const K* keys, int64_t count, K low, K high, Tally& tally, K* between) {
  const Tag<K> d;
  const auto lows = hn::Set(d, low);
  const auto highs = hn::Set(d, high);
  int64_t size = 0;
  int64_t above = 0;
  int64_t below_high = 0;
  int64_t below_low = 0;
  for (int64_t i = 0; i < count; i += lanes<K>()) {
    auto values = hn::LoadU(d, keys + i);
    // `high` counts as neither above nor below.
    if (count - i < lanes<K>()) values = hn::IfThenElse(hn::FirstN(d, count - i), values, highs);
    const auto lower = hn::Lt(values, highs);
    const auto inside = hn::And(lower, hn::Gt(values, lows));
    above += count_true<K>(hn::Gt(values, highs));
    below_high += count_true<K>(lower);
    below_low += count_true<K>(hn::Lt(values, lows));
    store_chosen(values, inside, between + size);
    size += count_true<K>(inside);
  }
  tally = {tally.above + above, tally.from_high + count - below_high,
           tally.from_low + count - below_low};
  return size;
}

template <class K>
void insert(const K* keys, int64_t width, int64_t position, int64_t k, Entries<K> best,
            int64_t pitch) {
  const Tag<K> d;
  const auto place = hn::Set(d, static_cast<K>(position));
  const int64_t last = std::min(position, k - 1) * pitch;
  // Until then most vectors have a winner, and the test would only be mispredicted.
  const bool winners_are_rare = position > 4 * k * lanes<K>();
  for (int64_t row = 0; row < width; row += lanes<K>()) {
    const Entries<K> slots = best + row;
    const auto offered = hn::LoadU(d, keys + row);
    auto key = offered;
    auto from = place;
    if (position >= k) {
      const auto worst = hn::LoadU(d, slots.keys + last);
      const auto wins = hn::Gt(offered, worst);
      if (winners_are_rare && hn::AllFalse(d, wins)) continue;
      key = hn::IfThenElse(wins, offered, worst);
      from = hn::IfThenElse(wins, place, hn::LoadU(d, slots.positions + last));
    }
    for (int64_t slot = last; slot != 0; slot -= pitch) {
      const auto better_key = hn::LoadU(d, slots.keys + slot - pitch);
      const auto better_from = hn::LoadU(d, slots.positions + slot - pitch);
      const auto wins = hn::Gt(offered, better_key);
      hn::StoreU(hn::IfThenElse(wins, better_key, key), d, slots.keys + slot);
      hn::StoreU(hn::IfThenElse(wins, better_from, from), d, slots.positions + slot);
      key = hn::IfThenElse(wins, offered, better_key);
      from = hn::IfThenElse(wins, place, better_from);
    }
    hn::StoreU(key, d, slots.keys);
    hn::StoreU(from, d, slots.positions);
  }
}

}  // namespace stridon::topk_cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
