// Exact selection from rows of any length, by many blocks a row. Each block owns a slice of a row.
//
// A launch for each digit counts it, after narrowing the cut by the last launch's counts. One more
// counts what each slice holds below the cut and on it. The last writes those out in row order.

#pragma once

#include "ops/topk/digits_kernel.h"

namespace stridon::kernel {

using RowCut = Cut<u64, u64>;

struct RadixSelect {
  Rows rows;
  Divisor slices;
  i64 slice_length;  ///< A whole number of tiles.
  i32 pass;
  i32 passes;
};

struct RadixShape {
  RowFormat format;
  KeyTile tile;

  constexpr int shared_bytes(int element_bytes) const {
    return tile.staged_bytes(element_bytes) + tile.digits() * 4 + 592;
  }
};

template <class T, RadixShape Shape>
class RadixSlice {
 public:
  using Position = typename Row<T, Shape.format>::Position;
  using Orders = Key<T>[Shape.tile.items];
  static constexpr KeyTile tile = Shape.tile;
  static constexpr int own_digits = tile.digits() / tile.threads;

  struct Memory {
    StagedTile<T, tile> staged;
    alignas(16) u32 counts[tile.digits() + 1];
    CutScratch<u64, u64> scratch;
    WaveSlots<u32> sums[2];
  };
  static_assert(sizeof(Memory) <= Shape.shared_bytes(sizeof(T)));

  RadixSlice(const RadixSelect& args, const RowPointers& pointers)
      : args_(args),
        row_number(args.slices.quotient(block_index())),
        slice(block_index() - row_number * static_cast<int>(args.slices.value)),
        row(args.rows, pointers, row_number) {}

  /// The cut that this pass begins with, which it also records.
  RowCut next_cut(const u64* row_counts, RowCut* cuts) const {
    RowCut cut{0, static_cast<u64>(args_.rows.k), 8 * sizeof(T), 0};
    if (args_.pass > 0) cut = *recorded_cut(cuts, args_.pass - 1);
    if (args_.pass > 0 && !cut.settled) {
      const u64* const counts =
          row_counts + counts_offset(args_.pass - 1) + thread_index() * own_digits;
      cut = narrow_cut<tile.digit_bits>(cut, load<own_digits>(counts),
                                        Slack<u64>{0, kth() ? 0 : ~u64{0}}, memory.scratch);
    }
    if (slice == 0 && thread_index() == 0) *recorded_cut(cuts, args_.pass) = cut;
    return cut;
  }

  RowCut* recorded_cut(RowCut* cuts, int pass) const {
    return cuts + i64{row_number} * (args_.passes + 1) + pass;
  }
  i64 counts_offset(int pass) const {
    return (i64{row_number} * args_.passes + pass) * tile.digits();
  }
  bool kth() const { return args_.rows.first_rank != 0; }

  /// Whether the cut alone tells the k-th value's bits, wherever in the row it lies.
  bool tells_value(const RowCut& cut) const {
    const auto order = static_cast<Key<T>>(cut.low);
    return kth() && !row.is_shared(order) && args_.rows.k <= row.length();
  }

  static Cut<Key<T>, u64> keyed(const RowCut& cut) {
    return {static_cast<Key<T>>(cut.low), cut.wanted, cut.bits, cut.settled};
  }

  /// Calls `body(first, orders)` for each tile. Places past the row hold the worst value.
  template <class Body>
  void for_each_tile(const Body& body) const {
    const i64 begin = slice * args_.slice_length;
    const auto end = static_cast<Position>(min(begin + args_.slice_length, args_.rows.n));
    STRIDON_NO_UNROLL
    for (auto first = static_cast<Position>(begin); first < end; first += tile.capacity()) {
      Orders orders;
      memory.staged.fill(
          row, [&](int place) { return row.template fetch<tile.width>(first + place); }, orders);
      body(first, orders);
      sync_wave();
    }
  }

 private:
  const RadixSelect& args_;

