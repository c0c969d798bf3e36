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
inline constexpr int run_batch = 4;

/// One tensor's view of a box.
struct BoxRuns {
  /// For each run: its offset in the tensor, its offset in the stage, and how many units of the
  /// unbroken row come before it.
  Walk<3> walk;
  Divisor words;    ///< The most whole words in a run.
  Divisor abreast;  ///< How many runs the block takes at a time.
  i64 origin;       ///< The first run's offset from the box's first element.
  i64 step;         ///< Between the units of a run.
  i32 count;
  i32 length;      ///< In units.
  i32 row_length;  ///< The last run of a row may be short.
  i32 rounds;      ///< In each, a thread takes a word from each of `run_batch` runs.
  i32 has_ends;    ///< Whether any run starts or stops inside a word.

  constexpr int listed() const { return rounds * run_batch * static_cast<int>(abreast.value); }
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
  i32 staged_bytes;
  BoxRuns src;
  BoxRuns dst;
  Walk<1> gather;  ///< Offsets in the stage along a destination run.
};

struct BoxShape {
  i32 unit_bytes;
  i32 load_units;  ///< In a word, or 1 if the run is not contiguous.
  i32 store_units;
};

/// Its offsets are in bytes.
template <class Offset>
struct alignas(2 * sizeof(Offset)) Run {
  Offset first_word;
  /// From the lowest bits: 16 of its place in the stage, 4 each of the units before its first word
  /// and after its last, and 8 of words. The place is the first word's for a source run.
  u32 rest;

  u32 staged() const { return rest & 0xffffU; }
  u32 head() const { return (rest >> 16) & 0xfU; }
  u32 tail() const { return (rest >> 20) & 0xfU; }
  u32 words() const { return rest >> 24; }
  bool has_word(u32 word) const { return rest >= (word + 1) << 24; }
};

/// Where the parts of shared memory begin, in bytes. The stage comes first.
struct BoxMemory {
  i32 runs;
  i32 gather;
  /// Each alignment of a destination run has its own copy of the table, after a word of zeros.
  i32 gather_pitch;
  i32 end;

  constexpr BoxMemory(const BoxCopy& args, BoxShape shape, int offset_bytes)
      : runs(args.staged_bytes),
        gather(runs + (args.src.listed() + args.dst.listed()) * 2 * offset_bytes),
        gather_pitch(args.dst.length / shape.store_units * 8 + 16),
        end(gather + (shape.store_units > 1 ? shape.store_units * gather_pitch : 0)) {}
};

/// One side of a block's copy. `Width` units of type `Unit` make a word.
template <class Unit, int Width, class Offset>
struct RunList {
  static constexpr u32 unit_bytes = sizeof(Unit);
  using Batch = Vector<Run<Offset>, run_batch>;

  const BoxRuns& side;
  Run<Offset>* runs;

  /// Lists the runs so that each thread's batch lies together. Slots past the last have no words.
  template <bool Source>
  void list(u32 first_slot, const u8* corner, u32 staged_origin) const {
    const auto phase = static_cast<u32>(reinterpret_cast<u64>(corner) / unit_bytes);
    STRIDON_NO_UNROLL
    for (u32 slot = first_slot; slot < static_cast<u32>(side.listed()); slot += block_size()) {
      u32 number = slot / run_batch;
      const u32 place = side.abreast.peel(number);
      number =
          (number * run_batch + slot % run_batch) * static_cast<u32>(side.abreast.value) + place;
      Offset at[3];
      side.walk.offsets(number, at);
      const u32 length = min<u32>(side.length, side.row_length - static_cast<u32>(at[2]));
      const u32 head = min(-(static_cast<u32>(at[0]) + phase) % Width, length);
      const u32 staged =
          (static_cast<u32>(at[1]) + staged_origin + (Source ? head : 0)) * unit_bytes;
      const u32 rest =
          staged | (head << 16) | ((length - head) % Width << 20) | ((length - head) / Width << 24);
      runs[slot] = {(at[0] + head) * unit_bytes, number < static_cast<u32>(side.count) ? rest : 0};
    }
  }

