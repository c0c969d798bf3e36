// A block takes consecutive gradients, a thread for each, and stores them in a cleared dx. Repeats
// of an index race, so each thread then reads its element back and, if it finds other bits than its
// own, stores a NaN. That ends the same whoever won. Between the two phases comes a barrier if
// blocks hold whole rows, and otherwise the end of a launch.

#pragma once

#include "kernel/indexing.h"

namespace stridon::kernel {

enum ScatterPhases : i32 { store_gradients = 1, mark_conflicts = 2, store_and_mark = 3 };

/// A NaN in every float type of this size.
template <class Bits>
inline constexpr Bits conflict_bits = ~u64{0} >> (65 - 8 * sizeof(Bits));

struct GradientScatter {
  Walk<3> walk;  ///< Over grad, indices and the starts of dx's rows.
  i64 count;
  i64 block_items;
  i64 n;
  i64 dx_step;
  i64 phases;
};

template <int Bytes, class Position, class Index>
void scatter_gradients(const GradientScatter& args, const Unsigned<Bytes>* grad,
                       const Position* indices, Unsigned<Bytes>* dx) {
  using Bits = Unsigned<Bytes>;
  const i64 first = block_index() * args.block_items;
  const i64 last = min(first + args.block_items, args.count);
  const auto for_each_gradient = [&](const auto& body) {
    for (i64 item = first + thread_index(); item < last; item += block_size()) {
      Index at[3];
      args.walk.offsets(static_cast<Index>(item), at);
      const i64 index = load(indices + at[1]);
      const Bits value = load(grad + at[0]);
      if (inside(index, args.n)) body(dx[at[2] + index * args.dx_step], value);
    }
  };
  if ((args.phases & store_gradients) != 0) {
    for_each_gradient([](Bits& target, Bits value) { target = value; });
  }
  if ((args.phases & mark_conflicts) == 0) return;
  sync_block();
  for_each_gradient([](Bits& target, Bits value) {
    if (target != value) target = conflict_bits<Bits>;
  });
}

}  // namespace stridon::kernel
