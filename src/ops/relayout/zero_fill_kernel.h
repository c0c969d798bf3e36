// A thread for each aligned 16 bytes that a run of neighbouring elements touches. One that lies
// wholly in the run takes one store, and those at a run's ends are cleared unit by unit.

#pragma once

#include "kernel/indexing.h"

namespace stridon::kernel {

inline constexpr int cleared_bytes = 16;

/// Lengths and strides are in units.
struct RunsToClear {
  Walk<1> runs;
  Divisor pieces;  ///< In a run.
  i64 length;
  i64 count;  ///< Of pieces.
};

template <int UnitBytes, class Index>
void clear_runs(const RunsToClear& args, Raw<UnitBytes>* dst) {
  constexpr int width = cleared_bytes / UnitBytes;
  for_each_item(static_cast<Index>(args.count), [&](Index item) {
    const i64 piece = args.pieces.peel(item);
    Index start[1];
    args.runs.offsets(item, start);
    Raw<UnitBytes>* const run = dst + start[0];
    const i64 skew = static_cast<i64>(reinterpret_cast<u64>(run) % cleared_bytes / UnitBytes);
    const i64 first = piece * width - skew;
    if (first >= 0 && first + width <= args.length) {
      store(run + first, Vector<Raw<UnitBytes>, width>{});
      return;
    }
    STRIDON_NO_UNROLL
    for (i64 i = max<i64>(first, 0); i < min(first + width, args.length); ++i) run[i] = {};
  });
}

}  // namespace stridon::kernel
