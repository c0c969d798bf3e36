// A block selects from one row, exactly, by the digits of keys that it holds in registers.
//
// A row too long for that first gets a pyramid: each level holds the best value of every group of
// neighbours in the level below. The k best elements lie in the k best groups, since each of those
// groups has an element that beats all of any other group. So the block selects k from the top
// level, then k from those groups' members, and so on down to the row. Its work does not depend on
// the data, and the row is read in full only once.

#pragma once

#include "ops/topk/block_sort_kernel.h"
#include "ops/topk/digits_kernel.h"

namespace stridon::kernel {

inline constexpr int max_pyramid_levels = 8;

struct Pyramid {
  Rows rows;
  /// Level 0 is the row. The others lie in the workspace, padded with the worst value.
  i64 sizes[max_pyramid_levels];
  i64 offsets[max_pyramid_levels];
  i64 top_size;  ///< Without its padding.
  i64 row_pitch;
  i32 top;
  i32 group_bits;
  i32 level;      ///< The one that is being made.
  Divisor teams;  ///< The teams of a row or, across rows, the rows.
};

/// A team of lanes reduces a group. The teams of a wave take neighbouring groups, `rounds` times.
struct GroupTeam {
  RowFormat format;
  i32 largest;
  i32 width;
  i32 lanes;
  i32 loads;  ///< For each lane and group.
  i32 rounds;
  i32 across_rows;  ///< Neighbouring threads take neighbouring rows.
};

template <bool Largest, class T, int Width>
T best_of(const Vector<T, Width>& values) {
  if constexpr (Width == 1) {
    return values[0];
  } else {
    const auto halves = bit_cast<Vector<Vector<T, Width / 2>, 2>>(values);
    return best_of<Largest>(extreme<Largest>(halves[0], halves[1]));
  }
}

template <class T, GroupTeam Team>
void topk_pyramid_level(const Pyramid& args, STRIDON_ROW_PARAMETERS, T* levels) {
  using Position = typename Row<T, Team.format>::Position;
  constexpr bool largest = Team.largest != 0;
  constexpr int neighbours = Team.across_rows ? 1 : wave_size / Team.lanes;
  constexpr int group_size = Team.width * Team.lanes * Team.loads;
  i64 outer = (i64{block_index()} * block_size() + thread_index()) / Team.lanes;
  i64 inner = 0;
  if (auto small = static_cast<i32>(outer); small == outer) {
    inner = args.teams.peel(small);
    outer = small;
  } else {
    inner = args.teams.peel(outer);
  }
  const i64 own_row = Team.across_rows ? inner : outer;
  const auto team = static_cast<Position>(Team.across_rows ? outer : inner);
  if (own_row >= args.rows.count) return;

  const Row<T, Team.format> row(args.rows, STRIDON_ROW_POINTERS, own_row);
  T* const own_levels = levels + own_row * args.row_pitch;
  const bool from_row = args.level == 1;
  const T* const line = from_row ? row.data() : own_levels + args.offsets[args.level - 1];
  const i64 step = from_row ? row.step() : 1;
  const Position limit =
      from_row ? row.length() : static_cast<Position>(args.sizes[args.level - 1]);
  const Position first_group = team / neighbours * neighbours * Team.rounds + team % neighbours;
  const int lane = thread_index() % Team.lanes;

  Vector<T, Team.width> best[Team.rounds];
  STRIDON_UNROLL
  for (int round = 0; round < Team.rounds; ++round) {
    const Position first = (first_group + round * neighbours) * group_size + lane * Team.width;
    best[round] = row.template fetch<Team.width>(line, step, limit, first);
    STRIDON_UNROLL
    for (int i = 1; i < Team.loads; ++i) {
      best[round] = extreme<largest>(
          best[round],
          row.template fetch<Team.width>(line, step, limit, first + i * Team.lanes * Team.width));
    }
  }
  STRIDON_UNROLL
  for (int round = 0; round < Team.rounds; ++round) {
    T value = best_of<largest>(best[round]);
    if constexpr (Team.lanes > 1)
      value = value_of<T>(lanes_max<Team.lanes>(key_of(value, largest)), largest);
    const Position group = first_group + round * neighbours;
    if (lane == 0 && group < args.sizes[args.level])
      own_levels[args.offsets[args.level] + group] = value;
  }
}

struct SelectShape {
  RowFormat format;
  KeyTile tile;
  i32 winners;  ///< For each thread: threads * winners is at least k.
  i32 sorted;
  i32 descends;

  constexpr SortShape sort() const { return {tile.threads, winners}; }
  constexpr int shared_bytes(int element_bytes) const {
    const int selecting = tile.staged_bytes(element_bytes) + tile.digits() * 4 + 736 +
                          sort().capacity() * (2 + (descends ? format.position_bytes : 0)) + 16;
    return max(selecting, sorted ? sort().shared_bytes(format.entry_bytes) : 0);
  }
};

template <class T, SelectShape Shape>
struct BlockSelect {
  using RowType = Row<T, Shape.format>;
  using Position = typename RowType::Position;
  static constexpr KeyTile tile = Shape.tile;
  static constexpr int own_digits = tile.digits() / tile.threads;

  StagedTile<T, tile> staged;
  alignas(16) u32 counts[tile.digits() + 1];
  CutScratch<Key<T>, u32> scratch;
  WaveSlots<Extremes<Key<T>>> extremes;
  Position groups[Shape.descends ? Shape.sort().capacity() : 1];
  u16 taken[Shape.sort().capacity()];

