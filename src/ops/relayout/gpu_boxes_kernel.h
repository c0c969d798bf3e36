// A block moves one box of the index space through shared memory. It reads the box as runs that are
// contiguous in the source, and writes it as runs that are contiguous in the destination.
//
// Units smaller than a word still move as aligned words, wherever a run starts. The staged copy of
// a source run has the run's own alignment, and a destination word is gathered from the staged
// units. Only the ends of runs move unit by unit.

#pragma once

#include "kernel/indexing.h"

namespace stridon::kernel {

/// One tensor's view of a box.
struct BoxRuns {
  /// For each run: its offset in the tensor, its offset in the stage, and how many units of the
  /// unbroken row come before it.
  Walk<3> walk;
  i32 count;
  i32 length;      ///< In units.
  i32 row_length;  ///< The last run of a row may be short.
  Divisor words;   ///< The most whole words in a run.
  i64 origin;      ///< The first run's offset from the box's first element.
  i64 step;        ///< Between the units of a run.
};

struct BoxCopy {
  /// For each axis, innermost first. The last box on an axis moves back to end with the tensor.
  struct Axis {
    Divisor boxes;
    i64 box_extent;
    i64 last_start;
    i64 strides[2];
  } axes[max_axes];
  i32 rank;
  i32 staged_origin;  ///< Where the box's first element lies in the stage.
  i32 staged_units;
  BoxRuns src;
  BoxRuns dst;
  Walk<1> gather;  ///< Offsets in the stage along a destination run.
};

struct BoxShape {
  i32 unit_bytes;
  i32 load_units;  ///< In a word, or 1 if the run is not contiguous.
  i32 store_units;
  i32 threads;
};

template <class Index>
struct alignas(8) Run {
  Index start;  ///< From an aligned word.
  u16 staged;
  u16 length;
};

/// Where the parts of shared memory begin, in bytes. The stage comes first.
struct BoxMemory {
  i32 runs;
  i32 gather;
  i32 gather_pitch;  ///< Each alignment of a destination run has its own copy of the table.
  i32 end;

