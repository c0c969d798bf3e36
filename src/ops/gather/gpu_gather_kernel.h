// A thread for each vector of y, in its memory order. If the vector's elements share an index and
// lie together in x, they take one load; else each is looked up by itself.

#pragma once

#include "kernel/indexing.h"
#include "kernel/numbers.h"

namespace stridon::kernel {

/// The axis of x that indices choose along.
struct GatheredAxis {
  i64 extent;
  i64 stride;

  /// Null if the index is out of range.
  template <class T>
  const T* find(const T* x, i64 index) const {
    if (index < 0) index += extent;
    return inside(index, extent) ? x + index * stride : nullptr;
  }

  template <int Count, class T>
  Vector<T, Count> pick(const T* x, i64 index) const {
    const T* const from = find(x, index);
    return load_or<Count>(from != nullptr, from, T{});
  }
};

/// Strides are those of {x, indices, y}.
struct GatherArgs {
  Walk<3> walk;
  i64 count;
  i64 spacings[2];  ///< Within a vector.
  GatheredAxis axis;
};

template <class T, class Label, class Index, int Width, int Together>
void gather_vectors(const GatherArgs& args, const T* x, const Label* indices, T* y) {
  wait_for_earlier_launches();
  for_each_item(static_cast<Index>(args.count), [&](Index item) {
    Index at[3];
    args.walk.offsets(item, at);
    Vector<T, Width> values;
    if constexpr (Together != 0) {
      values = args.axis.pick<Width>(x + at[0], load(indices + at[1]));
    } else {
      STRIDON_UNROLL
      for (int i = 0; i < Width; ++i) {
        values[i] = args.axis.pick<1>(x + at[0] + i * args.spacings[0],
                                      load(indices + at[1] + i * args.spacings[1]))[0];
      }
    }
    store(y + at[2], values);
  });
}

}  // namespace stridon::kernel
