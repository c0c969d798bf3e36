// Exact selection by the digits of orders, for a block that holds a tile of a row. Each thread has
// a run of neighbouring elements in registers, so what the block takes comes out in row order.

#pragma once

#include "kernel/lanes.h"
#include "ops/topk/rows_kernel.h"

namespace stridon::kernel {

struct KeyTile {
  i32 threads;
  i32 items;       ///< For each thread: a power of two, up to 32.
  i32 width;       ///< Elements in a load.
  i32 digit_bits;  ///< There are at least as many digits as threads.

  constexpr int capacity() const { return threads * items; }
  constexpr int digits() const { return 1 << digit_bits; }

  /// Padding after each thread's run keeps their reads on different banks.
  constexpr int pitch(int element_bytes) const {
    return items * element_bytes >= 32 ? items + 16 / element_bytes : items;
  }
  constexpr int staged_bytes(int element_bytes) const {
    return threads * pitch(element_bytes) * element_bytes;
  }
};

/// A tile in shared memory, between coalesced loads and each thread's own run.
template <class T, KeyTile Tile>
class StagedTile {
 public:
  /// Loads this wave's part with `fetch(place)`, which gives the vector at a place in the tile, and
  /// gives the thread its orders.
  template <class RowType, class Fetch>
  void fill(const RowType& row, const Fetch& fetch, Key<T> (&orders)[Tile.items]) {
    constexpr int loads = Tile.items / Tile.width;
    const int first = wave_index() * wave_size * Tile.items + lane_index() * Tile.width;
    Vector<T, Tile.width> loaded[loads];
    STRIDON_UNROLL
    for (int i = 0; i < loads; ++i) loaded[i] = fetch(first + i * wave_size * Tile.width);
    STRIDON_UNROLL
    for (int i = 0; i < loads; ++i)
      store(&(*this)[first] + i * wave_size * Tile.width / Tile.items * pitch, loaded[i]);
    sync_wave();
    const Vector<T, Tile.items> own = read<Tile.items>(elements_ + thread_index() * pitch);
    STRIDON_UNROLL
    for (int i = 0; i < Tile.items; ++i) orders[i] = row.order_of(own[i]);
  }

  T& operator[](u32 place) { return elements_[place + place / Tile.items * (pitch - Tile.items)]; }

 private:
  static constexpr int pitch = Tile.pitch(sizeof(T));

  alignas(16) T elements_[Tile.threads * pitch];
};

/// What is known of the k best: all orders below `low` are among them, and so are the best `wanted`
/// of the 2^bits orders from `low` on. Once it is `settled`, those are the first `wanted` in the
/// row.
template <class Order, class Count>
struct Cut {
  Order low;
  Count wanted;
  i32 bits;
  i32 settled;
  Count extra = 0;  ///< How many it takes beyond k.

  Order span() const { return bits == 0 ? 0 : ~Order{0} >> (8 * sizeof(Order) - bits); }
  Order high() const { return low + span(); }
  int shift(int digit_bits) const { return max(bits - digit_bits, 0); }

  /// For a k-th best that lies from `least` to `most`, with nothing below `least`.
  static Cut within(Order least, Order most, Count k) {
    Cut cut{0, k, bit_length(most - least), least == most};
    cut.low = min<Order>(least, ~cut.span());
    return cut;
  }
};

/// Adds the next digit of each order to the counts in shared memory. Those outside the cut go to
/// digits past its end, the last of which is one more than the tile's.
template <KeyTile Tile, class Order, class Count>
// NOLINTNEXTLINE(readability-non-const-parameter): it is written, through a dependent index.
void count_digits(const Order (&orders)[Tile.items], const Cut<Order, Count>& cut, u32* counts) {
  const int shift = cut.shift(Tile.digit_bits);
  STRIDON_UNROLL
  for (const Order order : orders)
    atomic_add(&counts[min<Order>((order - cut.low) >> shift, Tile.digits())], 1U);
}

/// When a cut may settle before its last digit.
template <class Count>
struct Slack {
  Count extra;  ///< It may take this many more than it wants, to take all of a digit's orders,
  Count tied;   ///< if those are at most this many.
};

template <class Order, class Count>
struct CutScratch {
  WaveSlots<Count> sums;
  /// Aligned, or the compiler widens its load back over the last sum, which others may be writing.
  alignas(16) Cut<Order, Count> cut;
};

/// Narrows a cut by one digit. Thread t gives the counts of the digits from t * Digits on.
template <int DigitBits, int Digits, class Order, class Count>
Cut<Order, Count> narrow_cut(const Cut<Order, Count>& cut, const Vector<Count, Digits>& counts,
                             Slack<Count> slack, CutScratch<Order, Count>& scratch) {
  Count total = 0;
  STRIDON_UNROLL
  for (const Count count : counts.items) total += count;
  Count wanted = cut.wanted - block_sum_below(total, scratch.sums);
  if (wanted - 1 < total) {
    int digit = thread_index() * Digits;
    Count tied = counts[0];
    STRIDON_UNROLL
    for (int i = 1; i < Digits; ++i) {
      if (wanted <= tied) continue;
      wanted -= tied;
      tied = counts[i];
      ++digit;
    }
    const int shift = cut.shift(DigitBits);
    const bool takes_all = tied - wanted <= slack.extra && tied <= slack.tied;
    scratch.cut = {cut.low + (static_cast<Order>(digit) << shift), takes_all ? tied : wanted, shift,
                   takes_all || shift == 0, takes_all ? tied - wanted : 0};
  }
  sync_block();
  return scratch.cut;
}

/// A thread's items against a settled cut. Item i has bit 31 - i.
struct Verdicts {
  u32 below = 0;
  u32 tied = 0;

  template <class Order, class Count, int Items>
  static Verdicts of(const Order (&orders)[Items], const Cut<Order, Count>& cut) {
    const Order high = cut.high();
    Verdicts verdicts;
    STRIDON_UNROLL
    for (int i = 0; i < Items; ++i) {
      if (orders[i] < cut.low) verdicts.below |= 0x80000000U >> i;
      if (orders[i] <= high) verdicts.tied |= 0x80000000U >> i;
    }
    verdicts.tied ^= verdicts.below;
    return verdicts;
  }

  /// Both counts in one word, so that one sum over a tile serves for both.
  u32 counts() const { return count_ones(below) | (count_ones(tied) << 16); }

  /// Calls `take(slot, item)` for each item that the tile takes, or only for its last tie. Slots
  /// count from 0 in row order. `before` is the sum of counts() over the earlier threads.
  template <class Take>
  void for_each_taken(u32 before, int ties_wanted, bool last_tie_only, const Take& take) const {
    const int ties_before = static_cast<int>(before >> 16);
    int slot = static_cast<int>(before & 0xffffU) + min(ties_before, ties_wanted);
    int quota = ties_wanted - ties_before;
    u32 pending = (last_tie_only ? 0 : below) | (quota > 0 ? tied : 0);
    if (last_tie_only && quota > count_ones(tied)) return;
    while (pending != 0) {
      const int item = leading_zeros(pending);
      const u32 bit = 0x80000000U >> item;
      pending ^= bit;
      if ((tied & bit) != 0 && --quota == 0) pending &= ~tied;
      if (!last_tie_only || quota == 0) take(slot++, item);
    }
  }
};

}  // namespace stridon::kernel
