// Convolution's tensors as sources for kernel/product.h. They may have any strides. A vector never
// leaves its group of channels, or its row of positions.

#pragma once

#include "kernel/product.h"
#include "ops/conv/epilogue_kernel.h"

namespace stridon::kernel {

struct GemmShape {
  ProductShape product;
  i32 x_width;      ///< Of its vectors.
  i32 other_width;  ///< Of the filter's, or the gradient's.
  i32 deep;         ///< Whether there is a third axis.
  i32 spread[3];
  i32 pointwise;  ///< One tap, and each output reads the input at its own position.
  i32 by_rows;    ///< Rows are numbered as if filled out, so that no tile or slice spans two.
  i32 by_taps;    ///< No slice spans two taps.
};

struct GemmArgs {
  ConvArgs conv;     ///< Its order is that of the positions of one channel of y.
  VolumeOrder taps;  ///< Of one output channel.
  Divisor channel_tiles;
  Divisor groups;
};

template <class Index>
struct Point {
  Index at[5];
  bool exists;
  /// Channels past at[1]. Kept apart, they leave the rest of an offset the same for a whole slice.
  int further;
};

template <GemmShape Shape, class Index>
void locate_spatial(const VolumeOrder& order, Index number, Index (&at)[5]) {
  at[4] = order.extents[4].peel(number);
  at[3] = order.extents[3].peel(number);
  at[2] = Shape.deep ? order.extents[2].peel(number) : 0;
  at[0] = number;
}

// Where `step` cannot carry, only `first` is divided, which all of a block's threads share.

template <GemmShape Shape, class Index>
Point<Index> locate_position(const ConvArgs& conv, Index first, int step) {
  Point<Index> position{};
  locate_spatial<Shape>(conv.order, Shape.by_rows ? first : first + step, position.at);
  if constexpr (Shape.by_rows) position.at[4] += step;
  position.exists = inside(position.at[0], conv.y.shape[0]) &&
                    (!Shape.by_rows || inside(position.at[4], conv.y.shape[4]));
  return position;
}

/// The terms of a sum are numbered by tap, then by input channel.
template <GemmShape Shape, class Index>
Point<Index> locate_tap(const VolumeOrder& taps, Index first, int step) {
  if constexpr (Shape.pointwise) return {{0, first}, inside(first + step, taps.count), step};
  Point<Index> tap{};
  Index number = Shape.by_taps ? first : first + step;
  tap.at[1] = taps.extents[1].peel(number);
  tap.further = Shape.by_taps ? step : 0;
  locate_spatial<Shape>(taps, number, tap.at);
  tap.exists = Shape.by_taps || tap.at[0] == 0;
  return tap;
}

/// An item for each output position.
template <class T, GemmShape Shape, class Index>
struct WindowSource {
  static constexpr int width = Shape.x_width;
  const GemmArgs& args;
  const T* data;
  Index group;

  /// The corner of its window.
  Point<Index> item(Index first, int step) const {
    Point<Index> corner = locate_position<Shape>(args.conv, first, step);
    STRIDON_UNROLL
    for (int axis = Shape.deep ? 2 : 3; axis < 5 && !Shape.pointwise; ++axis) {
      const WindowAxis& a = args.conv.axes[axis - 2];
      corner.at[axis] =
          corner.at[axis] * static_cast<Index>(a.stride) - static_cast<Index>(a.before);
    }
    return corner;
  }

  Point<Index> term(Index first, int step) const {
    return locate_tap<Shape>(args.taps, first, step);
  }

  bool find(const Point<Index>& corner, const Point<Index>& tap, Index& offset) const {
    const ConvArgs& conv = args.conv;
    bool found = corner.exists && tap.exists;
    offset = corner.at[0] * static_cast<Index>(conv.x.strides[0]);
    static_for<3, Shape.deep ? 0 : 1>([&]<int axis>() {
      const WindowAxis& a = conv.axes[axis];
      const auto place = static_cast<Unsigned<sizeof(Index)>>(
          corner.at[2 + axis] + tap.at[2 + axis] * static_cast<Index>(a.dilation));
      // Indexing a template argument's array at run time would read it from global memory.
      constexpr u32 spread = Shape.spread[axis];
      const auto index = static_cast<Index>(place / spread);
      if constexpr (!Shape.pointwise) found &= place % spread == 0 && inside(index, a.input);
      offset += index * static_cast<Index>(conv.x.strides[2 + axis]);
    });
    offset += (group * static_cast<Index>(conv.w.shape[1]) + tap.at[1]) *
              static_cast<Index>(conv.x.strides[1]);
    offset += tap.further * static_cast<Index>(conv.x.strides[1]);
    return found;
  }
};

/// An item for each of a group's output channels.
template <class T, GemmShape Shape, class Index>
struct FilterSource {
  static constexpr int width = Shape.other_width;
  const GemmArgs& args;
  const T* data;
  Index group;

  static Index item(Index first, int step) { return first + step; }
  Point<Index> term(Index first, int step) const {
    return locate_tap<Shape>(args.taps, first, step);
  }

  bool find(Index output, Point<Index> tap, Index& offset) const {
    const auto outputs = static_cast<Index>(args.conv.group_outputs.value);
    tap.at[0] = group * outputs + output;
    offset = args.conv.w.offset(tap.at) + tap.further * static_cast<Index>(args.conv.w.strides[1]);
    return tap.exists && output < outputs;
  }
};

}  // namespace stridon::kernel