  /// Calls `prepare(word, offset)` with this thread's place in a run, and then what it returns with
  /// each batch of runs.
  template <class Prepare>
  void for_each_batch(const Prepare& prepare) const {
    u32 place = thread_index();
    const u32 word = side.words.peel(place);
    const auto abreast = static_cast<u32>(side.abreast.value);
    if (place >= abreast) return;
    const auto body = prepare(word, Width > 1 ? word * Width * unit_bytes
                                              : word * static_cast<Offset>(side.step) * unit_bytes);
    const Batch* batch = reinterpret_cast<const Batch*>(runs) + place;
    STRIDON_NO_UNROLL
    for (int round = 0; round < side.rounds; ++round, batch += abreast)
      body(read<run_batch>(batch->items));
  }

  /// Calls `body(run, unit)` for each unit that lies in no whole word of its run.
  template <class Body>
  void for_each_end_unit(const Body& body) const {
    if constexpr (Width > 1) {
      constexpr u32 slots = 2 * (Width - 1);
      STRIDON_NO_UNROLL
      for (u32 item = thread_index(); side.has_ends && item < side.listed() * slots;
           item += block_size()) {
        const Run<Offset> run = runs[item / slots];
        const u32 slot = item % slots;
        if (slot < run.head() + run.tail())
          body(run, slot < run.head() ? slot : slot + run.words() * Width);
      }
    }
  }
};

template <class Unit, int Width, class Offset>
void stage_runs(const RunList<Unit, Width, Offset>& list, const u8* src) {
  using Word = Raw<sizeof(Unit) * Width>;
  list.for_each_batch([&](u32 word, Offset offset) {
    return [word, from = pinned(src + offset),
            to = shared<u8>() + word * sizeof(Word)](const auto& batch) {
      Word words[run_batch];
      STRIDON_UNROLL
      for (int i = 0; i < run_batch; ++i) {
        if constexpr (sizeof(Word) < 4) {
          words[i] = batch[i].has_word(word) ? load_bits<sizeof(Word)>(from + batch[i].first_word)
                                             : Word{};
        } else if (batch[i].has_word(word)) {
          start_copy<sizeof(Word)>(to + batch[i].staged(), from + batch[i].first_word);
        }
      }
      STRIDON_UNROLL
      for (int i = 0; sizeof(Word) < 4 && i < run_batch; ++i) {
        if (batch[i].has_word(word)) *reinterpret_cast<Word*>(to + batch[i].staged()) = words[i];
      }
    };
  });
}

template <class Unit, int Width, class Offset>
void stage_ends(const RunList<Unit, Width, Offset>& list, const u8* src) {
  list.for_each_end_unit([&](const Run<Offset>& run, u32 unit) {
    const int from_word = static_cast<int>(unit) - static_cast<int>(run.head());
    reinterpret_cast<Unit*>(shared<u8>() + run.staged())[from_word] =
        load(reinterpret_cast<const Unit*>(src + run.first_word) + from_word);
  });
}

/// Where in the stage the units of a destination run lie, in bytes from its first.
template <class Unit, int Width>
struct GatherTable {
  using Place = Choose<Width == 4, i16, i32>;

  const Walk<1>& walk;
  u8* rows;
  u32 pitch;

  int place_of(u32 unit) const {
    int place[1];
    walk.offsets(unit, place);
    return place[0] * static_cast<int>(sizeof(Unit));
  }

  Place* row(u32 head) const { return reinterpret_cast<Place*>(rows + head * pitch) + Width; }

  void fill(u32 length) const {
    if constexpr (Width > 1) {
      if (thread_index() < Width) row(0)[thread_index() - Width] = 0;
      STRIDON_NO_UNROLL
      for (u32 unit = thread_index(); unit < length; unit += block_size()) {
        const auto place = static_cast<Place>(place_of(unit));
        STRIDON_UNROLL
        for (int head = 0; head < Width; ++head) (row(head) - head)[unit] = place;
      }
    }
  }
};

