// A block sorts distinct entries in shared memory.
//
// It spreads them over as many bins as it has places, fitted to their range, and each entry then
// counts the lesser ones in its bin. Where the entries crowd into a few bins, it merges instead.

#pragma once

#include "kernel/lanes.h"
#include "ops/topk/networks_kernel.h"
#include "ops/topk/rows_kernel.h"

namespace stridon::kernel {

struct SortShape {
  i32 threads;
  i32 items;  ///< For each thread. Both are powers of two.

  constexpr int capacity() const { return threads * items; }
  constexpr int shared_bytes(int entry_bytes) const {
    return (capacity() + threads) * entry_bytes + capacity() * 4 + 1296;
  }
};

/// Maps entries, in order, to `1 << Bits` bins that are fitted to their range.
template <class RowType, int Bits>
struct Bins {
  using Order = typename RowType::Order;
  using Position = typename RowType::Position;
  using T = typename RowType::Value;

  /// Orders in this range count as one. Floats of both signs would else spend most bins on the
  /// tiny magnitudes between them.
  Order gap[2] = {0, 0};
  Order least;
  int order_shift;
  /// If there are fewer orders than bins, positions tell apart this many bits more.
  int spare_bits;
  Position least_position = 0;
  int position_shift = 8 * sizeof(Position) - 1;

  Bins(Order low, Order high) {
    if constexpr (is_float<T>) {
      constexpr Order zero = sign_bit<T>;
      constexpr Order kept = Order{8} * (infinity_bits<T> & -infinity_bits<T>);  // Octaves.
      const Order reach = max(zero - low, high - zero);
      if (low < zero && high > zero && reach > kept) {
        gap[0] = zero - (reach - kept);
        gap[1] = zero + (reach - kept);
      }
    }
    least = closed(low);
    const int range_bits = bit_length(closed(high) - least);
    order_shift = max(range_bits - Bits, 0);
    spare_bits = max(Bits - range_bits, 0);
  }

  void fit_positions(Position low, Position high) {
    least_position = low;
    position_shift =
        max(bit_length(static_cast<Unsigned<sizeof(Position)>>(high - low)) - spare_bits, 0);
  }

  Order closed(Order order) const {
    return is_float<T> ? order - min(max(order, gap[0]), gap[1]) : order;
  }

  bool plain() const { return gap[1] == 0 && spare_bits == 0; }

  template <bool Plain>
  u32 of(const RowType& row, const typename RowType::Entry& entry) const {
    if constexpr (Plain) return static_cast<u32>((row.order_in(entry) - least) >> order_shift);
    const auto coarse = static_cast<u32>((closed(row.order_in(entry)) - least) >> order_shift);
    return (coarse << spare_bits) +
           static_cast<u32>((row.position_in(entry) - least_position) >> position_shift);
  }
};

template <class RowType, SortShape Shape>
class BlockSort {
 public:
  using Entry = typename RowType::Entry;

  /// Thread t holds entry i * threads + t in `own[i]`, for those below `count`. Some thread calls
  /// `emit(rank, entry)` for each. No thread may still be using this memory for anything else.
  template <class Emit>
  void run(const RowType& row, Entry (&own)[Shape.items], int count, const Emit& emit) {
    if (count <= few) {
      rank_few(own, count, emit);
      return;
    }
    const FittedBins bins = fit_bins(row, own, count);
    if (bins.plain()
            ? sort_in_bins(
                  own, count,
                  [&](const Entry& entry) { return bins.template of<true>(row, entry); }, emit)
            : sort_in_bins(
                  own, count,
                  [&](const Entry& entry) { return bins.template of<false>(row, entry); }, emit)) {
      return;
    }
    for_each_own(count, [&](int i, int place) { entries_[place] = own[i]; });
    sync_block();
    merge(count);
    STRIDON_NO_UNROLL
    for (int place = thread_index(); place < count; place += Shape.threads)
      emit(place, entries_[place]);
  }

