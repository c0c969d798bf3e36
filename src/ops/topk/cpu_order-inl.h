// The loops of cpu_loops.h that order keys in the cache: quickselect and a stable quicksort. Both
// partition by compressing vectors, and finish a few keys by counting for each how many beat it.
// Included once for each SIMD target.

#if defined(STRIDON_TOPK_ORDER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDON_TOPK_ORDER_INL
#undef STRIDON_TOPK_ORDER_INL
#else
#define STRIDON_TOPK_ORDER_INL
#endif

#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "ops/topk/cpu_scan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::topk_cpu::HWY_NAMESPACE {

/// Comparing all pairs of this many keys is quicker than partitioning them.
template <class K>
HWY_INLINE int64_t few_keys() {
  return std::max<int64_t>(4 * lanes<K>(), 16);
}

template <class K>
HWY_INLINE Vec<K> count_if_beaten(Vec<K> counts, const K* keys, Vec<K> rival) {
  const Tag<K> d;
  const auto beaten = hn::Gt(rival, hn::LoadU(d, keys));
  // Only with mask registers is a masked addition one instruction.
  if constexpr (hn::MaxLanes(Tag<K>()) * sizeof(K) > 32) {
    return hn::IfThenElse(beaten, hn::Add(counts, hn::Set(d, 1)), counts);
  } else {
    return hn::Sub(counts, hn::VecFromMask(d, beaten));
  }
}

/// For each of the keys in up to four vectors at `keys`, how many of the rivals are greater.
template <int Vectors, class K>
HWY_INLINE void count_rivals(const K* keys, std::span<const K> rivals, K* greater) {
  const Tag<K> d;
  auto counts0 = hn::Zero(d);
  auto counts1 = counts0;
  auto counts2 = counts0;
  auto counts3 = counts0;
  for (const K key : rivals) {
    const auto rival = hn::Set(d, key);
    counts0 = count_if_beaten(counts0, keys, rival);
    if (Vectors > 1) counts1 = count_if_beaten(counts1, keys + lanes<K>(), rival);
    if (Vectors > 2) counts2 = count_if_beaten(counts2, keys + 2 * lanes<K>(), rival);
    if (Vectors > 3) counts3 = count_if_beaten(counts3, keys + 3 * lanes<K>(), rival);
  }
  hn::StoreU(counts0, d, greater);
  if (Vectors > 1) hn::StoreU(counts1, d, greater + lanes<K>());
  if (Vectors > 2) hn::StoreU(counts2, d, greater + 2 * lanes<K>());
  if (Vectors > 3) hn::StoreU(counts3, d, greater + 3 * lanes<K>());
}

/// For each of a few keys, how many are greater.
template <class K>
HWY_NOINLINE void count_greater(const K* keys, int64_t count, K* greater) {
  const std::span rivals(keys, count);
  for (; count > 0; count -= 4 * lanes<K>(), keys += 4 * lanes<K>(), greater += 4 * lanes<K>()) {
    if (count <= lanes<K>()) return count_rivals<1>(keys, rivals, greater);
    if (count <= 2 * lanes<K>()) return count_rivals<2>(keys, rivals, greater);
    if (count <= 3 * lanes<K>()) return count_rivals<3>(keys, rivals, greater);
    count_rivals<4>(keys, rivals, greater);
  }
}

template <class K>
HWY_NOINLINE K kth_of_few(const K* keys, int64_t count, int64_t k) {
  const Tag<K> d;
  alignas(64) std::array<K, slack> greater;
  count_greater(keys, count, greater.data());
  auto least = hn::Set(d, most_key<K>);
  for (int64_t i = 0; i < count; i += lanes<K>()) {
    const auto among_best = hn::And(
        hn::FirstN(d, count - i), hn::Lt(hn::LoadU(d, &greater[i]), hn::Set(d, static_cast<K>(k))));
    least = hn::IfThenElse(among_best, hn::Min(least, hn::LoadU(d, keys + i)), least);
  }
  return hn::GetLane(hn::MinOfLanes(d, least));
}

template <class K>
void sort_few(Entries<K> entries, int64_t count, Entries<K> sorted) {
  alignas(64) std::array<K, slack> greater;
  count_greater(entries.keys, count, greater.data());
  std::array<std::uint8_t, slack> ties{};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t place = greater[i] + ties[greater[i]]++;
    sorted.keys[place] = entries.keys[i];
    sorted.positions[place] = entries.positions[i];
  }
}

/// What the keys that are left lie within, and how many more sampled pivots they get. After that
/// the range is halved, so that no data can make the work quadratic.
template <class K>
struct Bounds {
  K low = least_key<K>;
  K high = most_key<K>;
  int samples_left = 48;
};

/// A pivot near the k-th greatest key.
template <class K>
HWY_INLINE K choose_pivot(const K* keys, int64_t count, int64_t k, Bounds<K>& bounds) {
  if (bounds.samples_left == 0) return std::midpoint(bounds.low, bounds.high);
  --bounds.samples_left;
  constexpr int64_t samples = 16;
  std::array<K, samples> sample;
  const int64_t stride = count / samples;
  const K* const first = keys + sample_place(0, stride);
  for (int64_t i = 0; i < samples; ++i) sample[i] = first[i * stride];
  // Leaning to the middle makes it likely that the k-th is in the smaller part.
  const float share = static_cast<float>(k) / static_cast<float>(count);
  return kth_of_few(sample.data(), samples, static_cast<int64_t>(2.5F + share * (samples - 3)));
}

