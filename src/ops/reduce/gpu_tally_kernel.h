// Each team of teams_kernel.h tallies one part of one item. Its members take the part's vectors in
// turn, a few at a time, and then merge their tallies in a fixed order.

#pragma once

#include "kernel/indexing.h"
#include "ops/reduce/tally_kernel.h"
#include "ops/reduce/teams_kernel.h"

namespace stridon::kernel {

struct TallyArgs {
  Walk<2> kept;     ///< From item to item, with strides {from, to}.
  Walk<2> reduced;  ///< From step to step.
  Teams teams;
  Divisor blocks;  ///< For each part.
  i64 items;
  i64 steps;
  i64 part_steps;
  i64 result_stride;  ///< Within an item.
  i64 part_stride;
  i64 to_tallies;
  TallyResults results;
};

struct TallyShape {
  Statistic statistic;
  i32 along_rows;
  i32 width;
  i32 reduced_rank;  ///< 1, or 0 for any.
  i32 from_tallies;
};

/// Three words make no Vector.
inline Tally<Statistic::moments, float> shuffle_xor(const Tally<Statistic::moments, float>& tally,
                                                    int mask) {
  return {shuffle_xor(tally.total, mask), shuffle_xor(tally.centre, mask),
          shuffle_xor(tally.count, mask)};
}

/// Tallies the vectors at steps `first`, `first + stride` and so on before `end`.
template <TallyShape Shape, class T, class Index, class Own, int Count>
void tally_elements(const TallyArgs& args, const T* x, i64 first, i64 end, int stride,
                    Own (&tallies)[Count]) {
  if (first >= end) return;
  constexpr int width = Shape.width;
  constexpr int batch = width * sizeof(T) >= 8 ? 4 : 8;
  const auto fetch = [&](i64 step) {
    Index at[2];
    args.reduced.offsets<Shape.reduced_rank>(static_cast<Index>(step), at);
    return load<width>(x + at[0]);
  };
  for (i64 step = first; step < end; step += batch * stride) {
    Packed<T, width> vectors[batch];
    STRIDON_UNROLL
    for (int v = 0; v < batch; ++v) {
      vectors[v] = repeat<width>(T{});
      if (step + v * stride < end) vectors[v] = fetch(step + v * stride);
    }
    if (step == first) {
      STRIDON_UNROLL
      for (int i = 0; i < Count; ++i) tallies[i].open(widen((*vectors[0])[i]));
    }
    STRIDON_UNROLL
    for (int v = 0; v < batch; ++v) {
      if (step + v * stride >= end) break;
      const Vector<T, width> values = *vectors[v];
      STRIDON_UNROLL
      for (int i = 0; i < width; ++i) tallies[i % Count].include(widen(values[i]));
    }
  }
  const i64 taken = ((end - first - 1) >> args.teams.size_bits) + 1;
  STRIDON_UNROLL
  for (Own& tally : tallies) tally.close(static_cast<float>(taken) * (Count == 1 ? width : 1));
}

template <class T, class Index, TallyShape Shape>
void tally_parts(const TallyArgs& args, const void* from, void* to) {
  using Own = Tally<Shape.statistic, Total<T>>;
  constexpr int count = Shape.along_rows ? 1 : Shape.width;
  const Member<Shape.along_rows != 0> member{args.teams};
  int part = block_index();
  const i64 item = (i64{args.blocks.peel(part)} << args.teams.count_bits) + member.team;
  const bool real = item < args.items;
  Index at[2];
  args.kept.offsets(static_cast<Index>(real ? item : 0), at);
  const i64 first = part * args.part_steps + member.rank;
  const i64 end = real ? min((part + 1) * args.part_steps, args.steps) : 0;
  wait_for_earlier_launches();

  Own tallies[count];
  if constexpr (Shape.from_tallies) {
    for (i64 step = first; step < end; step += args.teams.size()) {
      Index within[2];
      args.reduced.offsets(static_cast<Index>(step), within);
      tallies[0].merge(static_cast<const Own*>(from)[at[0] + within[0]]);
    }
  } else {
    tally_elements<Shape, T, Index>(args, static_cast<const T*>(from) + at[0], first, end,
                                    args.teams.size(), tallies);
  }
  const bool writes = real && member.rank == 0;
  member.merge(tallies, shared<Own>(), writes, [](Own& a, const Own& b) { a.merge(b); });
  if (!writes) return;
  STRIDON_UNROLL
  for (int i = 0; i < count; ++i) {
    const i64 offset = at[1] + i * args.result_stride;
    if (args.to_tallies) {
      static_cast<Own*>(to)[part * args.part_stride + offset] = tallies[i];
    } else {
      args.results.write<T>(tallies[i], to, offset);
    }
  }
}

}  // namespace stridon::kernel
