// Between a few planes and one array that interleaves them, such as an image's colours. A thread
// moves one vector of each plane, which is as many neighbouring vectors of the array, and reorders
// the units in registers. A wave passes the array's vectors through shared memory before it stores
// them, so that each store is contiguous.

#pragma once

#include "kernel/indexing.h"
#include "kernel/lanes.h"

namespace stridon::kernel {

struct InterleavedCopy {
  Walk<2> walk;  ///< In vectors.
  i64 count;
  i64 plane_step;
};

struct Interleaving {
  i32 unit_bytes;
  i32 width;  ///< Units in a vector.
  i32 planes;
  i32 from_planes;
  i32 rank;  ///< Of the walk, or 0 for any.
};

template <Interleaving Shape, class Index>
void relayout_interleave(const InterleavedCopy& args, const Raw<Shape.unit_bytes>* src,
                         Raw<Shape.unit_bytes>* dst) {
  constexpr int width = Shape.width;
  constexpr int planes = Shape.planes;
  using Units = Vector<Raw<Shape.unit_bytes>, width>;
  // Threads past the end repeat the last one's work, as the wave's exchange needs them.
  const i64 item = min(i64{block_index()} * block_size() + thread_index(), args.count - 1);
  const auto plane_step = static_cast<Index>(args.plane_step);
  Index at[2];
  args.walk.offsets<Shape.rank>(static_cast<Index>(item), at);

  Units loaded[planes];
  STRIDON_UNROLL
  for (int i = 0; i < planes; ++i)
    loaded[i] = load<width>(src + (at[0] + i * (Shape.from_planes ? plane_step : 1)) * width);
  Units reordered[planes];
  STRIDON_UNROLL
  for (int i = 0; i < planes * width; ++i) {
    if constexpr (Shape.from_planes) {
      reordered[i / width][i % width] = loaded[i % planes][i / planes];
    } else {
      reordered[i % planes][i / planes] = loaded[i / width][i % width];
    }
  }

  if constexpr (Shape.from_planes) {
    constexpr int pitch = planes | 1;
    auto* const exchange =
        shared<Raw<Shape.unit_bytes>>() + wave_index() * wave_size * pitch * width;
    STRIDON_UNROLL
    for (int i = 0; i < planes; ++i)
      store(exchange + (lane_index() * pitch + i) * width, reordered[i]);
    sync_wave();
    STRIDON_UNROLL
    for (int i = 0; i < planes; ++i) {
      const int owner = (i * wave_size + lane_index()) / planes;
      const int part = (i * wave_size + lane_index()) % planes;
      store(dst + (shuffle(at[1], owner) + part) * width,
            read<width>(exchange + (owner * pitch + part) * width));
    }
  } else {
    STRIDON_UNROLL
    for (int i = 0; i < planes; ++i) store(dst + (at[1] + i * plane_step) * width, reordered[i]);
  }
}

}  // namespace stridon::kernel
