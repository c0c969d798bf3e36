// A block moves one box of the index space through shared memory. It reads the box as runs along
// the source, and writes it as runs along the destination. A thread keeps to one place in a run,
// and steps from run to run.
//
// Small units still move as aligned words, wherever a run starts. The staged copy of a source run
// has the run's own alignment, and a destination word is gathered from the staged units.
//
// A write to part of a 32-byte sector costs as much as two whole ones. So a destination run starts
// and stops at the next sector's edge, and the box holds a margin of the next box's units for that.

#pragma once

#include "kernel/indexing.h"

namespace stridon::kernel {

inline constexpr int max_run_groups = 63;
inline constexpr int run_batch = 4;

/// One tensor's view of a box: rows, which are cut into runs.
struct BoxRuns {
  /// For each run: its offset in the tensor, its offset in the stage, and how many units of its row
  /// come before it.
  Walk<3> runs;
  Walk<2> along;    ///< For each unit of a run: its offsets in the tensor and in the stage.
  Divisor words;    ///< The most whole words in a run.
  Divisor abreast;  ///< How many runs the block takes at a time.
  i32 count;
  i32 length;  ///< In units, as is the next.
  i32 row_length;
  i32 rounds;    ///< In each, a thread takes a word from each of `run_batch` runs.
  i32 has_ends;  ///< Whether rows may end inside a group, though the box's first one does not.

  constexpr int listed() const { return rounds * run_batch * static_cast<int>(abreast.value); }
};

struct BoxCopy {
  /// The axes that hold more than one box. The last box on each moves back to end with the tensor.
  struct Axis {
    Divisor boxes;
    i64 step;
    i64 last_start;
    i64 strides[2];
  } axes[max_axes];
  i32 rank;
  /// If the destination's rows end on the first of those: their units for each step along it.
  i32 cut_units;
  i32 cut_stride;  ///< In the stage.
  i32 has_margin;
  i32 staged_origin;  ///< Where the box's first element lies in the stage.
  i32 staged_bytes;
  i64 src_origin;  ///< From the box's first element to its lowest.
  /// A box whose lowest element lies within these may read whole words past the ends of its rows.
  i64 inner_corners[2];
  BoxRuns src;
  BoxRuns dst;
};

/// A word is what a thread moves at once. A group is the least that a run moves by words: one word
/// of the source, or one sector of the destination. Both are one unit if the rows have gaps.
struct BoxShape {
  i32 unit_bytes;
  i32 load_units;
  i32 store_units;
  i32 sector_units;
};

/// Its offsets are in bytes.
template <class Offset>
struct alignas(2 * sizeof(Offset)) Run {
  Offset first_group;
  /// From the lowest bits: 15 of its place in the stage, 1 that says whether it moves its head, 5
  /// each of the units before its first group and after its last, and 6 of groups.
  u32 rest;

  u32 staged() const { return rest & 0x7fffU; }
  bool moves_head() const { return (rest & 0x8000U) != 0; }
  u32 head() const { return (rest >> 16) & 0x1fU; }
  u32 tail() const { return (rest >> 21) & 0x1fU; }
  u32 groups() const { return rest >> 26; }
  bool has_group(u32 group) const { return rest >= (group + 1) << 26; }
};

/// Where the parts of shared memory begin, in bytes. The stage comes first.
struct BoxMemory {
  i32 runs;
  i32 gather;
  i32 gather_pitch;
  i32 end;

  constexpr BoxMemory(const BoxCopy& args, BoxShape shape, int offset_bytes)
      : runs(args.staged_bytes),
        gather(runs + (args.src.listed() + args.dst.listed()) * 2 * offset_bytes),
        gather_pitch(((args.dst.length + shape.sector_units) / shape.store_units + 2) * 8),
        end(gather + shape.store_units * gather_pitch) {}
};

/// The part of each row that a block moves, in units.
struct RowShare {
  u32 staged_start = 0;
  u32 own = 0;
  u32 staged = 0;  ///< With the margin.
  bool moves_head = true;
  bool overreads = false;
};

template <class Unit, int Width, int Group, class Offset>
struct RunList {
  static constexpr u32 unit_bytes = sizeof(Unit);
  using Batch = Vector<Run<Offset>, run_batch>;