template <class Unit, int Width, class Offset>
void write_runs(const RunList<Unit, Width, Offset>& list, const GatherTable<Unit, Width>& table,
                u8* dst) {
  const auto staged_unit = [](u32 place) {
    return *reinterpret_cast<const Unit*>(shared<u8>() + place);
  };
  list.for_each_batch([&](u32 word, Offset offset) {
    return [&, word, to = pinned(dst + offset),
            own_place = Width > 1 ? 0 : table.place_of(word)](const auto& batch) {
      // A thread with no word in a run gathers from the run's start, so that nothing branches.
      Vector<Unit, Width> units[run_batch];
      STRIDON_UNROLL
      for (int i = 0; i < run_batch; ++i) {
        if constexpr (Width == 1) {
          units[i][0] = staged_unit(batch[i].has_word(word) ? batch[i].staged() + own_place : 0);
        } else {
          const u32 entry =
              batch[i].has_word(word) ? batch[i].head() * table.pitch + (word + 1) * 8 : 0;
          const auto places =
              read<Width>(reinterpret_cast<decltype(table.row(0))>(table.rows + entry));
          STRIDON_UNROLL
          for (int j = 0; j < Width; ++j) units[i][j] = staged_unit(batch[i].staged() + places[j]);
        }
      }
      STRIDON_UNROLL
      for (int i = 0; i < run_batch; ++i) {
        if (batch[i].has_word(word))
          store(reinterpret_cast<Unit*>(to + batch[i].first_word), units[i]);
      }
    };
  });
  list.for_each_end_unit([&](const Run<Offset>& run, u32 unit) {
    (reinterpret_cast<Unit*>(dst + run.first_word) - run.head())[unit] =
        staged_unit(run.staged() + table.row(0)[unit]);
  });
}

/// `Offset` is u32 if a box spans less than 4 GiB of each tensor, else u64.
template <BoxShape Shape, class Offset>
void relayout_boxes(const BoxCopy& args, const u8* src, u8* dst) {
  using Unit = Raw<Shape.unit_bytes>;
  const BoxMemory memory(args, Shape, sizeof(Offset));
  const RunList<Unit, Shape.load_units, Offset> source{
      args.src, reinterpret_cast<Run<Offset>*>(shared<u8>() + memory.runs)};
  const RunList<Unit, Shape.store_units, Offset> destination{args.dst,
                                                             source.runs + args.src.listed()};
  const GatherTable<Unit, Shape.store_units> table{args.gather, shared<u8>() + memory.gather,
                                                   static_cast<u32>(memory.gather_pitch)};

  int box = block_index();
  i64 corner[2] = {args.src.origin, 0};
  STRIDON_NO_UNROLL
  for (int i = 0; i < args.rank; ++i) {
    const BoxCopy::Axis& axis = args.axes[i];
    const i64 start = min(axis.boxes.peel(box) * axis.box_extent, axis.last_start);
    corner[0] += start * axis.strides[0];
    corner[1] += start * axis.strides[1];
  }
  src += corner[0] * Shape.unit_bytes;
  dst += corner[1] * Shape.unit_bytes;
  const auto phase =
      static_cast<u32>(reinterpret_cast<u64>(src) / Shape.unit_bytes % Shape.load_units);

  source.template list<true>(thread_index(), src, phase);
  sync_block();
  stage_runs(source, src);
  // These are made while the copies are in flight, and by different threads as far as can be.
  destination.template list<false>(block_size() - 1 - thread_index(), dst,
                                   phase + args.staged_origin);
  table.fill(args.dst.length);
  stage_ends(source, src);
  finish_copies();
  sync_block();
  write_runs(destination, table, dst);
}

}  // namespace stridon::kernel
