// The vector loops of top-k, built for each SIMD target. They work on signed keys, which every
// target can compare: K is int32_t, or int64_t if the elements or the positions need it.

#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "ops/topk/keys_kernel.h"
#include "stridon/dtype.h"

namespace stridon::topk_cpu {

using std::int64_t;

/// A loop may read, and where it says so write, this many entries past the end of its scratch.
inline constexpr int64_t slack = 64;
/// A block of a row has this many groups: element i is in group i % block_groups. No vector has
/// more lanes.
inline constexpr int64_t block_groups = 16;

template <class K>
inline constexpr K least_key = std::numeric_limits<K>::min();
template <class K>
inline constexpr K most_key = std::numeric_limits<K>::max();

template <class K, class T>
K signed_key(T value, bool largest) {
  return static_cast<K>(static_cast<kernel::u64>(kernel::key_of(value, largest)) -
                        kernel::sign_bit<T>);
}

/// Keys, and where in their row they came from.
template <class K>
struct Entries {
  K* keys;
  K* positions;

  Entries operator+(int64_t count) const { return {keys + count, positions + count}; }
};

/// The k best are the keys above `key` and the first `ties` that equal it.
template <class K>
struct Cutoff {
  K key;
  int64_t ties;
};

/// How many keys are above `high`, at least `high`, and at least `low`.
struct Tally {
  int64_t above = 0;
  int64_t from_high = 0;
  int64_t from_low = 0;
};

/// From one dtype's elements to keys.
template <class K>
struct ElementLoops {
  /// `step` counts elements.
  void (*to_keys)(const void* elements, int64_t step, int64_t count, bool largest, K* keys);
  /// The greatest key of each group, for dense blocks of `depth * block_groups` elements. Null if
  /// K is wider than the elements need.
  void (*group_maxima)(const void* elements, int64_t blocks, int64_t depth, bool largest,
                       K* maxima);
  /// The first of the greatest keys, for at least `block_groups` dense elements. Null likewise.
  void (*find_best)(const void* elements, int64_t count, bool largest, Entries<K> result);
};

template <class K>
struct KeyLoops {
  /// For elements that are keys already.
  ElementLoops<K> identity;
  /// The first place in [first, last) with a key of at least `least`, or `last`.
  int64_t (*find)(const K* keys, int64_t first, int64_t last, K least);
  /// Copies the keys that pass, in order, and takes their ties from the cutoff. Key i is at
  /// `positions[i]`, or at `first + i` if that is null. Returns how many, and writes slack.
  int64_t (*keep)(const K* keys, const K* positions, int64_t first, int64_t count,
                  Cutoff<K>& cutoff, Entries<K> kept);
  /// Adds to the tally and copies the keys strictly between. Returns how many, and writes slack.
  int64_t (*bracket)(const K* keys, int64_t count, K low, K high, Tally& tally, K* between);
  /// Overwrites both arrays.
  Cutoff<K> (*select)(K* keys, K* spare, int64_t count, int64_t k);
  /// Moves the keys above `pivot` to the front and the others to `spare`, both in order. Returns
  /// how many stay.
  int64_t (*partition)(Entries<K> entries, Entries<K> spare, int64_t count, K pivot);
  /// Puts at least the first `wanted` of a stable descending sort in `sorted`, which has room for
  /// all. Overwrites the other two.
  void (*sort)(Entries<K> entries, Entries<K> spare, int64_t count, int64_t wanted,
               Entries<K> sorted);
  /// Offers `width` rows their keys at `position`. Slot s of the rows' k best, in order, is at
  /// `best + s * pitch`. Writes slack in each slot.
  void (*insert)(const K* keys, int64_t width, int64_t position, int64_t k, Entries<K> best,
                 int64_t pitch);
};

template <class K>
struct Loops {
  ElementLoops<K> elements;
  const KeyLoops<K>* keys;
};

/// For the best SIMD target that is enabled now.
template <class K>
Loops<K> loops_for(DType dtype);
template <>
Loops<std::int32_t> loops_for(DType dtype);
template <>
Loops<std::int64_t> loops_for(DType dtype);

/// A place in the `index`-th of equal strata of `stride` places. No pattern in data follows it.
inline int64_t sample_place(int64_t index, int64_t stride) {
  std::uint64_t hash = static_cast<std::uint64_t>(index + stride) * 0x9e3779b97f4a7c15;
  hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93 >> 40;
  return index * stride + static_cast<int64_t>(hash * static_cast<std::uint64_t>(stride) >> 24);
}

}  // namespace stridon::topk_cpu