  const BoxRuns& side;
  Run<Offset>* runs;

  /// Lists the runs so that each thread's batch lies together. Slots past the last are empty. A
  /// source run's place in the stage is its first group's.
  template <bool Source>
  void list(u32 first_slot, const u8* corner, const RowShare& share) const {
    const auto phase = static_cast<u32>(reinterpret_cast<u64>(corner) / unit_bytes);
    STRIDON_NO_UNROLL
    for (u32 slot = first_slot; slot < static_cast<u32>(side.listed()); slot += block_size()) {
      u32 number = slot / run_batch;
      const u32 place = side.abreast.peel(number);
      number =
          (number * run_batch + slot % run_batch) * static_cast<u32>(side.abreast.value) + place;
      Offset at[3];
      side.runs.offsets(number, at);
      const auto before = static_cast<u32>(at[2]);
      const u32 lead = (static_cast<u32>(at[0]) + phase) % Group;
      const u32 own = min<u32>(side.length, share.own - before);
      const bool overreads = Source && share.overreads;
      const u32 end =
          min(round_up<u32>(lead + own, Group) - lead, overreads ? ~0U : share.staged - before);
      const u32 head = overreads && before == 0 ? -lead : min(-lead % Group, end);
      const u32 staged =
          (static_cast<u32>(at[1]) + share.staged_start + (Source ? head : 0)) * unit_bytes;
      const u32 rest = staged | (before == 0 && share.moves_head ? 0x8000U : 0) |
                       (head % Group << 16) | ((end - head) % Group << 21) |
                       ((end - head) / Group << 26);
      const bool real = number < static_cast<u32>(side.count) && before < share.own;
      // Source offsets count from one group before the corner, so that none is negative.
      runs[slot] = {(at[0] + (Source ? head + Group : head)) * unit_bytes, real ? rest : 0};
    }
  }

  /// Calls `prepare(word, group)` with this thread's place in a run, and then what that returns
  /// with each batch of runs.
  template <class Prepare>
  void for_each_batch(const Prepare& prepare) const {
    u32 place = thread_index();
    const u32 word = side.words.peel(place);
    const auto abreast = static_cast<u32>(side.abreast.value);
    if (place >= abreast) return;
    const auto body = prepare(word, word / (Group / Width));
    const Batch* batch = reinterpret_cast<const Batch*>(runs) + place;
    STRIDON_NO_UNROLL
    for (int round = 0; round < side.rounds; ++round, batch += abreast)
      body(read<run_batch>(batch->items));
  }

