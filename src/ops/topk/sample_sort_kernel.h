// A sort of rows of any length. Each level splits every segment of a row into ways of about equal
// size, until a block can sort a segment on chip.
//
// A level takes three launches: one sorts a sample of each segment to choose its splitters, one
// counts the ways, and one moves the elements. Splitters are entries, so equal keys split evenly.
// Elements reach a way in no fixed order, but entries are distinct, so the result is always the
// same.

#pragma once

#include "ops/topk/block_sort_kernel.h"

namespace stridon::kernel {

struct SampleSort {
  Rows rows;
  i64 count;         ///< Elements in a row.
  Divisor segments;  ///< In a row, before this level.
  Divisor slices;    ///< Blocks that share a segment.
  i32 ways;
  i32 samples_per_way;
};

struct SampleSortShape {
  RowFormat format;
  SortShape block;
  i32 tree_depth;
  i32 from_x;  ///< Else the elements lie in the workspace, with their positions.

  constexpr int tree_size() const { return 1 << tree_depth; }
  constexpr int counting_bytes() const { return tree_size() * (format.entry_bytes + 4); }
  constexpr int moving_bytes(int element_bytes) const {
    return counting_bytes() + tree_size() * 12 + 400 +
           block.capacity() * (element_bytes + format.position_bytes + 1);
  }
};

/// A launch's source: x, or values and positions with `count` of each for a row. Segment s spans
/// `bounds[2 * s]` to `bounds[2 * s + 1]`, or its whole row if there are no bounds.
#define STRIDON_SEGMENT_PARAMETERS \
  STRIDON_ROW_PARAMETERS, void *stored_values, void *stored_positions, const i64 *bounds
#define STRIDON_SEGMENT_POINTERS STRIDON_ROW_POINTERS, stored_values, stored_positions, bounds

template <class T, SampleSortShape Shape>
struct Segment {
  using Position = typename Row<T, Shape.format>::Position;
  using Entry = EntryOf<Shape.format.entry_bytes>;

  Segment(const SampleSort& args, int number, const RowPointers& pointers, void* stored_values,
          void* stored_positions, const i64* bounds)
      : row_start(args.segments.quotient(number) * args.count),
        row(args.rows, pointers, args.segments.quotient(number)),
        begin(bounds == nullptr ? 0 : load(bounds + 2 * i64{number})),
        size(static_cast<Position>(
            (bounds == nullptr ? args.count : load(bounds + 2 * i64{number} + 1)) - begin)) {
    if constexpr (!Shape.from_x) {
      values = static_cast<T*>(stored_values) + row_start + begin;
      positions = static_cast<Position*>(stored_positions) + row_start + begin;
    }
  }

  T value(Position place) const {
    return Shape.from_x ? row.template fetch<1>(place)[0] : values[place];
  }
  Position position(Position place) const { return Shape.from_x ? place : positions[place]; }
  Entry entry(Position place) const { return row.entry_of(value(place), position(place)); }

  /// Loads a thread's share of up to a block's capacity: `count` elements, at `place_of(number)`.
  template <class PlaceOf>
  void load_entries(int count, const PlaceOf& place_of, Entry (&own)[Shape.block.items]) const {
    T loaded[Shape.block.items];
    Position at[Shape.block.items];
    STRIDON_UNROLL
    for (int i = 0; i < Shape.block.items; ++i) {
      const int number = i * Shape.block.threads + thread_index();
      loaded[i] = number < count ? value(place_of(number)) : T{};
      at[i] = number < count ? position(place_of(number)) : 0;
    }
    STRIDON_UNROLL
    for (int i = 0; i < Shape.block.items; ++i) own[i] = row.entry_of(loaded[i], at[i]);
  }

  i64 row_start;
  Row<T, Shape.format> row;
  i64 begin;
  Position size;
  T* values = nullptr;
  Position* positions = nullptr;
};

inline u32 scramble(u32 bits) {
  bits = (bits ^ (bits >> 15)) * 0x2c1b3c6dU;
  bits = (bits ^ (bits >> 12)) * 0x297a2d39U;
  return bits ^ (bits >> 15);
}

/// A segment's splitters make a search tree: node i has the children 2i and 2i + 1, so that lanes
/// at one depth read different banks. `tallies` holds a size and a cursor for each way.
template <class T, SampleSortShape Shape>
void sort_sample(const SampleSort& args, STRIDON_SEGMENT_PARAMETERS,
                 EntryOf<Shape.format.entry_bytes>* trees, u64* tallies) {
  using Entry = EntryOf<Shape.format.entry_bytes>;
  using Position = typename Row<T, Shape.format>::Position;
  constexpr int tree_size = Shape.tree_size();
  const Segment<T, Shape> segment(args, block_index(), STRIDON_SEGMENT_POINTERS);
  Entry* const tree = trees + i64{block_index()} * tree_size;
  const auto node_of = [](int way) { return (tree_size + way) / (way & -way) / 2; };
  const auto count = static_cast<int>(min<i64>(segment.size, args.ways * args.samples_per_way));
  for (int way = thread_index(); way < tree_size; way += Shape.block.threads) {
    if (way == 0 || way * args.samples_per_way >= count)
      tree[way == 0 ? 0 : node_of(way)] = last_entry<Entry>();
    store(tallies + 2 * (i64{block_index()} * tree_size + way), Vector<u64, 2>{});
  }
  if (count == 0) return;

  // One sample from each of `count` strata, so that sorted input splits as evenly as any.
  const Position stratum = segment.size / count;
  const auto longer = static_cast<int>(segment.size % count);
  Entry own[Shape.block.items];
  segment.load_entries(
      count,
      [&](int number) {
        const auto reach = static_cast<u32>(min<i64>(stratum, 0xffffffff));
        return number * stratum + number * longer / count +
               static_cast<Position>(
                   multiply_high(scramble(number + 0x9e3779b9U * (block_index() + 1)), reach));
      },
      own);
  shared<BlockSort<Entry, Shape.block>>()->run(own, count, [&](int rank, const Entry& entry) {
    if (rank > 0 && rank % args.samples_per_way == 0)
      tree[node_of(rank / args.samples_per_way)] = entry;
  });
}

template <class Entry, SampleSortShape Shape>
struct WayFinder {
  Entry tree[Shape.tree_size()];
  u32 sizes[Shape.tree_size()];

