// What a wave's lanes, or a block's threads, work out together. All of them must make each call.

#pragma once

#include "kernel/portability.h"

namespace stridon::kernel {

/// Moves a value of whole words between lanes with `move(word)`.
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
template <class Count>
Count wave_running_sum(Count value) {
  STRIDON_UNROLL
  for (int distance = 1; distance < wave_size; distance *= 2) {
    const Count below = shuffle(value, lane_index() - distance);
    if (lane_index() >= distance) value += below;
  }
  return value;
}

/// Shared memory for one value from each wave. A barrier must come between two uses.
template <class T>
using WaveSlots = T[32];

/// Combines the values of the first `waves` waves. `value` is the same in all of a wave's lanes.
template <class T, class Reduce>
T across_waves(T value, int waves, T neutral, WaveSlots<T>& slots, const Reduce& reduce) {
  if (lane_index() == 0) slots[wave_index()] = value;
  sync_block();
  if (lane_index() < waves) neutral = slots[lane_index()];
  return reduce(neutral);
}

/// The sum over the threads below this one.
template <class Count>
Count block_sum_below(Count value, WaveSlots<Count>& slots) {
  const Count running = wave_running_sum(value);
  return running - value +
         across_waves(shuffle(running, wave_size - 1), wave_index(), Count{0}, slots,
                      [](Count total) { return lanes_sum(total); });
}

template <class Count>
Count block_sum(Count value, WaveSlots<Count>& slots) {
  return across_waves(lanes_sum(value), block_size() / wave_size, Count{0}, slots,
                      [](Count total) { return lanes_sum(total); });
}

/// The least and the greatest of some unsigned values.
template <class T>
struct alignas(2 * sizeof(T)) Extremes {
  T least = ~T{0};
  T most = 0;

  void include(T value) {
    least = min(least, value);
    most = max(most, value);
  }

  Extremes over_wave() const { return {~lanes_max(~least), lanes_max(most)}; }
};

template <class T>
Extremes<T> block_extremes(const Extremes<T>& own, WaveSlots<Extremes<T>>& slots) {
  return across_waves(own.over_wave(), block_size() / wave_size, Extremes<T>{}, slots,
                      [](const Extremes<T>& found) { return found.over_wave(); });
}

/// How many bits an unsigned value needs.
template <class T>
int bit_length(T value) {
  return 8 * static_cast<int>(sizeof value) - leading_zeros(value);
}

}  // namespace stridon::kernel