  /// So few entries just count each other.
  static constexpr int few = min(64, Shape.capacity());

 private:
  static constexpr int capacity = Shape.capacity();
  // With more neighbours than this for the average entry, merging is faster than counting.
  static constexpr u32 most_neighbours = 40;

  static constexpr int lookahead = 3;

  using FittedBins = Bins<RowType, bit_width(capacity - 1)>;
  using Position = typename RowType::Position;

  /// A thread's share of a merge. An odd number keeps the threads on different banks.
  static constexpr int share = Shape.items | 1;

  template <class Body>
  static void for_each_own(int count, const Body& body) {
    STRIDON_UNROLL
    for (int i = 0; i < Shape.items; ++i) {
      if (i * Shape.threads >= count) break;
      if (const int place = i * Shape.threads + thread_index(); place < count) body(i, place);
    }
  }

  template <class Emit>
  void rank_few(const Entry (&own)[Shape.items], int count, const Emit& emit) {
    constexpr int team = min(max(Shape.threads / few, 1), 8);
    STRIDON_UNROLL
    for (int i = 0; i * Shape.threads < few; ++i) {
      const int place = i * Shape.threads + thread_index();
      if (place < few) entries_[place] = place < count ? own[i] : last_entry<Entry>();
    }
    sync_block();
    STRIDON_NO_UNROLL
    for (int place = thread_index() / team; place < few; place += Shape.threads / team) {
      const Entry entry = entries_[place];
      u32 rank = 0;
      STRIDON_UNROLL
      for (int other = 0; other < few; other += team)
        rank += entries_[other + thread_index() % team] < entry ? 1 : 0;
      rank = lanes_sum<team>(rank);
      if (place < count && thread_index() % team == 0) emit(static_cast<int>(rank), entry);
    }
  }

  template <class Value, class Of>
  Extremes<Value> extremes_of(const Entry (&own)[Shape.items], int count, int use, const Of& of) {
    Extremes<Value> found;
    for_each_own(count,
                 [&](int i, int /*place*/) { found.include(static_cast<Value>(of(own[i]))); });
    return block_extremes(found, reinterpret_cast<WaveSlots<Extremes<Value>>&>(extremes_[use]));
  }

  FittedBins fit_bins(const RowType& row, const Entry (&own)[Shape.items], int count) {
    constexpr int width = min(Shape.items, 4);
    STRIDON_UNROLL
    for (int i = 0; i < Shape.items; i += width)
      store(ends_ + i * Shape.threads + thread_index() * width, repeat<width>(0U));
    const auto orders = extremes_of<typename RowType::Order>(
        own, count, 0, [&](const Entry& entry) { return row.order_in(entry); });
    FittedBins bins(orders.least, orders.most);
    // Within a gap, orders differ though they count as one, so positions cannot rank them.
    if (bins.spare_bits > 0 && bins.gap[1] == 0) {
      const auto positions = extremes_of<Unsigned<sizeof(Position)>>(
          own, count, 1, [&](const Entry& entry) { return row.position_in(entry); });
      bins.fit_positions(static_cast<Position>(positions.least),
                         static_cast<Position>(positions.most));
    }
    return bins;
  }

  /// Leaves each bin's first place in `ends_`. Returns whether the entries are spread well enough.
  template <class BinOf>
  bool count_bins(const Entry (&own)[Shape.items], int count, const BinOf& bin_of) {
    for_each_own(count, [&](int i, int /*place*/) { atomic_add(&ends_[bin_of(own[i])], 1U); });
    sync_block();
    u32* const own_bins = ends_ + thread_index() * Shape.items;
    Vector<u32, Shape.items> sizes = read<Shape.items>(own_bins);
    u32 total = 0;
    u32 comparisons = 0;
    STRIDON_UNROLL
    for (const u32 size : sizes.items) {
      comparisons += size * size;
      total += size;
    }
    u32 start = block_sum_below(total, sums_[0]);
    STRIDON_UNROLL
    for (u32& size : sizes.items) {
      start += size;
      size = start - size;
    }
    store(own_bins, sizes);
    return block_sum(comparisons, sums_[1]) <= most_neighbours * count;
  }