  void prepare(const Entry* stored_tree) {
    if (thread_index() < Shape.tree_size()) {
      tree[thread_index()] = load(stored_tree + thread_index());
      sizes[thread_index()] = 0;
    }
    sync_block();
  }

  void find(const Entry (&own)[Shape.block.items], int (&ways)[Shape.block.items]) const {
    STRIDON_UNROLL
    for (int i = 0; i < Shape.block.items; ++i) {
      int node = 1;
      STRIDON_UNROLL
      for (int depth = 0; depth < Shape.tree_depth; ++depth)
        node = 2 * node + (own[i] < tree[node] ? 0 : 1);
      ways[i] = node - Shape.tree_size();
    }
  }
};

/// Calls `body(count, own, ways)` for each of this block's tiles of a segment.
template <class T, SampleSortShape Shape, class Finder, class Body>
void for_each_sort_tile(const SampleSort& args, const Segment<T, Shape>& segment, int slice,
                        const Finder& finder, const Body& body) {
  using Position = typename Segment<T, Shape>::Position;
  constexpr int capacity = Shape.block.capacity();
  STRIDON_NO_UNROLL
  for (i64 first = i64{slice} * capacity; first < segment.size;
       first += args.slices.value * capacity) {
    const auto count = static_cast<int>(min<i64>(segment.size - first, capacity));
    typename Segment<T, Shape>::Entry own[Shape.block.items];
    int ways[Shape.block.items];
    segment.load_entries(
        count, [&](int number) { return static_cast<Position>(first) + number; }, own);
    finder.find(own, ways);
    body(count, own, ways);
  }
}

template <class T, SampleSortShape Shape>
void sort_count(const SampleSort& args, STRIDON_SEGMENT_PARAMETERS,
                const EntryOf<Shape.format.entry_bytes>* trees, u64* tallies) {
  using Finder = WayFinder<EntryOf<Shape.format.entry_bytes>, Shape>;
  static_assert(sizeof(Finder) <= Shape.counting_bytes());
  int number = block_index();
  const int slice = args.slices.peel(number);
  const Segment<T, Shape> segment(args, number, STRIDON_SEGMENT_POINTERS);
  Finder& finder = *shared<Finder>();
  finder.prepare(trees + i64{number} * Shape.tree_size());
  for_each_sort_tile(args, segment, slice, finder,
                     [&](int count, const auto& /*own*/, const auto& ways) {
                       STRIDON_UNROLL
                       for (int i = 0; i < Shape.block.items; ++i) {
                         if (i * Shape.block.threads + thread_index() < count)
                           atomic_add(&finder.sizes[ways[i]], 1U);
                       }
                     });
  sync_block();
  if (const int way = thread_index(); way < args.ways && finder.sizes[way] != 0) {
    atomic_add(tallies + 2 * (i64{number} * Shape.tree_size() + way), u64{finder.sizes[way]});
  }
}

template <class T, SampleSortShape Shape>
struct MoveMemory {
  using Position = typename Row<T, Shape.format>::Position;