  /// Calls `body(run, unit)` for each unit that a run moves outside its groups. It counts from the
  /// first group.
  template <class Body>
  void for_each_end_unit(bool heads, bool tails, const Body& body) const {
    if constexpr (Group > 1) {
      const u32 both = heads && tails ? 1 : 0;
      const u32 items = heads || tails ? side.listed() * Group << both : 0;
      STRIDON_NO_UNROLL
      for (u32 item = thread_index(); item < items; item += block_size()) {
        const Run<Offset> run = runs[item / Group >> both];
        const u32 slot = item % Group;
        const bool at_tail = !heads || (item / Group & both) != 0;
        if (slot >= (at_tail ? run.tail() : (run.moves_head() ? run.head() : 0))) continue;
        body(run, static_cast<int>(at_tail ? slot + run.groups() * Group : slot - run.head()));
      }
    }
  }
};

template <class Unit, int Width, class Offset>
void stage_words(const RunList<Unit, Width, Width, Offset>& list, const u8* src) {
  using Word = Raw<sizeof(Unit) * Width>;
  list.for_each_batch([&](u32 word, u32 /*group*/) {
    Offset at[2] = {word * Width, word * Width};
    if constexpr (Width == 1) list.side.along.offsets(word, at);
    return [word, from = pinned(src + at[0] * sizeof(Unit)),
            to = shared<u8>() + static_cast<u32>(at[1] * sizeof(Unit))](const auto& batch) {
      Word words[run_batch];
      STRIDON_UNROLL
      for (int i = 0; i < run_batch; ++i) {
        if constexpr (sizeof(Word) < 4) {
          words[i] = batch[i].has_group(word) ? load_bits<sizeof(Word)>(from + batch[i].first_group)
                                              : Word{};
        } else if (batch[i].has_group(word)) {
          start_copy<sizeof(Word)>(to + batch[i].staged(), from + batch[i].first_group);
        }
      }
      STRIDON_UNROLL
      for (int i = 0; sizeof(Word) < 4 && i < run_batch; ++i) {
        if (batch[i].has_group(word)) *reinterpret_cast<Word*>(to + batch[i].staged()) = words[i];
      }
    };
  });
}

template <class Unit, int Width, class Offset>
void stage_ends(const RunList<Unit, Width, Width, Offset>& list, const u8* src) {
  list.for_each_end_unit(true, true, [&](const Run<Offset>& run, int unit) {
    reinterpret_cast<Unit*>(shared<u8>() + run.staged())[unit] =
        load(reinterpret_cast<const Unit*>(src + run.first_group) + unit);
  });
}

/// Where in the stage the units of a destination run lie, in bytes from its first. Each alignment
/// of a word has its own copy, and a word of zeros comes before all.
template <class Unit, int Width>
struct GatherTable {
  using Place = Choose<Width == 4, i16, i32>;
  static constexpr u32 word_bytes = Width * sizeof(Place);

  u8* rows;
  u32 pitch;

  u32 offset_of(u32 unit) const { return unit % Width * pitch + (unit / Width + 1) * word_bytes; }
  Vector<Place, Width> word_at(u32 offset) const {
    return read<Width>(reinterpret_cast<const Place*>(rows + offset));
  }
  Place operator[](u32 unit) const {
    return reinterpret_cast<const Place*>(rows + word_bytes)[unit];
  }

