// A thread for each vector of y, in its memory order. If the innermost axis is not resized, the
// vector's elements share their neighbours and weights, and each neighbour is one load. Else each
// element finds its own along that axis. The caches serve the repeated reads.

#pragma once

#include "kernel/indexing.h"
#include "kernel/spacing.h"
#include "ops/resize/sampling_kernel.h"

namespace stridon::kernel {

struct ResizeArgs {
  Walk<2 + resized_axes> walk;  ///< x, y, and the output's index along each resized axis.
  i64 count;
  i64 x_spacing;
  SampledAxis axes[resized_axes];
};

struct ResizeShape {
  i32 axes;
  i32 rank;  ///< Of the walk, or 0 for any.
  i32 width;
  i32 samples_rows;  ///< Whether vectors run along the last of the axes.
  Spacing x;
};

/// Interpolates along the axes from `Axis` on.
template <int Axis, int Axes, Spacing Kind, int Count, class T, class Index>
void interpolate(const T* x, Index spacing, const Neighbours<Index>* around, float (&to)[Count]) {
  if constexpr (Axis == Axes) {
    const Vector<T, Count> values = load_spaced<Kind, Count>(x, spacing);
    STRIDON_UNROLL
    for (int i = 0; i < Count; ++i) to[i] = widen(values[i]);
  } else {
    float high[Count];
    interpolate<Axis + 1, Axes, Kind>(x + around[Axis].low, spacing, around, to);
    interpolate<Axis + 1, Axes, Kind>(x + around[Axis].high, spacing, around, high);
    STRIDON_UNROLL
    for (int i = 0; i < Count; ++i) to[i] = blend(to[i], high[i], around[Axis].weight);
  }
}

/// Floats are interpolated, and of other elements the nearest is taken.
template <int Axes, Spacing Kind, int Count, class T, class Index>
Vector<T, Count> sample(const T* x, Index spacing, const Neighbours<Index>* around) {
  if constexpr (is_float<T>) {
    float values[Count];
    interpolate<0, Axes, Kind>(x, spacing, around, values);
    return narrow<T>(values);
  } else {
    STRIDON_UNROLL
    for (int axis = 0; axis < Axes; ++axis) x += around[axis].low;
    return load_spaced<Kind, Count>(x, spacing);
  }
}

template <class T, class Index, ResizeShape Shape>
void resize_vectors(const ResizeArgs& args, const T* x, T* y) {
  wait_for_earlier_launches();
  for_each_item(static_cast<Index>(args.count), [&](Index item) {
    Index at[2 + resized_axes];
    args.walk.offsets<Shape.rank>(item, at);
    Neighbours<Index> around[resized_axes];
    STRIDON_UNROLL
    for (int axis = 0; axis < Shape.axes; ++axis)
      around[axis] = args.axes[axis].locate(at[2 + axis]);
    Vector<T, Shape.width> values;
    if constexpr (Shape.samples_rows != 0) {
      constexpr int last = Shape.axes - 1;
      STRIDON_UNROLL
      for (int i = 0; i < Shape.width; ++i) {
        around[last] = args.axes[last].locate(at[2 + last] + i);
        values[i] = sample<Shape.axes, Spacing::aligned, 1>(x + at[0], Index{0}, around)[0];
      }
    } else {
      values = sample<Shape.axes, Shape.x, Shape.width>(x + at[0],
                                                        static_cast<Index>(args.x_spacing), around);
    }
    store(y + at[1], values);
  });
}

}  // namespace stridon::kernel
