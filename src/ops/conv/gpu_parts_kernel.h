// A thread adds the parts of one output's sum, in their order, and finishes it.

#pragma once

#include "ops/conv/epilogue_kernel.h"

namespace stridon::kernel {

struct PartsArgs {
  ConvArgs conv;
  Volume part;  ///< Dense, with the next right after it.
  i32 parts;
};

template <class T, Epilogue Steps, int ChannelsLast, class Index>
void conv_sum_parts(const PartsArgs& args, const float* partials, const T* bias, const T* residual,
                    T* y) {
  wait_for_earlier_launches();
  const VolumeOrder& order = args.conv.order;
  for_each_item(static_cast<Index>(order.count), [&](Index item) {
    Index at[5];
    order.locate<ChannelsLast != 0>(item, at);
    const float* const own = partials + args.part.offset(at);
    float sum[1][1] = {};
    for (int first = 0; first < args.parts; first += 8) {
      STRIDON_UNROLL
      for (int part = first; part < first + 8; ++part) {
        sum[0][0] += load_or<1>(part < args.parts, own + part * order.count, 0.0F)[0];
      }
    }
    finish_row<Steps, RowShape{1, 1, 1, 0, 0}>(args.conv, sum, at, bias, residual, y);
  });
}

}  // namespace stridon::kernel