  void fill(const Walk<2>& along, u32 length) const {
    if (thread_index() < Width) reinterpret_cast<Place*>(rows)[thread_index()] = 0;
    STRIDON_NO_UNROLL
    for (u32 unit = thread_index(); unit < length; unit += block_size()) {
      u32 at[2];
      along.offsets(unit, at);
      STRIDON_UNROLL
      for (int copy = 0; copy < Width; ++copy) {
        (reinterpret_cast<Place*>(rows + offset_of(copy)) - copy)[unit] =
            static_cast<Place>(at[1] * sizeof(Unit));
      }
    }
  }
};

template <class Unit, int Width, int Group, class Offset>
void write_runs(const RunList<Unit, Width, Group, Offset>& list,
                const GatherTable<Unit, Width>& table, const RowShare& share, u8* dst) {
  const bool uneven = list.side.has_ends || reinterpret_cast<u64>(dst) % sector_bytes != 0 ||
                      share.own % Group != 0;
  const auto staged_unit = [](u32 place) {
    return *reinterpret_cast<const Unit*>(shared<u8>() + place);
  };
  list.for_each_batch([&](u32 word, u32 group) {
    Offset at[2] = {word * Width, 0};
    if constexpr (Group == 1) list.side.along.offsets(word, at);
    return [&, word, group, to = pinned(dst + at[0] * sizeof(Unit))](const auto& batch) {
      // A thread with no word in a run gathers from the run's start, so that nothing branches.
      Vector<Unit, Width> units[run_batch];
      STRIDON_UNROLL
      for (int i = 0; i < run_batch; ++i) {
        const u32 offset = table.offset_of(batch[i].head()) + word * table.word_bytes;
        const auto places = table.word_at(batch[i].has_group(group) ? offset : 0);
        STRIDON_UNROLL
        for (int j = 0; j < Width; ++j) units[i][j] = staged_unit(batch[i].staged() + places[j]);
      }
      STRIDON_UNROLL
      for (int i = 0; i < run_batch; ++i) {
        if (batch[i].has_group(group))
          store(reinterpret_cast<Unit*>(to + batch[i].first_group), units[i]);
      }
    };
  });
  list.for_each_end_unit(share.moves_head && uneven, share.staged < share.own + Group - 1 && uneven,
                         [&](const Run<Offset>& run, int unit) {
                           reinterpret_cast<Unit*>(dst + run.first_group)[unit] =
                               staged_unit(run.staged() + table[run.head() + unit]);
                         });
}

/// `Offset` is u32 if a box spans less than 4 GiB of each tensor, else u64.
template <BoxShape Shape, class Offset>
void relayout_boxes(const BoxCopy& args, const u8* src, u8* dst) {
  using Unit = Raw<Shape.unit_bytes>;
  const BoxMemory memory(args, Shape, sizeof(Offset));
  const RunList<Unit, Shape.load_units, Shape.load_units, Offset> source{
      args.src, reinterpret_cast<Run<Offset>*>(shared<u8>() + memory.runs)};
  const RunList<Unit, Shape.store_units, Shape.sector_units, Offset> destination{
      args.dst, source.runs + args.src.listed()};
  const GatherTable<Unit, Shape.store_units> table{shared<u8>() + memory.gather,
                                                   static_cast<u32>(memory.gather_pitch)};

  int box = block_index();
  i64 corner[2] = {args.src_origin, 0};
  const auto row_length = static_cast<u32>(args.dst.row_length);
  RowShare share{static_cast<u32>(args.staged_origin), row_length, row_length};
  STRIDON_NO_UNROLL
  for (int i = 0; i < args.rank; ++i) {
    const BoxCopy::Axis& axis = args.axes[i];
    const i64 own_start = axis.boxes.peel(box) * axis.step;
    const i64 start = min(own_start, axis.last_start);
    corner[0] += start * axis.strides[0];
    corner[1] += (i == 0 && args.cut_units != 0 ? own_start : start) * axis.strides[1];
    if (i > 0 || args.cut_units == 0) continue;
    const auto skipped = static_cast<u32>(own_start - start);
    share.staged_start += skipped * args.cut_stride;
    share.staged -= skipped * args.cut_units;
    share.own = min(static_cast<u32>(axis.step) * args.cut_units, share.staged);
    share.moves_head = own_start == 0 || !args.has_margin;
  }
  src += corner[0] * Shape.unit_bytes;
  dst += corner[1] * Shape.unit_bytes;
  const auto phase =
      static_cast<u32>(reinterpret_cast<u64>(src) / Shape.unit_bytes % Shape.load_units);
  share.staged_start += phase;

  const auto src_length = static_cast<u32>(args.src.row_length);
  const bool overreads = corner[0] > args.inner_corners[0] && corner[0] < args.inner_corners[1];
  source.template list<true>(thread_index(), src, {phase, src_length, src_length, true, overreads});
  src -= Shape.load_units * Shape.unit_bytes;
  sync_block();
  stage_words(source, src);
  // These are made while the copies are in flight, and by different threads as far as can be.
  destination.template list<false>(block_size() - 1 - thread_index(), dst, share);
  table.fill(args.dst.along, args.dst.length + Shape.sector_units);
  if (args.src.has_ends && !overreads) stage_ends(source, src);
  finish_copies();
  sync_block();
  write_runs(destination, table, share, dst);
}

}  // namespace stridon::kernel