  constexpr BoxMemory(const BoxCopy& args, BoxShape shape, int index_bytes)
      : runs(round_up(args.staged_units * shape.unit_bytes, 16)),
        gather(runs + (args.src.count + args.dst.count) * 2 * index_bytes),
        gather_pitch(round_up(args.dst.length, 4) + 4),
        end(gather + shape.store_units * gather_pitch * 2) {}
};

/// Calls `body(run, unit)` for each unit of a run that lies in no whole word of it.
template <int Width, class Index, class Body>
void for_each_loose_unit(const Run<Index>* runs, int count, const Body& body) {
  if constexpr (Width > 1) {
    constexpr int slots = 2 * (Width - 1);
    for (int item = thread_index(); item < count * slots; item += block_size()) {
      const Run<Index> run = runs[item / slots];
      const int head = min<int>(-run.start & (Width - 1), run.length);
      const int slot = item % slots;
      const int unit = slot < head ? slot : slot + (run.length - head) / Width * Width;
      if (unit < run.length) body(run, unit);
    }
  }
}

template <int Width, class Unit, class Index>
void stage_runs(const BoxRuns& side, const Run<Index>* runs, const Unit* src, Unit* stage) {
  constexpr int batch = sizeof(Unit) <= 4 ? 8 : 4;
  const Index step = Width > 1 ? 1 : static_cast<Index>(side.step);
  const int items = side.count * static_cast<int>(side.words.value);
  for (int first = thread_index(); first < items; first += batch * block_size()) {
    using Word = Raw<sizeof(Unit) * Width>;
    Word words[batch];
    int places[batch];
    STRIDON_UNROLL
    for (int i = 0; i < batch; ++i) {
      int item = min(first + i * block_size(), items - 1);
      const int word = side.words.peel(item);
      const Run<Index> run = runs[item];
      const int unit = word * Width + static_cast<int>(-run.start & (Width - 1));
      const bool whole =
          first + i * block_size() < items && (Width == 1 || unit + Width <= run.length);
      places[i] = whole ? run.staged + unit : -1;
      words[i] = whole ? load_bits<sizeof(Word)>(src + (run.start + unit * step)) : Word{};
    }
    STRIDON_UNROLL
    for (int i = 0; i < batch; ++i) {
      if (places[i] >= 0) *reinterpret_cast<Word*>(stage + places[i]) = words[i];
    }
  }
  for_each_loose_unit<Width>(runs, side.count, [&](const Run<Index>& run, int unit) {
    stage[run.staged + unit] = load(src + (run.start + unit));
  });
}

template <int Width, class Unit, class Index>
void write_runs(const BoxRuns& side, const Run<Index>* runs, const Unit* stage, const i16* gather,
                int gather_pitch, Unit* dst) {
  constexpr int batch = 4;
  const Index step = Width > 1 ? 1 : static_cast<Index>(side.step);
  const int items = side.count * static_cast<int>(side.words.value);
  for (int first = thread_index(); first < items; first += batch * block_size()) {
    STRIDON_UNROLL
    for (int i = 0; i < batch; ++i) {
      int item = min(first + i * block_size(), items - 1);
      const int word = side.words.peel(item);
      const Run<Index> run = runs[item];
      const int head = static_cast<int>(-run.start & (Width - 1));
      const int unit = word * Width + head;
      if (first + i * block_size() >= items || unit + Width > run.length) continue;
      const Vector<i16, Width> places = read<Width>(gather + head * gather_pitch + word * Width);
      Vector<Unit, Width> units;
      STRIDON_UNROLL
      for (int j = 0; j < Width; ++j) units[j] = stage[run.staged + places[j]];
      store(dst + (run.start + unit * step), units);
    }
  }
  for_each_loose_unit<Width>(runs, side.count, [&](const Run<Index>& run, int unit) {
    dst[run.start + unit] = stage[run.staged + gather[unit]];
  });
}

/// How many units `at` lies past the start of its word.
template <int Width, class Unit>
int phase_of(const Unit* at) {
  return static_cast<int>(reinterpret_cast<u64>(at) / sizeof(Unit) % Width);
}

template <class Index>
void list_runs(const BoxRuns& side, int phase, int staged_origin, Run<Index>* runs) {
  for (int run = thread_index(); run < side.count; run += block_size()) {
    Index at[3];
    side.walk.offsets(run, at);
    runs[run] = {at[0] + phase, static_cast<u16>(at[1] + staged_origin),
                 static_cast<u16>(min<Index>(side.length, side.row_length - at[2]))};
  }
}

template <BoxShape Shape, class Index>
void relayout_boxes(const BoxCopy& args, const Raw<Shape.unit_bytes>* src,
                    Raw<Shape.unit_bytes>* dst) {
  using Unit = Raw<Shape.unit_bytes>;
  const BoxMemory memory(args, Shape, sizeof(Index));
  Unit* const stage = shared<Unit>();
  auto* const src_runs = reinterpret_cast<Run<Index>*>(shared<u8>() + memory.runs);
  Run<Index>* const dst_runs = src_runs + args.src.count;
  i16* const gather = reinterpret_cast<i16*>(shared<u8>() + memory.gather);

  int box = block_index();
  Index corner[2] = {static_cast<Index>(args.src.origin), 0};
  STRIDON_NO_UNROLL
  for (int i = 0; i < args.rank; ++i) {
    const BoxCopy::Axis& axis = args.axes[i];
    const Index start = min(axis.boxes.peel(box) * static_cast<Index>(axis.box_extent),
                            static_cast<Index>(axis.last_start));
    corner[0] += start * static_cast<Index>(axis.strides[0]);
    corner[1] += start * static_cast<Index>(axis.strides[1]);
  }
  src += corner[0];
  dst += corner[1];
  const int src_phase = phase_of<Shape.load_units>(src);
  const int dst_phase = phase_of<Shape.store_units>(dst);

  list_runs(args.src, src_phase, src_phase, src_runs);
  list_runs(args.dst, dst_phase, src_phase + args.staged_origin, dst_runs);
  for (int unit = thread_index(); unit < args.dst.length; unit += Shape.threads) {
    int place[1];
    args.gather.offsets(unit, place);
    STRIDON_UNROLL
    for (int head = 0; head < Shape.store_units; ++head) {
      if (unit >= head)
        gather[head * memory.gather_pitch + unit - head] = static_cast<i16>(place[0]);
    }
  }
  sync_block();
  stage_runs<Shape.load_units>(args.src, src_runs, src - src_phase, stage);
  sync_block();
  write_runs<Shape.store_units>(args.dst, dst_runs, stage, gather, memory.gather_pitch,
                                dst - dst_phase);
}

}  // namespace stridon::kernel
