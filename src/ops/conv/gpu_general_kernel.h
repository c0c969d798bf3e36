// A thread sums one position's window for a few output channels of one group, with every argument
// known only at run time. Each input that it loads serves all those channels.

#pragma once

#include "ops/conv/epilogue_kernel.h"

namespace stridon::kernel {

struct ConvPoint {
  Epilogue epilogue;
  i32 channels;
  i32 channels_last;
};

template <class T, ConvPoint Point, class Index>
void conv_general(const ConvArgs& args, const T* x, const T* w, const T* bias, const T* residual,
                  T* y) {
  for_each_item(static_cast<Index>(args.order.count), [&](Index item) {
    Index at[5];
    args.order.locate<Point.channels_last != 0>(item, at);
    at[1] *= Point.channels;
    const auto inputs = static_cast<Index>(args.w.shape[1]);
    Index tap[5] = {at[1], 0, 0, 0, 0};
    Index from[5] = {at[0], args.group_outputs.quotient(at[1]) * inputs, 0, 0, 0};
    const auto for_each_tap = [&](int axis, const auto& body) {
      const WindowAxis& a = args.axes[axis - 2];
      from[axis] = at[axis] * static_cast<Index>(a.stride) - static_cast<Index>(a.before);
      STRIDON_NO_UNROLL
      for (tap[axis] = 0; tap[axis] < static_cast<Index>(a.window); ++tap[axis]) {
        if (inside(from[axis], a.input)) body();
        from[axis] += static_cast<Index>(a.dilation);
      }
    };

    float sums[Point.channels][1][1] = {};
    const auto add_tap = [&] {
      Index x_at = args.x.offset(from);
      Index w_at = args.w.offset(tap);
      for (Index input = 0; input < inputs; ++input) {
        const float value = widen(load(x + x_at));
        STRIDON_UNROLL
        for (int c = 0; c < Point.channels; ++c) {
          const float weight = widen(load(w + (w_at + c * static_cast<Index>(args.w.strides[0]))));
          sums[c][0][0] = multiply_add(value, weight, sums[c][0][0]);
        }
        x_at += static_cast<Index>(args.x.strides[1]);
        w_at += static_cast<Index>(args.w.strides[1]);
      }
    };
    for_each_tap(2, [&] { for_each_tap(3, [&] { for_each_tap(4, add_tap); }); });

    STRIDON_UNROLL
    for (int c = 0; c < Point.channels; ++c, ++at[1]) {
      finish_row<Point.epilogue, RowShape{1, 1, 1, 0, 0}>(args, sums[c], at, bias, residual, y);
    }
  });
}

}  // namespace stridon::kernel