template <class K>
Cutoff<K> select(K* keys, K* spare, int64_t count, int64_t k) {
  const Tag<K> d;
  for (Bounds<K> bounds; count > few_keys<K>();) {
    const K pivot = choose_pivot(keys, count, k, bounds);
    const auto pivots = hn::Set(d, pivot);
    int64_t above = 0;
    int64_t below = 0;
    for (int64_t i = 0; i < count; i += lanes<K>()) {
      auto values = hn::LoadU(d, keys + i);
      if (count - i < lanes<K>()) values = hn::IfThenElse(hn::FirstN(d, count - i), values, pivots);
      const auto greater = hn::Gt(values, pivots);
      const auto less = hn::Lt(values, pivots);
      store_chosen(values, greater, keys + above);
      store_chosen(values, less, spare + below);
      above += count_true<K>(greater);
      below += count_true<K>(less);
    }
    if (k <= above) {
      count = above;
      bounds.low = pivot + 1;
    } else if (k <= count - below) {
      return {pivot, k - above};
    } else {
      k -= count - below;
      count = below;
      bounds.high = pivot - 1;
      std::swap(keys, spare);
    }
  }
  const K kth = kth_of_few(keys, count, k);
  for (int64_t i = 0; i < count; i += lanes<K>()) {
    const auto greater = hn::Gt(hn::LoadU(d, keys + i), hn::Set(d, kth));
    k -= count_true<K>(hn::And(hn::FirstN(d, count - i), greater));
  }
  return {kth, k};
}

/// Stores the chosen lanes together, and leaves what follows them as it is.
template <class K, class Mask>
HWY_INLINE void store_only_chosen(Vec<K> values, Mask chosen, K* to) {
  const Tag<K> d;
  const auto written = hn::FirstN(d, count_true<K>(chosen));
  hn::StoreU(hn::IfThenElse(written, compress<K>(values, chosen), hn::LoadU(d, to)), d, to);
}

template <class K>
HWY_NOINLINE int64_t partition(Entries<K> entries, Entries<K> spare, int64_t count, K pivot) {
  const Tag<K> d;
  const auto pivots = hn::Set(d, pivot);
  int64_t above = 0;
  int64_t i = 0;
  for (; i + lanes<K>() <= count; i += lanes<K>()) {
    const auto keys = hn::LoadU(d, entries.keys + i);
    const auto positions = hn::LoadU(d, entries.positions + i);
    const auto stays = hn::Gt(keys, pivots);
    const auto moves = hn::Not(stays);
    store_chosen(keys, stays, entries.keys + above);
    store_chosen(positions, stays, entries.positions + above);
    store_chosen(keys, moves, spare.keys + i - above);
    store_chosen(positions, moves, spare.positions + i - above);
    above += count_true<K>(stays);
  }
  // Other entries may follow these, in both arrays.
  const auto keys = hn::LoadU(d, entries.keys + i);
  const auto positions = hn::LoadU(d, entries.positions + i);
  const auto present = hn::FirstN(d, count - i);
  const auto stays = hn::And(present, hn::Gt(keys, pivots));
  const auto moves = hn::AndNot(stays, present);
  store_only_chosen(keys, stays, entries.keys + above);
  store_only_chosen(positions, stays, entries.positions + above);
  store_only_chosen(keys, moves, spare.keys + i - above);
  store_only_chosen(positions, moves, spare.positions + i - above);
  return above + count_true<K>(stays);
}

template <class K>
void sort_within(Entries<K> entries, Entries<K> spare, int64_t count, int64_t wanted,
                 Entries<K> sorted, Bounds<K> bounds) {
  while (count > few_keys<K>() && bounds.low != bounds.high) {
    // Below the upper bound, so that a heavily tied key ends up alone.
    const K pivot = std::min<K>(
        choose_pivot(entries.keys, count, std::min(wanted, count / 2), bounds), bounds.high - 1);
    const int64_t above = partition(entries, spare, count, pivot);
    count -= above;
    sort_within(entries, spare + count, above, wanted, sorted,
                {pivot + 1, bounds.high, bounds.samples_left});
    if (above >= wanted) return;
    wanted -= above;
    sorted = sorted + above;
    entries = std::exchange(spare, entries + above);
    bounds.high = pivot;
  }
  if (bounds.low != bounds.high) return sort_few(entries, count, sorted);
  std::memcpy(sorted.keys, entries.keys, count * sizeof(K));
  std::memcpy(sorted.positions, entries.positions, count * sizeof(K));
}

template <class K>
void sort(Entries<K> entries, Entries<K> spare, int64_t count, int64_t wanted, Entries<K> sorted) {
  sort_within(entries, spare, count, wanted, sorted, {});
}

}  // namespace stridon::topk_cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
