// A thread sums one position's window for a few output channels of one group, with every argument
// known only at run time. Each input that it loads serves all those channels.

#pragma once

#include "ops/conv/window_kernel.h"

namespace stridon::kernel {

struct ConvPoint {
  Epilogue epilogue;
  i32 channels;
  i32 channels_last;
  i32 may_spread;
};

template <class T, ConvPoint Point, class Index>
void conv_general(const ConvArgs& args, const T* x, const T* w, const T* bias, const T* residual,
                  T* y) {
  for_each_item(static_cast<Index>(args.order.count), [&](Index item) {
    Index at[5];
    args.order.locate<Point.channels_last != 0>(item, at);
    at[1] *= Point.channels;
    float sums[Point.channels] = {};
    sum_window<Point.may_spread != 0>(args, at, x, w, sums);

    STRIDON_UNROLL
    for (int c = 0; c < Point.channels; ++c, ++at[1]) {
      float sum[1][1] = {{sums[c]}};
      finish_row<Point.epilogue, RowShape{1, 1, 1, 0, 0}>(args, sum, at, bias, residual, y);
    }
  });
}

}  // namespace stridon::kernel