 public:
  Memory& memory = *shared<Memory>();
  int row_number;
  int slice;
  Row<T, Shape.format> row;
};

template <class T, RadixShape Shape>
void topk_count_digit(const RadixSelect& args, STRIDON_ROW_PARAMETERS, u64* row_counts,
                      RowCut* cuts) {
  using Slice = RadixSlice<T, Shape>;
  const Slice own(args, STRIDON_ROW_POINTERS);
  const auto cut = Slice::keyed(own.next_cut(row_counts, cuts));
  if (cut.settled) return;
  u32* const counts = own.memory.counts;
  store(counts + thread_index() * Slice::own_digits, repeat<Slice::own_digits>(0U));
  sync_block();
  own.for_each_tile(
      [&](auto /*first*/, const auto& orders) { count_digits<Shape.tile>(orders, cut, counts); });
  sync_block();
  for (int digit = thread_index(); digit < Shape.tile.digits(); digit += Shape.tile.threads) {
    if (counts[digit] != 0)
      atomic_add(row_counts + own.counts_offset(args.pass) + digit, u64{counts[digit]});
  }
}

template <class T, RadixShape Shape>
void topk_tally(const RadixSelect& args, STRIDON_ROW_PARAMETERS, const u64* row_counts,
                RowCut* cuts, u64* tallies) {
  using Slice = RadixSlice<T, Shape>;
  const Slice own(args, STRIDON_ROW_POINTERS);
  const RowCut cut = own.next_cut(row_counts, cuts);
  if (own.tells_value(cut)) {
    const auto entry = own.row.entry(static_cast<Key<T>>(cut.low), 0);
    if (own.slice == 0 && thread_index() == 0)
      own.row.emit(static_cast<typename Slice::Position>(args.rows.first_rank), entry);
    return;
  }
  u32 below = 0;
  u32 tied = 0;
  own.for_each_tile([&](auto /*first*/, const auto& orders) {
    const Verdicts verdicts = Verdicts::of(orders, Slice::keyed(cut));
    below += count_ones(verdicts.below);
    tied += count_ones(verdicts.tied);
  });
  below = block_sum(below, own.memory.sums[0]);
  tied = block_sum(tied, own.memory.sums[1]);
  if (thread_index() == 0) store(tallies + 2 * i64{block_index()}, Vector<u64, 2>{below, tied});
}

/// Writes to the outputs or, if `kept_values` is given, to k values and positions a row for a sort.
template <class T, RadixShape Shape>
void topk_gather(const RadixSelect& args, STRIDON_ROW_PARAMETERS, RowCut* cuts, const u64* tallies,
                 T* kept_values, typename Row<T, Shape.format>::Position* kept_positions) {
  using Slice = RadixSlice<T, Shape>;
  const Slice own(args, STRIDON_ROW_POINTERS);
  const RowCut cut = *own.recorded_cut(cuts, args.passes);
  if (own.tells_value(cut)) return;
  u64 sums[2] = {};
  for (int earlier = thread_index(); earlier < own.slice; earlier += Shape.tile.threads) {
    const Vector<u64, 2> tally = load<2>(tallies + 2 * i64{block_index() - own.slice + earlier});
    sums[0] += tally[0];
    sums[1] += tally[1];
  }
  auto below = static_cast<i64>(block_sum(sums[0], own.memory.scratch.sums));
  sync_block();
  auto tied = static_cast<i64>(block_sum(sums[1], own.memory.scratch.sums));
  const auto wanted = static_cast<i64>(cut.wanted);
  const auto own_ties = static_cast<i64>(load(tallies + 2 * i64{block_index()} + 1));
  if (own.kth() && (tied >= wanted || tied + own_ties < wanted)) return;

  // The digit counts are done with, and their memory lists the places that a tile takes.
  u16* const taken = reinterpret_cast<u16*>(own.memory.counts);
  static_assert(Shape.tile.capacity() <= 2 * Shape.tile.digits());
  own.for_each_tile([&](auto first, const auto& orders) {
    const Verdicts verdicts = Verdicts::of(orders, Slice::keyed(cut));
    const u32 before = block_sum_below(verdicts.counts(), own.memory.sums[0]);
    const auto ties_wanted =
        static_cast<int>(min<i64>(max<i64>(wanted - tied, 0), Shape.tile.capacity() + 1));
    verdicts.for_each_taken(before, ties_wanted, own.kth(), [&](int slot, int item) {
      taken[own.kth() ? 0 : slot] = static_cast<u16>(thread_index() * Shape.tile.items + item);
    });
    const u32 all = block_sum(verdicts.counts(), own.memory.sums[1]);
    const auto tile_ties = static_cast<int>(all >> 16);
    const int count = own.kth() ? ties_wanted > 0 && ties_wanted <= tile_ties
                                : static_cast<int>(all & 0xffffU) + min(tile_ties, ties_wanted);
    const i64 first_rank = own.kth() ? args.rows.first_rank : below + min(tied, wanted);
    for (int slot = thread_index(); slot < count; slot += Shape.tile.threads) {
      const T value = own.memory.staged[taken[slot]];
      if (kept_values == nullptr) {
        own.row.emit(static_cast<decltype(first)>(first_rank + slot), value, first + taken[slot]);
      } else {
        kept_values[own.row_number * args.rows.k + first_rank + slot] = value;
        kept_positions[own.row_number * args.rows.k + first_rank + slot] = first + taken[slot];
      }
    }
    below += all & 0xffffU;
    tied += tile_ties;
    sync_block();
  });
}

}  // namespace stridon::kernel
