// A block holds several teams of threads, each of which reduces one item. Along rows, an item is
// one result and a team's members are neighbouring threads. Otherwise an item is a vector of
// results, and neighbouring threads are the same member of neighbouring teams. Either way,
// neighbouring threads read neighbouring memory.

#pragma once

#include "kernel/lanes.h"

namespace stridon::kernel {

/// The logarithms of a team's size, and of how many a block holds.
struct Teams {
  i32 size_bits;
  i32 count_bits;

  constexpr int size() const { return 1 << size_bits; }
  constexpr int count() const { return 1 << count_bits; }

  /// The members whose values merge by shuffles, as a logarithm.
  constexpr int bits_in_wave(bool along_rows, int wave_bits) const {
    return min(size_bits, along_rows ? wave_bits : max(wave_bits - count_bits, 0));
  }
};

template <bool AlongRows>
struct Member {
  Teams teams;
  int team = AlongRows ? thread_index() >> teams.size_bits : thread_index() & (teams.count() - 1);
  int rank = AlongRows ? thread_index() & (teams.size() - 1) : thread_index() >> teams.count_bits;

  /// Gives the team's merged values to each member that `wants` them. All the block must call it,
  /// and a barrier must come before the next use of `memory`.
  template <class T, int Count, class Merge>
  void merge(T (&values)[Count], T* memory, bool wants, const Merge& merge_into) const {
    constexpr int wave_bits = bit_width(wave_size) - 1;
    const int shuffled = teams.bits_in_wave(AlongRows, wave_bits);
    STRIDON_NO_UNROLL
    for (int bit = 0; bit < shuffled; ++bit) {
      const int mask = (AlongRows ? 1 : teams.count()) << bit;
      STRIDON_UNROLL
      for (T& value : values) merge_into(value, shuffle_xor(value, mask));
    }
    const int sharers = teams.size() >> shuffled;
    if (sharers == 1) return;
    const auto place = [&](int sharer, int i) -> T& {
      return memory[((sharer * Count + i) << teams.count_bits) + team];
    };
    if ((rank & ((1 << shuffled) - 1)) == 0) {
      STRIDON_UNROLL
      for (int i = 0; i < Count; ++i) place(rank >> shuffled, i) = values[i];
    }
    sync_block();
    if (!wants) return;
    STRIDON_UNROLL
    for (int i = 0; i < Count; ++i) values[i] = place(0, i);
    STRIDON_NO_UNROLL
    for (int sharer = 1; sharer < sharers; ++sharer) {
      STRIDON_UNROLL
      for (int i = 0; i < Count; ++i) merge_into(values[i], place(sharer, i));
    }
  }
};

}  // namespace stridon::kernel
