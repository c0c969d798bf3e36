// A team of threads shares one large window, as in global pooling, and merges what they found in a
// fixed tree. In a channels-last tensor, a team's threads lie `neighbours` apart, and those between
// take the next channels.

#pragma once

#include "kernel/lanes.h"
#include "ops/pool/windows_kernel.h"

namespace stridon::kernel {

struct PoolTeam {
  PoolKind kind;
  i32 channels;
  i32 channels_last;
  i32 neighbours;
  i32 row_lanes;
  i32 column_lanes;
  i32 width;  ///< Taps in a load.
  i32 batch;  ///< Loads in flight.

  constexpr int span() const { return neighbours * row_lanes * column_lanes; }
};

/// The value of the thread whose index differs in the bit `distance`.
template <class Value>
Value partners(const Value& own, int distance) {
  struct alignas(max<int>(alignof(Value), 4)) Words {
    Value value;
  };
  if (distance < wave_size) return shuffle_xor(Words{own}, distance).value;
  shared<Value>()[thread_index()] = own;
  sync_block();
  const Value other = shared<Value>()[thread_index() ^ distance];
  sync_block();
  return other;
}

template <class T, PoolTeam Team, class Index>
void pool_teams(const PoolArgs& args, const T* x, T* y, PoolIndex<Team.kind>* indices) {
  using Result = Pooled<Team.kind.reduction, T, Team.channels, Index>;
  const i64 thread = i64{block_index()} * block_size() + thread_index();
  const i64 item = thread / Team.span() * Team.neighbours + thread % Team.neighbours;
  const int member = thread_index() % Team.span() / Team.neighbours;
  Index at[5];
  args.order.locate<Team.channels_last != 0>(static_cast<Index>(min(item, args.order.count - 1)),
                                             at);
  at[1] *= Team.channels;
  const Window<Index> window = window_of<Team.kind>(args, at);
  const Taps<Index>& across = window.axes[2];
  const Index step =
      Team.width > 1 ? 1 : static_cast<Index>(args.x.strides[4] * args.axes[2].dilation);
  constexpr int round = Team.column_lanes * Team.width;

  Result result[1] = {Result::none()};
  for (Index d = window.axes[0].first; d < window.axes[0].end; ++d) {
    STRIDON_NO_UNROLL
    for (Index h = window.axes[1].first + member / Team.column_lanes; h < window.axes[1].end;
         h += Team.row_lanes) {
      const Index corner[5] = {at[0], at[1], window.input(args, 0, d), window.input(args, 1, h),
                               across.start};
      const T* const row = x + args.x.offset(corner);
      STRIDON_NO_UNROLL
      for (Index first = across.first + member % Team.column_lanes * Team.width; first < across.end;
           first += Team.batch * round) {
        STRIDON_UNROLL
        for (int i = 0; i < Team.batch; ++i) {
          const Index w = first + i * round;
          const auto taps = bit_cast<Vector<Vector<T, Team.channels>, Team.width>>(
              load_or<Team.channels * Team.width>(w < across.end, row + w * step,
                                                  Result::neutral()));
          STRIDON_UNROLL
          for (int j = 0; j < Team.width; ++j)
            result[0].absorb(Result::of(taps[j]), tag_of(args, d, h, w + j));
        }
      }
    }
  }
  STRIDON_UNROLL
  for (int distance = Team.span() / 2; distance >= Team.neighbours; distance /= 2) {
    result[0].merge(partners(result[0], distance));
  }
  constexpr RowShape one{1, Team.channels, 1, 0, 0};
  if (member == 0 && item < args.order.count)
    store_pooled<Team.kind, one, one>(args, result, at, y, indices);
}

}  // namespace stridon::kernel
