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
    return (capacity() + threads) * entry_bytes + capacity() * 4 + 784;
  }
};

template <class Entry, SortShape Shape>
class BlockSort {
 public:
  /// Thread t holds entry i * threads + t in `own[i]`, for those below `count`. Some thread calls
  /// `emit(rank, entry)` for each. No thread may still be using this memory for anything else.
  template <class Emit>
  void run(Entry (&own)[Shape.items], int count, const Emit& emit) {
    Bins bins{0, 0};
    const bool few = count <= 64;
    const bool binned = !few && count_bins(own, count, bins);
    STRIDON_UNROLL
    for (int i = 0; i < Shape.items; ++i) {
      const int place = i * Shape.threads + thread_index();
      if (place >= count) break;
      entries_[binned ? atomic_add(&ends_[bins.of(own[i])], 1U) : (few ? place : skew(place))] =
          own[i];
    }
    sync_block();
    if (!few && !binned) merge(count);

    STRIDON_NO_UNROLL
    for (int place = thread_index(); place < count; place += Shape.threads) {
      const Entry entry = entries_[few || binned ? place : skew(place)];
      int first = few ? 0 : place;
      int end = few ? count : place;
      if (binned) {
        const u32 bin = bins.of(entry);
        first = bin == 0 ? 0 : static_cast<int>(ends_[bin - 1]);
        end = static_cast<int>(ends_[bin]);
      }
      int rank = first;
      for (int other = first; other < end; ++other) rank += entries_[other] < entry ? 1 : 0;
      emit(rank, entry);
    }
  }

 private:
  static constexpr int capacity = Shape.capacity();
  // With more neighbours than this for the average entry, merging is faster than counting.
  static constexpr u32 most_neighbours = 32;

  using Coordinate = Choose<sizeof(Entry) == 4, u32, u64>;

  static Coordinate coordinate(const Entry& entry) {
    if constexpr (is_same<Entry, WideEntry>) {
      return entry.order;
    } else {
      return entry;
    }
  }

  struct Bins {
    Coordinate least;
    int shift;

    u32 of(const Entry& entry) const {
      return static_cast<u32>((coordinate(entry) - least) >> shift);
    }
  };

  /// Keeps threads that read their own run of entries on different banks.
  static int skew(int place) { return Shape.items == 1 ? place : place + place / Shape.items; }

  static Coordinate block_max(Coordinate value, WaveSlots<Coordinate>& slots) {
    return across_waves(lanes_max(value), Shape.threads / wave_size, Coordinate{0}, slots,
                        [](Coordinate most) { return lanes_max(most); });
  }

  /// Leaves each bin's first place in `ends_`. Returns whether the entries are spread well enough.
  bool count_bins(const Entry (&own)[Shape.items], int count, Bins& bins) {
    Coordinate most = 0;
    Coordinate least = ~Coordinate{0};
    STRIDON_UNROLL
    for (int i = 0; i < Shape.items; ++i) {
      ends_[i * Shape.threads + thread_index()] = 0;
      if (i * Shape.threads + thread_index() >= count) continue;
      most = max(most, coordinate(own[i]));
      least = min(least, coordinate(own[i]));
    }
    bins.least = ~block_max(~least, extremes_[0]);
    const Coordinate range = block_max(most, extremes_[1]) - bins.least;
    constexpr int bin_bits = bit_width(capacity - 1);
    bins.shift = max(8 * static_cast<int>(sizeof range) - leading_zeros(range) - bin_bits, 0);

    STRIDON_UNROLL
    for (int i = 0; i < Shape.items; ++i) {
      if (i * Shape.threads + thread_index() < count) atomic_add(&ends_[bins.of(own[i])], 1U);
    }
    sync_block();
    u32* const own_bins = ends_ + thread_index() * Shape.items;
    Vector<u32, Shape.items> sizes = read<Shape.items>(own_bins);
    u32 total = 0;
    u32 comparisons = 0;
    STRIDON_UNROLL
    for (u32& size : sizes.items) {
      comparisons += size * size;
      total += size;
      size = total - size;
    }
    const u32 below = block_sum_below(total, sums_[0]);
    STRIDON_UNROLL
    for (u32& start : sizes.items) start += below;
    store(own_bins, sizes);
    return block_sum(comparisons, sums_[1]) <= most_neighbours * count;
  }

  /// The thread's share of the merge of the two sorted runs of `width` that hold its places.
  void merge_runs(int width, int count, Entry (&own)[Shape.items]) const {
    const int place = thread_index() * Shape.items;
    const int start = place & ~(2 * width - 1);
    const int middle = min(start + width, count);
    const int end = min(middle + width, count);
    // Of the entries before `place`, those below `left` come from the first run.
    int left = max(start, place - (end - middle));
    for (int limit = min(place, middle); left < limit;) {
      const int probe = (left + limit) / 2;
      if (entries_[skew(probe)] < entries_[skew(middle + place - probe - 1)]) {
        left = probe + 1;
      } else {
        limit = probe;
      }
    }
    int right = middle + place - left;
    const auto head = [&](int at, int stop) {
      return at < stop ? entries_[skew(at)] : last_entry<Entry>();
    };
    Entry left_head = head(left, middle);
    Entry right_head = head(right, end);
    STRIDON_UNROLL
    for (Entry& next : own) {
      const bool from_right = right_head < left_head;
      next = from_right ? right_head : left_head;
      left += from_right ? 0 : 1;
      right += from_right ? 1 : 0;
      const Entry following = head(from_right ? right : left, from_right ? end : middle);
      left_head = from_right ? left_head : following;
      right_head = from_right ? following : right_head;
    }
  }

  void merge(int count) {
    const int place = thread_index() * Shape.items;
    Entry own[Shape.items];
    STRIDON_UNROLL
    for (int i = 0; i < Shape.items; ++i) {
      own[i] = place + i < count ? entries_[skew(place) + i] : last_entry<Entry>();
    }
    sort_network<Shape.items>(own);
    STRIDON_NO_UNROLL
    for (int width = Shape.items;; width *= 2) {
      if (place < count) {
        STRIDON_UNROLL
        for (int i = 0; i < Shape.items; ++i) entries_[skew(place) + i] = own[i];
      }
      sync_block();
      if (width >= count) return;
      if (place < count) merge_runs(width, count, own);
      sync_block();
    }
  }

  Entry entries_[capacity + Shape.threads];
  alignas(16) u32 ends_[capacity];
  WaveSlots<Coordinate> extremes_[2];
  WaveSlots<u32> sums_[2];
};

}  // namespace stridon::kernel
