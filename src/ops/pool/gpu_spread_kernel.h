// A thread for each window divides its gradient by the number of taps.

#pragma once

#include "ops/pool/windows_kernel.h"

namespace stridon::kernel {

/// `args.x` describes the shares.
template <class T, PoolKind Kind, int ChannelsLast, class Index>
void pool_share(const PoolArgs& args, const T* grad, T* shares) {
  for_each_item(static_cast<Index>(args.order.count), [&](Index item) {
    Index at[5];
    args.order.locate<ChannelsLast != 0>(item, at);
    shares[args.x.offset(at)] =
        narrow<T>(widen(load(grad + args.y.offset(at))) / window_of<Kind>(args, at).divisor());
  });
}

}  // namespace stridon::kernel
