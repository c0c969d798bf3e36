// Convolution's tensors as sources for kernel/product.h. Each has contiguous channels, a whole
// number of vectors of them in a group.

#pragma once

#include "kernel/product.h"
#include "ops/conv/epilogue_kernel.h"

namespace stridon::kernel {

struct GemmShape {
  ProductShape product;
  i32 width;  ///< Of the vectors of input channels.
  i32 deep;   ///< Whether there is a third axis.
  i32 spread[3];
};

struct GemmArgs {
  ConvArgs conv;     ///< Its order is that of the positions of one channel of y.
  VolumeOrder taps;  ///< Of one output channel.
  Divisor channel_tiles;
  Divisor groups;
};

/// The point that `number` names. Past the last, at[0] is past the first axis.
template <GemmShape Shape, bool ChannelsLast, class Index>
void locate_point(const VolumeOrder& order, Index number, Index (&at)[5]) {
  at[1] = ChannelsLast ? order.extents[1].peel(number) : 0;
  at[4] = order.extents[4].peel(number);
  at[3] = order.extents[3].peel(number);
  at[2] = Shape.deep ? order.extents[2].peel(number) : 0;
  at[0] = number;
}

template <class Index>
struct Coordinates {
  Index at[5];
};

/// What the input's windows and the filter share: places along a line are (tap, input channel).
template <class T, GemmShape Shape, class Index>
struct TapSource {
  static constexpr int width = Shape.width;
  const GemmArgs& args;
  const T* data;
  Index group;

  Coordinates<Index> spot(Index number) const {
    Coordinates<Index> tap;
    locate_point<Shape, true>(args.taps, number, tap.at);
    return tap;
  }
};

/// A line for each output position.
template <class T, GemmShape Shape, class Index>
struct WindowSource : TapSource<T, Shape, Index> {
  Coordinates<Index> line(Index number) const {
    Coordinates<Index> corner;
    locate_point<Shape, false>(this->args.conv.order, number, corner.at);
    STRIDON_UNROLL
    for (int axis = Shape.deep ? 2 : 3; axis < 5; ++axis) {
      const WindowAxis& a = this->args.conv.axes[axis - 2];
      corner.at[axis] =
          corner.at[axis] * static_cast<Index>(a.stride) - static_cast<Index>(a.before);
    }
    return corner;
  }

  bool find(const Coordinates<Index>& corner, const Coordinates<Index>& tap, Index& offset) const {
    const ConvArgs& conv = this->args.conv;
    bool found = tap.at[0] == 0 && inside(corner.at[0], conv.x.shape[0]);
    offset = corner.at[0] * static_cast<Index>(conv.x.strides[0]) +
             this->group * static_cast<Index>(conv.w.shape[1]) + tap.at[1];
    static_for<3, Shape.deep ? 0 : 1>([&]<int axis>() {
      const WindowAxis& a = conv.axes[axis];
      const auto place = static_cast<Unsigned<sizeof(Index)>>(
          corner.at[2 + axis] + tap.at[2 + axis] * static_cast<Index>(a.dilation));
      const auto index = static_cast<Index>(place / Shape.spread[axis]);
      found = found && place % Shape.spread[axis] == 0 && inside(index, a.input);
      offset += index * static_cast<Index>(conv.x.strides[2 + axis]);
    });
    return found;
  }
};

/// A line for each of a group's output channels.
template <class T, GemmShape Shape, class Index>
struct FilterSource : TapSource<T, Shape, Index> {
  static Index line(Index number) { return number; }

  bool find(Index output, const Coordinates<Index>& tap, Index& offset) const {
    const ConvArgs& conv = this->args.conv;
    const auto outputs = static_cast<Index>(conv.group_outputs.value);
    const Index at[5] = {this->group * outputs + output, 0, tap.at[2], tap.at[3], tap.at[4]};
    offset = conv.w.offset(at) + tap.at[1];
    return tap.at[0] == 0 && output < outputs;
  }
};

}  // namespace stridon::kernel
