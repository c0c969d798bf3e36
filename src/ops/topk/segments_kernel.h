// The parts of rows that a sort over many blocks works on, in x or in the workspace.

#pragma once

#include "ops/topk/block_sort_kernel.h"

namespace stridon::kernel {

struct Segments {
  Rows rows;
  i64 count;         ///< Elements in a row.
  Divisor segments;  ///< In a row, before this level.
  Divisor slices;    ///< Blocks that share a segment.
  Divisor samples_per_way;
  i32 ways;
};

struct SegmentShape {
  RowFormat format;
  SortShape block;
  i32 tree_depth;
  i32 from_x;  ///< Else the elements lie in the workspace, with their positions.

  constexpr int tree_size() const { return 1 << tree_depth; }
  constexpr int counting_bytes() const { return tree_size() * (format.entry_bytes + 12); }
  constexpr int moving_bytes(int element_bytes) const {
    return tree_size() * 16 + 432 +
           block.capacity() * (2 * max(element_bytes, format.position_bytes));
  }
};

/// A launch's source: x, or values and positions with `count` of each for a row. Segment s spans
/// `bounds[2 * s]` to `bounds[2 * s + 1]`, or its whole row if there are no bounds.
#define STRIDON_SEGMENT_PARAMETERS \
  STRIDON_ROW_PARAMETERS, void *stored_values, void *stored_positions, const i64 *bounds
#define STRIDON_SEGMENT_POINTERS STRIDON_ROW_POINTERS, stored_values, stored_positions, bounds

template <class T, SegmentShape Shape>
struct Segment {
  using Position = typename Row<T, Shape.format>::Position;
  using Entry = EntryOf<Shape.format.entry_bytes>;

  Segment(const Segments& args, int number, const RowPointers& pointers, void* stored_values,
          void* stored_positions, const i64* bounds)
      : row_start(args.segments.quotient(number) * args.count),
        row(args.rows, pointers, args.segments.quotient(number)),
        begin(bounds == nullptr ? 0 : load(bounds + 2 * i64{number})),
        size(static_cast<Position>(
            (bounds == nullptr ? args.count : load(bounds + 2 * i64{number} + 1)) - begin)) {
    if constexpr (!Shape.from_x) {
      values = pinned(static_cast<T*>(stored_values) + row_start + begin);
      positions = pinned(static_cast<Position*>(stored_positions) + row_start + begin);
    }
  }

  T value(Position place) const {
    if constexpr (!Shape.from_x) return values[place];
    return Shape.format.length_bytes != 0 ? row.template fetch<1>(place)[0]
                                          : load(row.data() + place * row.step());
  }
  Position position(Position place) const { return Shape.from_x ? place : positions[place]; }
  Entry entry(Position place) const { return row.entry_of(value(place), position(place)); }

  /// Where the ways of the elements of segment `number` are noted. Each segment starts a sector,
  /// since a write to part of one costs as much as two whole ones.
  template <class Byte>
  Byte* notes(Byte* all, int number) const {
    return all + (row_start + begin) / sector_bytes * sector_bytes + i64{number} * sector_bytes;
  }

  /// A thread's share of `count` elements, up to a block's capacity, at `place_of(number)`.
  template <class PlaceOf>
  void load_entries(int count, const PlaceOf& place_of, Entry (&own)[Shape.block.items]) const {
    constexpr int threads = Shape.block.threads;
    T loaded[Shape.block.items];
    Position at[Shape.block.items];
    STRIDON_UNROLL
    for (int i = 0; i < Shape.block.items; ++i) {
      const Position place = place_of(i * threads + thread_index());
      const bool wanted = thread_index() < count - i * threads;
      loaded[i] = wanted ? value(place) : T{};
      at[i] = wanted || Shape.from_x ? position(place) : 0;
    }
    STRIDON_UNROLL
    for (int i = 0; i < Shape.block.items; ++i) {
      if (i % 4 == 0 && i * threads >= count) break;
      own[i] = row.entry_of(loaded[i], at[i]);
    }
  }

  /// Calls `body(first, holds)` for each of this block's tiles. The thread's item i lies at `first`
  /// plus i times the block's size, if `holds(i)`. For a whole tile, that is known when compiling.
  template <class Body>
  void for_each_tile(const Segments& args, int slice, const Body& body) const {
    constexpr int capacity = Shape.block.capacity();
    STRIDON_NO_UNROLL
    for (i64 start = i64{slice} * capacity; start < size; start += args.slices.value * capacity) {
      const Position first = static_cast<Position>(start) + thread_index();
      if (size - start >= capacity) {
        body(first, [](int /*item*/) { return true; });
      } else {
        body(first, [left = static_cast<int>(size - first)](int item) {
          return item * Shape.block.threads < left;
        });
      }
    }
  }

  i64 row_start;
  Row<T, Shape.format> row;
  i64 begin;
  Position size;
  T* values = nullptr;
  Position* positions = nullptr;
};

}  // namespace stridon::kernel
