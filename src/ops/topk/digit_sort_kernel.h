// A stable sort by 8-bit digits, least first, for keys of one or two. Each block owns a slice of a
// row. A pass counts each slice's digits, sums the counts along the row, and moves the elements.

#pragma once

#include "ops/topk/segments_kernel.h"

namespace stridon::kernel {

/// As many as a block has threads.
inline constexpr int sort_digits = 256;

struct DigitSort {
  Segments rows;     ///< A segment is a whole row.
  i64 slice_length;  ///< A whole number of tiles.
  i32 shift;
};

template <class T, SegmentShape Shape>
struct DigitSlice {
  using Position = typename Segment<T, Shape>::Position;

  DigitSlice(const DigitSort& args, const RowPointers& pointers, void* stored_values,
             void* stored_positions, const i64* bounds)
      : row_number(args.rows.slices.quotient(block_index())),
        number(block_index() - row_number * args.rows.slices.value),
        segment(args.rows, row_number, pointers, stored_values, stored_positions, bounds),
        begin(static_cast<Position>(number * args.slice_length)),
        end(static_cast<Position>(min<i64>(begin + args.slice_length, segment.size))),
        shift(args.shift),
        own_count((i64{row_number} * sort_digits + thread_index()) * args.rows.slices.value +
                  number) {}

  u32 digit_of(T value) const { return (segment.row.order_of(value) >> shift) % sort_digits; }

