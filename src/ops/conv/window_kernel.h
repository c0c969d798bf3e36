// The plain sum over one position's window, with every argument known only at run time.

#pragma once

#include "ops/conv/epilogue_kernel.h"

namespace stridon::kernel {

/// For the output channels from at[1] on, which share a group and so each input that is loaded.
template <bool MaySpread, int Channels, class T, class Index>
void sum_window(const ConvArgs& args, const Index (&at)[5], const T* x, const T* w,
                float (&sums)[Channels]) {
  const auto inputs = static_cast<Index>(args.w.shape[1]);
  Index tap[5] = {at[1], 0, 0, 0, 0};
  Index from[5] = {at[0], args.group_outputs.quotient(at[1]) * inputs, 0, 0, 0};
  const auto for_each_tap = [&](int axis, const auto& body) {
    const WindowAxis& a = args.axes[axis - 2];
    const Index start = at[axis] * static_cast<Index>(a.stride) - static_cast<Index>(a.before);
    const Index step = MaySpread && a.dilation == 1 ? static_cast<Index>(a.spread) : 1;
    STRIDON_NO_UNROLL
    for (tap[axis] = (step - start % step) % step; tap[axis] < static_cast<Index>(a.window);
         tap[axis] += step) {
      if (Channels == 1 && is_nan(sums[0])) return;
      from[axis] = start + tap[axis] * static_cast<Index>(a.dilation);
      if (find_input<MaySpread>(a, from[axis])) body();
    }
  };
  const auto add_tap = [&] {
    Index x_at = args.x.offset(from);
    Index w_at = args.w.offset(tap);
    STRIDON_NO_UNROLL
    for (Index input = 0; input < inputs; ++input) {
      const float value = widen(load(x + x_at));
      STRIDON_UNROLL
      for (int c = 0; c < Channels; ++c) {
        const float weight = widen(load(w + (w_at + c * static_cast<Index>(args.w.strides[0]))));
        sums[c] = multiply_add(value, weight, sums[c]);
      }
      x_at += static_cast<Index>(args.x.strides[1]);
      w_at += static_cast<Index>(args.w.strides[1]);
    }
  };
  for_each_tap(2, [&] { for_each_tap(3, [&] { for_each_tap(4, add_tap); }); });
}

}  // namespace stridon::kernel
