// What a wave's lanes, or a block's threads, work out together. All of them must make each call.

#pragma once

#include "kernel/portability.h"

namespace stridon::kernel {

/// Moves a 4- or 8-byte value between lanes with `move(word)`.
template <class T, class Move>
T move_words(T value, const Move& move) {
  auto words = bit_cast<Vector<u32, sizeof(T) / 4>>(value);
  STRIDON_UNROLL
  for (u32& word : words.items) word = move(word);
  return bit_cast<T>(words);
}

template <class T>
T shuffle(T value, int source) {
  return move_words(value, [&](u32 word) { return shuffle_word(word, source); });
}

template <class T>
T shuffle_xor(T value, int mask) {
  return move_words(value, [&](u32 word) { return shuffle_word_xor(word, mask); });
}

/// Combines the values of each run of `Lanes` lanes, and gives all of them the result.
template <int Lanes = wave_size, class T, class Combine>
T lanes_reduce(T value, const Combine& combine) {
  STRIDON_UNROLL
  for (int mask = Lanes / 2; mask > 0; mask /= 2) value = combine(value, shuffle_xor(value, mask));
  return value;
}

template <int Lanes = wave_size, class T>
T lanes_max(T value) {
  if constexpr (has_wave_reduction && Lanes == wave_size && is_same<T, u32>) {
    return native_wave_max(value);
  } else {
    return lanes_reduce<Lanes>(value, [](T a, T b) { return max(a, b); });
  }
}

template <int Lanes = wave_size, class T>
T lanes_sum(T value) {
  if constexpr (has_wave_reduction && Lanes == wave_size && is_same<T, u32>) {
    return native_wave_sum(value);
  } else {
    return lanes_reduce<Lanes>(value, [](T a, T b) { return a + b; });
  }
}

/// The sum over this lane and those below it.
inline u32 wave_prefix_sum(u32 value) {
  STRIDON_UNROLL
  for (int distance = 1; distance < wave_size; distance *= 2) {
    const u32 below = shuffle(value, lane_index() - distance);
    if (lane_index() >= distance) value += below;
  }
  return value;
}

/// How many lanes below this one are in `mask`.
inline int count_below(LaneMask mask) {
  return count_ones(mask & ((LaneMask{1} << lane_index()) - 1));
}

}  // namespace stridon::kernel