  template <class BinOf, class Emit>
  bool sort_in_bins(const Entry (&own)[Shape.items], int count, const BinOf& bin_of,
                    const Emit& emit) {
    if (!count_bins(own, count, bin_of)) return false;
    for_each_own(count, [&](int i, int /*place*/) {
      entries_[atomic_add(&ends_[bin_of(own[i])], 1U)] = own[i];
    });
    if (thread_index() < lookahead) entries_[count + thread_index()] = last_entry<Entry>();
    sync_block();
    STRIDON_NO_UNROLL
    for (int place = thread_index(); place < count; place += Shape.threads) {
      const Entry entry = entries_[place];
      const u32 bin = bin_of(entry);
      const u32 end = ends_[bin];
      u32 other = bin == 0 ? 0 : ends_[bin - 1];
      u32 rank = other;
      // What follows a bin is greater, so to read past its end changes nothing.
      STRIDON_NO_UNROLL
      do {
        STRIDON_UNROLL
        for (int i = 0; i < lookahead; ++i) rank += entries_[other + i] < entry ? 1 : 0;
        other += lookahead;
      } while (other < end);
      emit(static_cast<int>(rank), entry);
    }
    return true;
  }

  /// The thread's share of the merge of two sorted runs, each of `team` threads' shares.
  void merge_runs(int team, int count, Entry (&own)[share]) const {
    const int place = thread_index() * share;
    const int start = (thread_index() & -(2 * team)) * share;
    const int middle = min(start + team * share, count);
    const int end = min(middle + team * share, count);
    // Of the entries before `place`, those below `left` come from the first run.
    int left = max(start, place - (end - middle));
    for (int limit = min(place, middle); left < limit;) {
      const int probe = (left + limit) >> 1;
      if (entries_[probe] < entries_[middle + place - probe - 1]) {
        left = probe + 1;
      } else {
        limit = probe;
      }
    }
    // A cursor holds the entries left in its run above its place, so that one swap serves for both.
    const auto head = [&](int cursor) {
      auto entry = last_entry<Entry>();
      if (cursor >= 1 << 16) entry = entries_[cursor & 0xffff];
      return entry;
    };
    const int right = middle + place - left;
    int cursors[2] = {(middle - left) * 0x10000 + left, (end - right) * 0x10000 + right};
    Entry heads[2] = {head(cursors[0]), head(cursors[1])};
    STRIDON_UNROLL
    for (Entry& next : own) {
      if (heads[1] < heads[0]) {
        exchange(heads[0], heads[1]);
        exchange(cursors[0], cursors[1]);
      }
      next = heads[0];
      cursors[0] += 1 - 0x10000;
      heads[0] = head(cursors[0]);
    }
  }

  void merge(int count) {
    const int place = thread_index() * share;
    Entry own[share];
    STRIDON_UNROLL
    for (int i = 0; i < share; ++i) {
      own[i] = last_entry<Entry>();
      if (place + i < count) own[i] = entries_[place + i];
    }
    sort_network<Shape.items>(own);
    STRIDON_UNROLL
    for (int i = share - 1; i > 0; --i) order_pair(own[i - 1], own[i]);
    STRIDON_NO_UNROLL
    for (int team = 1;; team *= 2) {
      if (place < count) {
        STRIDON_UNROLL
        for (int i = 0; i < share; ++i) entries_[place + i] = own[i];
      }
      sync_block();
      if (team * share >= count) return;
      if (place < count) merge_runs(team, count, own);
      sync_block();
    }
  }

  Entry entries_[capacity + Shape.threads];
  alignas(16) u32 ends_[capacity];
  WaveSlots<Extremes<u64>> extremes_[2];
  WaveSlots<u32> sums_[2];
};

}  // namespace stridon::kernel
