// A team of threads shares one large window, as in global pooling, and merges what they found in a
// fixed tree. In a channels-last tensor, a team's threads lie `neighbours` apart, and those between
// take the next channels.
//
// If there are too few windows to fill the device, several teams each take a part of one, and a
// second launch merges the parts.

#pragma once

#include "kernel/lanes.h"
#include "ops/pool/windows_kernel.h"

namespace stridon::kernel {

struct TeamArgs {
  PoolArgs pool;
  Divisor part_blocks;
  i64 part_taps;  ///< On the axis that is split.
  i32 split_axis;
  i32 parts;
};

struct PoolTeam {
  PoolKind kind;
  i32 channels;
  i32 channels_last;
  i32 neighbours;
  i32 row_lanes;
  i32 column_lanes;
  i32 width;  ///< Taps in a load.
  i32 batch;  ///< Loads in flight.
  i32 in_parts;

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
using TeamResult = Pooled<Team.kind.reduction, T, Team.channels, Index>;

template <PoolTeam Team, class Index>
void locate_window(const PoolArgs& args, i64 item, Index (&at)[5]) {
  args.order.locate<Team.channels_last != 0>(static_cast<Index>(min(item, args.order.count - 1)),
                                             at);
  at[1] *= Team.channels;
}

template <class T, PoolTeam Team, class Index>
void pool_teams(const TeamArgs& teams, const T* x, T* y, PoolIndex<Team.kind>* indices,
                TeamResult<T, Team, Index>* parts) {
  using Result = TeamResult<T, Team, Index>;
  const PoolArgs& args = teams.pool;
  int part = block_index();
  const i64 thread =
      i64{Team.in_parts ? teams.part_blocks.peel(part) : block_index()} * block_size() +
      thread_index();
  const i64 item = thread / Team.span() * Team.neighbours + thread % Team.neighbours;
  const int member = thread_index() % Team.span() / Team.neighbours;
  Index at[5];
  locate_window<Team>(args, item, at);
  Window<Index> window = window_of<Team.kind>(args, at);
  STRIDON_UNROLL
  for (int axis = 0; Team.in_parts && axis < 3; ++axis) {
    Taps<Index>& taps = window.axes[axis];
    if (axis != teams.split_axis) continue;
    taps.first += static_cast<Index>(part * teams.part_taps);
    taps.end = min(taps.end, taps.first + static_cast<Index>(teams.part_taps));
  }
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
  if (member != 0 || item >= args.order.count) return;
  if constexpr (Team.in_parts) {
    parts[item * teams.parts + part] = result[0];
  } else {
    constexpr RowShape one{1, Team.channels, 1, 0, 0};
    store_pooled<Team.kind, one, one>(args, result, at, y, indices);
  }
}

/// A wave for each window.
template <class T, PoolTeam Team, class Index>
void pool_merge_parts(const TeamArgs& teams, const TeamResult<T, Team, Index>* parts, T* y,
                      PoolIndex<Team.kind>* indices) {
  TeamResult<T, Team, Index> result[1] = {TeamResult<T, Team, Index>::none()};
  for (int part = lane_index(); part < teams.parts; part += wave_size)
    result[0].merge(parts[block_index() * teams.parts + part]);
  STRIDON_UNROLL
  for (int distance = wave_size / 2; distance > 0; distance /= 2)
    result[0].merge(partners(result[0], distance));
  Index at[5];
  locate_window<Team>(teams.pool, block_index(), at);
  constexpr RowShape one{1, Team.channels, 1, 0, 0};
  if (lane_index() == 0) store_pooled<Team.kind, one, one>(teams.pool, result, at, y, indices);
}

}  // namespace stridon::kernel
