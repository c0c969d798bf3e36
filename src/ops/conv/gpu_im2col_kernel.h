// A thread writes 16 bytes of the matrix of windows, which has a row for each output position and
// group. A row holds the terms of one sum, with zeros for padding and to fill its last vector.

#pragma once

#include "kernel/indexing.h"
#include "kernel/numbers.h"

namespace stridon::kernel {

struct ColumnsShape {
  i32 channels_last;  ///< The order of a row's terms.
  i32 run;            ///< Terms that are one aligned vector of x, or all padding.
  i32 spread;
};

struct ColumnsArgs {
  WindowAxis axes[3];
  Volume x;
  VolumeOrder terms;
  Divisor row_vectors;
  VolumeOrder rows;  ///< Of this chunk, with groups as its channels.
  i64 origin[5];     ///< The chunk's first output.
};

template <class T, ColumnsShape Shape, class Index>
void conv_columns(const ColumnsArgs& args, const T* x, T* columns) {
  constexpr int width = 16 / sizeof(T);
  for_each_item(static_cast<Index>(args.rows.count * args.row_vectors.value), [&](Index item) {
    Index row = item;
    const Index first_term = args.row_vectors.peel(row) * width;
    Index output[5];
    args.rows.locate<true>(row, output);
    STRIDON_UNROLL
    for (int axis = 0; axis < 5; ++axis) output[axis] += static_cast<Index>(args.origin[axis]);

    Vector<Vector<T, Shape.run>, width / Shape.run> runs;
    STRIDON_UNROLL
    for (int i = 0; i < width / Shape.run; ++i) {
      Index at[5];
      args.terms.locate<Shape.channels_last != 0>(first_term + i * Shape.run, at);
      bool found = at[0] == 0;
      at[0] = output[0];
      at[1] += output[1] * static_cast<Index>(args.terms.extents[1].value);
      STRIDON_UNROLL
      for (int axis = 2; axis < 5; ++axis) {
        const WindowAxis& a = args.axes[axis - 2];
        at[axis] = output[axis] * static_cast<Index>(a.stride) - static_cast<Index>(a.before) +
                   at[axis] * static_cast<Index>(a.dilation);
        found = find_input<Shape.spread != 0>(a, at[axis]) && found;
      }
      runs[i] = load_or<Shape.run>(found, x + (found ? args.x.offset(at) : 0), T{});
    }
    store(columns + i64{item} * width, bit_cast<Vector<T, width>>(runs));
  });
}

}  // namespace stridon::kernel