  WayFinder<EntryOf<Shape.format.entry_bytes>, Shape> finder;
  WaveSlots<u64> long_sums;
  WaveSlots<u32> sums;
  i64 shifts[Shape.tree_size()];  ///< From a place in the tile to a place in the target.
  u32 starts[Shape.tree_size()];
  alignas(8) Position positions[Shape.block.capacity()];
  T values[Shape.block.capacity()];
  u8 ways[Shape.block.capacity()];
};

/// Groups each tile by way in shared memory, so that the stores to a way are neighbours.
template <class T, SampleSortShape Shape>
void sort_move(const SampleSort& args, STRIDON_SEGMENT_PARAMETERS,
               const EntryOf<Shape.format.entry_bytes>* trees, u64* tallies, T* target_values,
               typename Row<T, Shape.format>::Position* target_positions, i64* target_bounds) {
  using Memory = MoveMemory<T, Shape>;
  static_assert(sizeof(Memory) <= Shape.moving_bytes(sizeof(T)) &&
                Shape.tree_size() <= Shape.block.threads);
  constexpr int threads = Shape.block.threads;
  int number = block_index();
  const int slice = args.slices.peel(number);
  const Segment<T, Shape> segment(args, number, STRIDON_SEGMENT_POINTERS);
  if (slice > 0 && i64{slice} * Shape.block.capacity() >= segment.size) return;
  Memory& memory = *shared<Memory>();

  const int way = thread_index();
  u64* const tally = tallies + 2 * (i64{number} * Shape.tree_size() + min(way, args.ways - 1));
  const u64 way_size = way < args.ways ? tally[0] : 0;
  memory.finder.prepare(trees + i64{number} * Shape.tree_size());
  const i64 way_begin =
      segment.begin + static_cast<i64>(block_sum_below(way_size, memory.long_sums));
  if (slice == 0 && way < args.ways) {
    store(target_bounds + 2 * (i64{number} * args.ways + way),
          Vector<i64, 2>{way_begin, way_begin + static_cast<i64>(way_size)});
  }

  for_each_sort_tile(
      args, segment, slice, memory.finder, [&](int count, const auto& own, auto& ways) {
        // Each element's rank in its way rides above the way's number.
        STRIDON_UNROLL
        for (int i = 0; i < Shape.block.items; ++i) {
          if (i * threads + thread_index() < count)
            ways[i] |= atomic_add(&memory.finder.sizes[ways[i]], 1U) << 8;
        }
        sync_block();
        const u32 size = way < args.ways ? memory.finder.sizes[way] : 0;
        const u64 claimed = size == 0 ? 0 : atomic_add(tally + 1, u64{size});
        const u32 start = block_sum_below(size, memory.sums);
        if (way < args.ways) {
          memory.finder.sizes[way] = 0;
          memory.starts[way] = start;
        }
        sync_block();
        STRIDON_UNROLL
        for (int i = 0; i < Shape.block.items; ++i) {
          if (i * threads + thread_index() >= count) break;
          const u32 place = memory.starts[ways[i] & 0xff] + (ways[i] >> 8);
          memory.values[place] = segment.row.value_of(segment.row.order_in(own[i]));
          memory.positions[place] = segment.row.position_in(own[i]);
          memory.ways[place] = static_cast<u8>(ways[i]);
        }
        if (way < args.ways)
          memory.shifts[way] = segment.row_start + way_begin + static_cast<i64>(claimed) - start;
        sync_block();
        STRIDON_UNROLL
        for (int i = 0; i < Shape.block.items; ++i) {
          const int place = i * threads + thread_index();
          if (place >= count) break;
          const i64 target = memory.shifts[memory.ways[place]] + place;
          target_values[target] = memory.values[place];
          target_positions[target] = memory.positions[place];
        }
      });
}

/// A bitonic sort in the workspace, for the rare segment that sampling left too large for the chip.
template <class T, SampleSortShape Shape>
void sort_in_place(const Segment<T, Shape>& segment) {
  using Position = typename Segment<T, Shape>::Position;
  for (i64 run = 2; run / 2 < segment.size; run *= 2) {
    for (i64 distance = run / 2; distance > 0; distance /= 2) {
      for (Position low = thread_index(); low < segment.size; low += Shape.block.threads) {
        const i64 partner = low ^ (distance == run / 2 ? run - 1 : distance);
        if (partner < low || partner >= segment.size) continue;
        const auto high = static_cast<Position>(partner);
        if (segment.entry(low) < segment.entry(high)) continue;
        exchange(segment.values[low], segment.values[high]);
        exchange(segment.positions[low], segment.positions[high]);
      }
      sync_block();
    }
  }
}

template <class T, SampleSortShape Shape>
void sort_finish(const SampleSort& args, STRIDON_SEGMENT_PARAMETERS) {
  using Entry = EntryOf<Shape.format.entry_bytes>;
  using Sort = BlockSort<Entry, Shape.block>;
  static_assert(sizeof(Sort) <= Shape.block.shared_bytes(sizeof(Entry)));
  const Segment<T, Shape> segment(args, block_index(), STRIDON_SEGMENT_POINTERS);
  if (segment.begin >= args.rows.k) return;
  if (!Shape.from_x && segment.size > Shape.block.capacity()) {
    sort_in_place(segment);
    for (i64 place = thread_index(); place < segment.size; place += Shape.block.threads) {
      segment.row.emit(segment.begin + place,
                       segment.entry(static_cast<decltype(segment.size)>(place)));
    }
    return;
  }
  const auto count = static_cast<int>(segment.size);
  Entry own[Shape.block.items];
  segment.load_entries(count, [](int number) { return number; }, own);
  shared<Sort>()->run(own, count, [&](int rank, const Entry& entry) {
    segment.row.emit(segment.begin + rank, entry);
  });
}

}  // namespace stridon::kernel
