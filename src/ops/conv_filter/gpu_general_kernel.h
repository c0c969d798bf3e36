// A block sums one tap's gradient plainly: its threads take the gradient's positions in turn.
//
// The faster kernels leave parts, which a block adds for a few taps at a time. They multiply by
// zeros that stand for padding, which turns an inf into NaN, so a NaN is summed again plainly.

#pragma once

#include "kernel/lanes.h"
#include "ops/conv/epilogue_kernel.h"

namespace stridon::kernel {

inline constexpr int filter_threads = 256;

struct FilterArgs {
  ConvArgs conv;  ///< Its order is that of the positions of one channel of the gradient.
  VolumeOrder taps;
  i32 parts;
  i32 team_bits;      ///< A block adds the parts of 2^team_bits taps.
  i32 channels_last;  ///< The order of the taps in a part.

  template <class Index>
  void locate(Index number, Index (&tap)[5]) const {
    if (channels_last != 0) {
      taps.locate<true>(number, tap);
    } else {
      taps.locate<false>(number, tap);
    }
  }
};

template <class T, class Index>
void sum_tap(const FilterArgs& args, Index number, const T* x, const T* grad, T* dw,
             WaveSlots<float>& slots) {
  const ConvArgs& conv = args.conv;
  Index tap[5];
  args.locate(number, tap);
  const Index channel =
      conv.group_outputs.quotient(tap[0]) * static_cast<Index>(conv.w.shape[1]) + tap[1];
  float sum = 0;
  for (i64 first = 0; first < conv.order.count && ballot(is_nan(sum)) == 0;
       first += 4 * filter_threads) {
    T values[4] = {};
    T gradients[4] = {};
    STRIDON_UNROLL
    for (int i = 0; i < 4; ++i) {
      const i64 position = first + i * filter_threads + thread_index();
      Index at[5];
      conv.order.locate<false>(static_cast<Index>(position), at);
      at[1] = tap[0];
      Index from[5] = {at[0], channel};
      bool counts = position < conv.order.count;
      STRIDON_UNROLL
      for (int axis = 2; axis < 5; ++axis) {
        const WindowAxis& a = conv.axes[axis - 2];
        from[axis] = at[axis] * static_cast<Index>(a.stride) - static_cast<Index>(a.before) +
                     tap[axis] * static_cast<Index>(a.dilation);
        counts = counts && inside(from[axis], a.input);
      }
      if (!counts) continue;
      values[i] = load(x + conv.x.offset(from));
      gradients[i] = load(grad + conv.y.offset(at));
    }
    STRIDON_UNROLL
    for (int i = 0; i < 4; ++i) sum = multiply_add(widen(values[i]), widen(gradients[i]), sum);
  }
  sum = block_sum(sum, slots);
  if (thread_index() == 0) dw[conv.w.offset(tap)] = narrow<T>(sum);
  sync_block();
}

template <class T, class Index>
void conv_filter_general(const FilterArgs& args, const T* x, const T* grad, T* dw) {
  for (i64 tap = block_index(); tap < args.taps.count; tap += block_count()) {
    sum_tap(args, static_cast<Index>(tap), x, grad, dw, *shared<WaveSlots<float>>());
  }
}

template <int Width>
struct TotalScratch {
  Vector<float, Width> sums[filter_threads];
  u32 failed[filter_threads];
  WaveSlots<u32> counts;
  WaveSlots<float> slots;
};

/// A thread takes `Width` taps that are neighbours in a part.
template <class T, int Width, class Index>
void conv_filter_total(const FilterArgs& args, const T* x, const T* grad, T* dw,
                       const float* partials) {
  wait_for_earlier_launches();
  auto& scratch = *shared<TotalScratch<Width>>();
  const int team_size = 1 << args.team_bits;
  const int teams = filter_threads >> args.team_bits;
  const Index first = (static_cast<Index>(block_index()) << args.team_bits) * Width;
  const Index own = first + (thread_index() & (team_size - 1)) * Width;
  Vector<float, Width> sums{};
  const auto add = [&](const Vector<float, Width>& more) {
    STRIDON_UNROLL
    for (int i = 0; i < Width; ++i) sums[i] += more[i];
  };
  for (int part = thread_index() >> args.team_bits; part < args.parts; part += 8 * teams) {
    STRIDON_UNROLL
    for (int i = 0; i < 8; ++i) {
      const int next = part + i * teams;
      add(load_or<Width>(own < args.taps.count && next < args.parts,
                         partials + next * args.taps.count + own, 0.0F));
    }
  }
  scratch.sums[thread_index()] = sums;
  sync_block();

  u32 failed = 0;
  if (thread_index() < team_size && own < args.taps.count) {
    for (int team = 1; team < teams; ++team) add(scratch.sums[team * team_size + thread_index()]);
    STRIDON_UNROLL
    for (int i = 0; i < Width; ++i) {
      Index tap[5];
      args.locate(own + i, tap);
      if (is_nan(sums[i])) {
        failed |= 1U << i;
      } else {
        dw[args.conv.w.offset(tap)] = narrow<T>(sums[i]);
      }
    }
  }
  scratch.failed[thread_index()] = failed;
  if (block_sum(failed, scratch.counts) == 0) return;
  for (int i = 0; i < team_size * Width; ++i) {
    if ((scratch.failed[i / Width] >> (i % Width) & 1U) != 0)
      sum_tap(args, first + i, x, grad, dw, scratch.slots);
  }
}

inline constexpr int repaired_taps = 8 * filter_threads;

/// Sums again each NaN of a dense and aligned dw.
template <class T, class Index>
void conv_filter_repair(const FilterArgs& args, const T* x, const T* grad, T* dw) {
  wait_for_earlier_launches();
  auto& scratch = *shared<TotalScratch<1>>();
  const i64 first = i64{block_index()} * repaired_taps;
  const i64 end = min(first + repaired_taps, args.taps.count);
  const i64 own = first + 8 * thread_index();
  bool failed = false;
  if (own + 8 <= end) {
    const auto sums = read<8>(dw + own);
    STRIDON_UNROLL
    for (int i = 0; i < 8; ++i) failed |= is_nan(widen(sums[i]));
  } else {
    STRIDON_NO_UNROLL
    for (i64 tap = own; tap < end; ++tap) failed |= is_nan(widen(dw[tap]));
  }
  if (block_sum(failed ? 1U : 0U, scratch.counts) == 0) return;
  for (i64 tap = first; tap < end; ++tap) {
    if (is_nan(widen(dw[tap]))) sum_tap(args, static_cast<Index>(tap), x, grad, dw, scratch.slots);
  }
}

}  // namespace stridon::kernel
