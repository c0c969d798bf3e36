// A thread for each result, or for a vector of channels, with every argument known only at run
// time. The forward pass scans a window. The backward pass gathers from the windows that hold its
// element, in a fixed order.

#pragma once

#include "ops/pool/windows_kernel.h"

namespace stridon::kernel {

struct PoolPoint {
  PoolKind kind;
  i32 channels;
  i32 channels_last;
};

template <class T, PoolPoint Point, class Index>
void pool_general(const PoolArgs& args, const T* x, T* y, PoolIndex<Point.kind>* indices) {
  constexpr RowShape one{1, Point.channels, 1, 0, 0};
  using Result = Pooled<Point.kind.reduction, T, Point.channels, Index>;
  for_each_item(static_cast<Index>(args.order.count), [&](Index item) {
    Index at[5];
    args.order.locate<Point.channels_last != 0>(item, at);
    at[1] *= Point.channels;
    const Window<Index> window = window_of<Point.kind>(args, at);

    Result result[1] = {Result::none()};
    for (Index d = window.axes[0].first; d < window.axes[0].end; ++d) {
      for (Index h = window.axes[1].first; h < window.axes[1].end; ++h) {
        for (Index w = window.axes[2].first; w < window.axes[2].end; ++w) {
          const Index tap[5] = {at[0], at[1], window.input(args, 0, d), window.input(args, 1, h),
                                window.input(args, 2, w)};
          result[0].absorb(Result::of(load<Point.channels>(x + args.x.offset(tap))),
                           Point.kind.reduction == Reduction::argmax ? tag_of(args, d, h, w) : 0);
        }
      }
    }
    store_pooled<Point.kind, one, one>(args, result, at, y, indices);
  });
}

template <class T, PoolPoint Point, class Index>
void pool_backward_general(const PoolArgs& args, const T* grad,
                           const PoolIndex<Point.kind>* indices, T* dx) {
  constexpr int channels = Point.channels;
  for_each_item(static_cast<Index>(args.order.count), [&](Index item) {
    Index at[5];
    args.order.locate<Point.channels_last != 0>(item, at);
    at[1] *= channels;
    float sums[channels] = {};
    for_each_holder<Point.kind>(args, 0, at[2], [&](Index od, Taps<Index> planes, Index d) {
      for_each_holder<Point.kind>(args, 1, at[3], [&](Index oh, Taps<Index> rows, Index h) {
        for_each_holder<Point.kind>(args, 2, at[4], [&](Index ow, Taps<Index> columns, Index w) {
          const Index output[5] = {at[0], at[1], od, oh, ow};
          const Window<Index> window{{planes, rows, columns}};
          const auto shares = load<channels>(grad + args.y.offset(output));
          if constexpr (Point.kind.reduction == Reduction::sum) {
            const float part = 1.0F / window.divisor();
            STRIDON_UNROLL
            for (int c = 0; c < channels; ++c)
              sums[c] = multiply_add(widen(shares[c]), part, sums[c]);
          } else {
            const auto winners = load<channels>(indices + args.indices.offset(output));
            const Index own =
                window.template index_origin<Point.kind>(args) + tag_of(args, d, h, w);
            STRIDON_UNROLL
            for (int c = 0; c < channels; ++c)
              sums[c] += winners[c] == own ? widen(shares[c]) : 0.0F;
          }
        });
      });
    });
    store(dx + args.x.offset(at), narrow<T>(sums));
  });
}

}  // namespace stridon::kernel
