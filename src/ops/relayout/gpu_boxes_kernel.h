// A block moves one box of the index space through shared memory. It reads the box as runs that are
// contiguous in the source, and writes it as runs that are contiguous in the destination. A thread
// keeps to one place in a run, and steps from run to run.
//
// Small units still move as aligned words, wherever a run starts. The staged copy of a source run
// has the run's own alignment, and a destination word is gathered from the staged units. Only the
// ends of runs move unit by unit.

#pragma once

#include "kernel/indexing.h"

namespace stridon::kernel {

inline constexpr int max_run_words = 255;

/// One tensor's view of a box.
struct BoxRuns {
  /// For each run: its offset in the tensor, its offset in the stage, and how many units of the
  /// unbroken row come before it.
  Walk<3> walk;
  Divisor words;  ///< The most whole words in a run.
  i64 origin;     ///< The first run's offset from the box's first element.
  i64 step;       ///< Between the units of a run.
  i32 count;
  i32 length;      ///< In units.
  i32 row_length;  ///< The last run of a row may be short.
  i32 abreast;     ///< How many runs the block takes at a time.
  i32 has_ends;    ///< Whether any run starts or stops inside a word.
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
};

template <class Index>
struct alignas(2 * sizeof(Index)) Run {
  Index first_word;  ///< In units.
  /// From the lowest bits: 16 of its place in the stage, 8 of words, and 4 each of the units before
  /// the first word and after the last.
  u32 rest;

  int staged() const { return static_cast<int>(rest & 0xffffU); }
  int words() const { return static_cast<int>((rest >> 16) & 0xffU); }
  int head() const { return static_cast<int>((rest >> 24) & 0xfU); }
  int tail() const { return static_cast<int>(rest >> 28); }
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

/// How many units `at` lies past the start of its word.
template <int Width, class Unit>
int phase_of(const Unit* at) {
  return static_cast<int>(reinterpret_cast<u64>(at) / sizeof(Unit) % Width);
}

template <int Width, class Index>
Run<Index> describe_run(const BoxRuns& side, int number, int phase, int staged_origin) {
  Index at[3];
  side.walk.offsets(number, at);
  const auto length = static_cast<u32>(min<Index>(side.length, side.row_length - at[2]));
  const u32 head = min(static_cast<u32>(-(at[0] + phase) & (Width - 1)), length);
  return {at[0] + static_cast<Index>(head), static_cast<u32>(at[1] + staged_origin) |
                                                ((length - head) / Width << 16) | (head << 24) |
                                                ((length - head) % Width << 28)};
}

/// Calls `body(run, unit)` for each unit that lies in no whole word of its run.
template <int Width, class Index, class Body>
void for_each_end_unit(const BoxRuns& side, const Run<Index>* runs, const Body& body) {
  if constexpr (Width > 1) {
    constexpr u32 slots = 2 * (Width - 1);
    STRIDON_NO_UNROLL
    for (u32 item = thread_index(); side.has_ends && item < side.count * slots;
         item += block_size()) {
      const Run<Index> run = runs[item / slots];
      const auto slot = static_cast<int>(item % slots);
      if (slot < run.head() + run.tail())
        body(run, slot < run.head() ? slot : slot + run.words() * Width);
    }
  }
}

template <int Width, class Unit, class Index>
void stage_runs(const BoxRuns& side, const Run<Index>* runs, const Unit* src, Unit* stage) {
  using Word = Raw<sizeof(Unit) * Width>;
  int first = thread_index();
  const int word = side.words.peel(first);
  if (first >= side.abreast) first = side.count;
  const Unit* const from = src + (Width > 1 ? word * Width : word * side.step);
  Unit* const to = stage + word * Width;
  if constexpr (sizeof(Word) >= 4) {
    STRIDON_UNROLL_BY(4)
    for (int number = first; number < side.count; number += side.abreast) {
      const Run<Index> run = runs[number];
      if (word < run.words())
        start_copy<sizeof(Word)>(to + (run.staged() + run.head()), from + run.first_word);
    }
  } else {
    constexpr int batch = 8;
    for (; first < side.count; first += batch * side.abreast) {
      Word words[batch];
      int places[batch];
      STRIDON_UNROLL
      for (int i = 0; i < batch; ++i) {
        const Run<Index> run = runs[min(first + i * side.abreast, side.count - 1)];
        const bool wanted = first + i * side.abreast < side.count && word < run.words();
        places[i] = wanted ? run.staged() : -1;
        words[i] = wanted ? load(from + run.first_word) : Word{};
      }
      STRIDON_UNROLL
      for (int i = 0; i < batch; ++i) {
        if (places[i] >= 0) to[places[i]] = words[i];
      }
    }
  }
  for_each_end_unit<Width>(side, runs, [&](const Run<Index>& run, int unit) {
    stage[run.staged() + unit] = load(src + (run.first_word - run.head() + unit));
  });
  finish_copies();
}

template <int Width, class Unit, class Index>
void write_runs(const BoxRuns& side, const Run<Index>* runs, const Unit* stage, const i16* gather,
                int gather_pitch, Unit* dst) {
  int first = thread_index();
  const int word = side.words.peel(first);
  if (first >= side.abreast) first = side.count;
  Unit* const to = dst + (Width > 1 ? word * Width : word * side.step);
  const auto write_all = [&](const auto& places_for) {
    STRIDON_UNROLL_BY(4)
    for (int number = first; number < side.count; number += side.abreast) {
      const Run<Index> run = runs[number];
      if (word >= run.words()) continue;
      const Vector<i16, Width> places = places_for(run);
      Vector<Unit, Width> units;
      STRIDON_UNROLL
      for (int i = 0; i < Width; ++i) units[i] = (stage + run.staged())[places[i]];
      store(to + run.first_word, units);
    }
  };
  if (Width > 1 && side.has_ends) {
    write_all([&](const Run<Index>& run) {
      return read<Width>(gather + run.head() * gather_pitch + word * Width);
    });
  } else {
    const Vector<i16, Width> places = read<Width>(gather + word * Width);
    write_all([&](const Run<Index>& /*run*/) { return places; });
  }
  for_each_end_unit<Width>(side, runs, [&](const Run<Index>& run, int unit) {
    dst[run.first_word - run.head() + unit] = stage[run.staged() + gather[unit]];
  });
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

  STRIDON_NO_UNROLL
  for (int run = thread_index(); run < args.src.count; run += block_size()) {
    src_runs[run] = describe_run<Shape.load_units, Index>(args.src, run, src_phase, src_phase);
  }
  // The last threads take these, so that few have both lists to make.
  STRIDON_NO_UNROLL
  for (int run = block_size() - 1 - thread_index(); run < args.dst.count; run += block_size()) {
    dst_runs[run] = describe_run<Shape.store_units, Index>(
        args.dst, run, phase_of<Shape.store_units>(dst), src_phase + args.staged_origin);
  }
  STRIDON_NO_UNROLL
  for (int unit = thread_index(); unit < args.dst.length; unit += block_size()) {
    int place[1];
    args.gather.offsets(unit, place);
    STRIDON_UNROLL
    for (int head = 0; head < Shape.store_units; ++head) {
      if (unit >= head)
        gather[head * memory.gather_pitch + unit - head] = static_cast<i16>(place[0]);
    }
  }
  sync_block();
  stage_runs<Shape.load_units>(args.src, src_runs, src, stage);
  sync_block();
  write_runs<Shape.store_units>(args.dst, dst_runs, stage, gather, memory.gather_pitch, dst);
}

}  // namespace stridon::kernel