  int row_number;
  i64 number;
  Segment<T, Shape> segment;
  Position begin;
  Position end;
  int shift;
  i64 own_count;  ///< Where this slice's count of the digit `thread_index()` is kept.
};

template <class T, SegmentShape Shape>
// NOLINTNEXTLINE(readability-non-const-parameter): it is written, through a dependent index.
void sort_count_digits(const DigitSort& args, STRIDON_SEGMENT_PARAMETERS, u64* counts) {
  constexpr int items = 16;
  const DigitSlice<T, Shape> slice(args, STRIDON_SEGMENT_POINTERS);
  u32* const found = shared<u32>();
  found[thread_index()] = 0;
  sync_block();
  STRIDON_NO_UNROLL
  for (auto first = slice.begin + thread_index(); first < slice.end; first += items * sort_digits) {
    T loaded[items];
    STRIDON_UNROLL
    for (int i = 0; i < items; ++i)
      loaded[i] =
          first + i * sort_digits < slice.end ? slice.segment.value(first + i * sort_digits) : T{};
    STRIDON_UNROLL
    for (int i = 0; i < items; ++i)
      atomic_add(
          &found[first + i * sort_digits < slice.end ? slice.digit_of(loaded[i]) : sort_digits],
          1U);
  }
  sync_block();
  counts[slice.own_count] = found[thread_index()];
}

/// A wave turns one digit's counts in a row into sums over the earlier slices, and a total.
inline void sort_sum_digits(const DigitSort& args, u64* counts, u64* totals) {
  const i64 list = (i64{block_index()} * block_size() + thread_index()) / wave_size;
  const i64 slices = args.rows.slices.value;
  constexpr int batch = 8;
  u64 total = 0;
  u64* const own_counts = counts + list * slices + lane_index();
  for (i64 first = 0; first < slices; first += i64{batch} * wave_size) {
    const i64 left = slices - first - lane_index();
    u64 own[batch];
    STRIDON_UNROLL
    for (int i = 0; i < batch; ++i)
      own[i] = i * wave_size < left ? own_counts[first + i * wave_size] : 0;
    STRIDON_UNROLL
    for (int i = 0; i < batch; ++i) {
      const u64 running = total + wave_running_sum(own[i]);
      if (i * wave_size < left) own_counts[first + i * wave_size] = running - own[i];
      total = shuffle(running, wave_size - 1);
    }
  }
  if (lane_index() == 0) totals[list] = total;
}

constexpr int digit_moving_bytes(SegmentShape shape, int element_bytes) {
  return sort_digits * (32 + shape.format.position_bytes) + 384 +
         shape.block.capacity() * (element_bytes + shape.format.position_bytes);
}

/// How many earlier elements of the wave have this digit, by the wave's own `counts`.
inline u32 rank_in_wave(u32 digit, u32* counts) {
  auto peers = ~LaneMask{0};
  STRIDON_UNROLL
  for (u32 bit = 1; bit < sort_digits; bit *= 2)
    peers &= ballot((digit & bit) != 0) ^ ((digit & bit) != 0 ? 0 : ~LaneMask{0});
  const u32 earlier = counts[digit];
  const u32 below = count_ones(peers & ((LaneMask{1} << lane_index()) - 1));
  sync_wave();
  if (below == 0) counts[digit] = earlier + count_ones(peers);
  sync_wave();
  return earlier + below;
}

/// With no target, it is the last pass and writes the outputs.
template <class T, SegmentShape Shape>
void sort_move_digits(const DigitSort& args, STRIDON_SEGMENT_PARAMETERS, const u64* counts,
                      const u64* totals, T* target_values,
                      typename Row<T, Shape.format>::Position* target_positions) {
  using Position = typename Row<T, Shape.format>::Position;
  constexpr int items = Shape.block.items;
  constexpr int waves = sort_digits / wave_size;
  struct Memory {
    WaveSlots<u64> long_sums;
    WaveSlots<u32> sums;
    u32 counts[waves][sort_digits];
    Position shifts[sort_digits];  // From a place in the tile to a place in the row.
    Position positions[Shape.block.capacity()];
    T values[Shape.block.capacity()];
  };
  static_assert(sizeof(Memory) <= digit_moving_bytes(Shape, sizeof(T)));
  Memory& memory = *shared<Memory>();
  const DigitSlice<T, Shape> slice(args, STRIDON_SEGMENT_POINTERS);
  const int digit = thread_index();
  auto cursor = static_cast<Position>(
      load(counts + slice.own_count) +
      block_sum_below(load(totals + i64{slice.row_number} * sort_digits + digit),
                      memory.long_sums));
  u32* const wave_counts = memory.counts[wave_index()];

  STRIDON_NO_UNROLL
  for (Position start = slice.begin; start < slice.end; start += Shape.block.capacity()) {
    const Position first = start + wave_index() * wave_size * items + lane_index();
    T own[items];
    u32 routes[items];  // A rank above a digit. Past the slice's end, it is the last digit.
    STRIDON_UNROLL
    for (int i = 0; i < items; ++i)
      own[i] = first + i * wave_size < slice.end ? slice.segment.value(first + i * wave_size) : T{};
    STRIDON_UNROLL
    for (int i = lane_index(); i < sort_digits; i += wave_size) wave_counts[i] = 0;
    sync_wave();
    STRIDON_UNROLL
    for (int i = 0; i < items; ++i) {
      routes[i] = first + i * wave_size < slice.end ? slice.digit_of(own[i]) : sort_digits - 1;
      routes[i] += rank_in_wave(routes[i], wave_counts) * sort_digits;
    }
    Position own_positions[items];
    STRIDON_UNROLL
    for (int i = 0; i < items; ++i)
      own_positions[i] =
          first + i * wave_size < slice.end ? slice.segment.position(first + i * wave_size) : 0;
    sync_block();

    u32 size = 0;
    STRIDON_UNROLL
    for (int wave = 0; wave < waves; ++wave) size += memory.counts[wave][digit];
    u32 place = block_sum_below(size, memory.sums);
    memory.shifts[digit] = cursor - static_cast<Position>(place);
    cursor += static_cast<Position>(size);
    STRIDON_UNROLL
    for (int wave = 0; wave < waves; ++wave) {
      const u32 count = memory.counts[wave][digit];
      memory.counts[wave][digit] = place;
      place += count;
    }
    sync_block();

    STRIDON_UNROLL
    for (int i = 0; i < items; ++i) {
      const u32 at = wave_counts[routes[i] % sort_digits] + routes[i] / sort_digits;
      memory.values[at] = own[i];
      memory.positions[at] = own_positions[i];
    }
    sync_block();

    const auto count = static_cast<int>(min<Position>(slice.end - start, Shape.block.capacity()));
    for (int at = thread_index(); at < count; at += sort_digits) {
      const T value = memory.values[at];
      const Position target = memory.shifts[slice.digit_of(value)] + at;
      if (target_values == nullptr) {
        slice.segment.row.emit(target, value, memory.positions[at]);
      } else {
        target_values[slice.segment.row_start + target] = value;
        target_positions[slice.segment.row_start + target] = memory.positions[at];
      }
    }
  }
}

}  // namespace stridon::kernel