  /// Puts in `taken`, in order, the places of the k best of the `count` that `fetch` gives, and of
  /// as many more as `slack` allows. For the k-th value it puts only that one's place, first.
  /// `bounds` are the best order and a limit on the k-th best, or empty. It narrows them.
  template <class Fetch>
  int select(const RowType& row, int count, int k, Slack<u32> slack, Extremes<Key<T>>& bounds,
             const Fetch& fetch) {
    const bool busy = wave_index() * wave_size * tile.items < count;
    u32* const own_counts = counts + thread_index() * own_digits;
    Key<T> orders[tile.items];
    if (busy) staged.fill(row, fetch, orders);
    store(own_counts, repeat<own_digits>(0U));
    if (bounds.least <= bounds.most) {
      sync_block();
    } else if (divide_up(count, tile.items) < k) {
      bounds = {0, greatest_key<T>};
      sync_block();
    } else {
      // At least k threads have an order that is no worse than the worst of their bests.
      if (thread_index() * tile.items < count) {
        Key<T> best = orders[0];
        STRIDON_UNROLL
        for (const Key<T> order : orders) best = min(best, order);
        bounds.include(best);
      }
      bounds = block_extremes(bounds, extremes);
    }

    auto cut = Cut<Key<T>, u32>::within(bounds.least, bounds.most, k);
    while (!cut.settled) {
      if (busy) count_digits<tile>(orders, cut, counts);
      sync_block();
      const Vector<u32, own_digits> found = read<own_digits>(own_counts);
      store(own_counts, repeat<own_digits>(0U));
      cut = narrow_cut<tile.digit_bits>(cut, found, slack, scratch);
    }
    bounds.most = min(bounds.most, cut.high());

    const bool kth = slack.tied == 1;
    const Verdicts verdicts = busy ? Verdicts::of(orders, cut) : Verdicts{};
    verdicts.for_each_taken(block_sum_below(verdicts.counts(), scratch.sums),
                            static_cast<int>(cut.wanted), kth, [&](int slot, int item) {
                              taken[kth ? 0 : slot] =
                                  static_cast<u16>(thread_index() * tile.items + item);
                            });
    sync_block();
    return kth ? 1 : k + static_cast<int>(cut.extra);
  }
};

template <class T, SelectShape Shape>
void topk_select(const Pyramid& args, STRIDON_ROW_PARAMETERS, const T* levels) {
  using Select = BlockSelect<T, Shape>;
  using Position = typename Select::Position;
  using Entry = EntryOf<Shape.format.entry_bytes>;
  static_assert(sizeof(Select) <= Shape.shared_bytes(sizeof(T)));
  constexpr int threads = Shape.tile.threads;
  Select& block = *shared<Select>();
  const Row<T, Shape.format> row(args.rows, STRIDON_ROW_POINTERS, block_index());
  const int k = static_cast<int>(args.rows.k);
  using Sort = BlockSort<typename Select::RowType, Shape.sort()>;
  static_assert(!Shape.sorted || sizeof(Sort) <= Shape.shared_bytes(sizeof(T)));
  constexpr int most_taken = Shape.sort().capacity();

  int level = Shape.descends ? args.top : 0;
  int count = static_cast<int>(args.top_size);
  int taken = 0;
  // All that is past the level's end stands at one position, and ranks after its k best.
  const auto position_of = [&](int place) -> Position {
    const auto end = static_cast<Position>(args.sizes[level]);
    if (!Shape.descends || level == args.top) return min<Position>(place, end);
    if (place >= count) return end;
    return min(end, (block.groups[place >> args.group_bits] << args.group_bits) +
                        (place & ((1 << args.group_bits) - 1)));
  };
  for (Extremes<Key<T>> bounds;; --level) {
    // Taking a few too many saves digits, where the next round or the sort has room for them.
    int room = level > 0 ? Shape.tile.capacity() >> args.group_bits
                         : (Shape.sorted ? max(2 * k, Sort::few) : k);
    if (level == 0 && k <= Sort::few) room = min(room, Sort::few);
    const Slack<u32> slack{static_cast<u32>(max(min(room, most_taken) - k, 0)),
                           level == 0 && args.rows.first_rank != 0 ? 1U : ~0U};
    const T* const line =
        level == 0 ? row.data() : levels + block_index() * args.row_pitch + args.offsets[level];
    const i64 step = level == 0 ? row.step() : 1;
    const Position limit = level == 0 ? row.length() : static_cast<Position>(args.sizes[level]);
    taken = block.select(row, count, k, slack, bounds, [&](int place) {
      return row.template fetch<Shape.tile.width>(line, step, limit,
                                                  Shape.descends ? position_of(place) : place);
    });
    if (level == 0) break;

    Position groups[Shape.winners];
    STRIDON_UNROLL
    for (int i = 0; i < Shape.winners; ++i) {
      const int slot = i * threads + thread_index();
      groups[i] = slot < taken ? position_of(block.taken[slot]) : 0;
    }
    sync_block();
    STRIDON_UNROLL
    for (int i = 0; i < Shape.winners; ++i) {
      if constexpr (Shape.descends) block.groups[i * threads + thread_index()] = groups[i];
    }
    sync_block();
    count = taken << args.group_bits;
  }

  const auto winner = [&](int slot) {
    const int place = block.taken[slot];
    return row.entry_of(block.staged[place], position_of(place));
  };
  if constexpr (Shape.sorted) {
    Entry own[Shape.winners];
    STRIDON_UNROLL
    for (int i = 0; i < Shape.winners; ++i) {
      const int slot = i * threads + thread_index();
      own[i] = slot < taken ? winner(slot) : last_entry<Entry>();
    }
    sync_block();
    shared<Sort>()->run(row, own, taken,
                        [&](int rank, const Entry& entry) { row.emit(rank, entry); });
  } else {
    for (int slot = thread_index(); slot < taken; slot += threads) {
      row.emit(static_cast<Position>(args.rows.first_rank) + slot, winner(slot));
    }
  }
}

}  // namespace stridon::kernel
