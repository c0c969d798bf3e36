// A transfer is a stack of sheets, each a run of pixels by a run of lanes. A sheet moves by whole
// vectors if the tensor is contiguous along the lanes, by transposed squares if it is along the
// pixels, and else through a vector that is gathered one element at a time.

#include "ops/cpu_staging.h"

#include <algorithm>

#include "core/layouts.h"
#include "ops/cpu_targets.h"
#include "ops/spatial.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu_staging.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

using Axis = Transfer::Axis;

enum class Toward : bool { tile, tensor };

HWY_INLINE void transpose([[maybe_unused]] Floats (&rows)[lanes]) {
#if HWY_TARGET != HWY_SCALAR
  STRIDON_IN_REGISTERS
  for (int round = 1; round < lanes; round *= 2) {
    Floats next[lanes];
    STRIDON_IN_REGISTERS
    for (int i = 0; i < lanes; i += 2) {
      next[i / 2] = hn::ConcatEven(floats, rows[i + 1], rows[i]);
      next[(i + lanes) / 2] = hn::ConcatOdd(floats, rows[i + 1], rows[i]);
    }
    STRIDON_IN_REGISTERS
    for (int i = 0; i < lanes; ++i) rows[i] = next[i];
  }
#endif
}

/// Moves a square of pixels by lanes. Unless it is `Whole`, `pixels` and `along` say how much of
/// it.
template <Toward Way, bool Whole, class T>
HWY_INLINE void move_square(T* tensor, float* tile, Axis pixels, Axis along) {
  Floats rows[lanes];
  STRIDON_IN_REGISTERS
  for (int i = 0; i < lanes; ++i) {
    if (!Whole && i >= (Way == Toward::tile ? along : pixels).count) {
      rows[i] = hn::Zero(floats);
    } else if constexpr (Way == Toward::tile) {
      rows[i] = load_words<Whole>(tensor + i * along.tensor_stride, pixels.count);
    } else {
      rows[i] = load_words(tile + i * pixels.tile_pitch);
    }
  }
  transpose(rows);
  STRIDON_IN_REGISTERS
  for (int i = 0; i < lanes; ++i) {
    if (!Whole && i >= (Way == Toward::tile ? pixels : along).count) continue;
    if constexpr (Way == Toward::tile) {
      store_words(rows[i], tile + i * pixels.tile_pitch);
    } else {
      store_words<Whole>(rows[i], tensor + i * along.tensor_stride, pixels.count);
    }
  }
}

/// Hardware follows few of the streams that a column of squares reads or writes.
template <class T>
HWY_INLINE void prefetch_ahead(const T* first, i64 stride) {
  STRIDON_IN_REGISTERS
  for (int i = 0; i < lanes; ++i) prefetch<CacheLevel::first>(first + i * stride, 4 * cache_line);
}

template <Toward Way, class T>
HWY_NOINLINE void move_vectors(T* tensor, float* tile, Axis pixels, Axis along, bool packed) {
  const i64 tail = along.count % lanes;
  for (i64 pixel = 0; pixel < pixels.count; ++pixel) {
    T* elements = tensor + pixel * pixels.tensor_stride;
    float* vector = tile + pixel * pixels.tile_pitch;
#pragma GCC unroll 4
    for (i64 left = along.count; left >= lanes; left -= lanes) {
      if constexpr (Way == Toward::tile) {
        store_words(load_words(elements), vector);
      } else {
        store_words(load_words(vector), elements);
      }
      elements += lanes;
      vector += along.tile_pitch;
    }
    if (tail == 0) continue;
    if constexpr (Way == Toward::tensor) {
      store_words<false>(load_words(vector), elements, tail);
    } else if (packed) {
      store_words<false>(load_words<false>(elements, tail), vector, tail);
    } else {
      store_words(load_words<false>(elements, tail), vector);
    }
  }
}

template <Toward Way, class T>
void move_squares(T* tensor, float* tile, Axis pixels, Axis along) {
  const i64 side = std::min<i64>(pixels.count, lanes);
  for (i64 lane = 0; lane < along.count; lane += lanes) {
    const i64 rows = std::min<i64>(along.count - lane, lanes);
    for (i64 next = 0; next < pixels.count; next += lanes) {
      // The last square steps back over its neighbour, so as to be whole.
      const i64 pixel = std::min(next, pixels.count - side);
      T* const elements = tensor + lane * along.tensor_stride + pixel;
      float* const vectors = tile + lane / lanes * along.tile_pitch + pixel * pixels.tile_pitch;
      if (side < lanes || rows < lanes) {
        move_square<Way, false>(elements, vectors, {side, 1, pixels.tile_pitch},
                                {rows, along.tensor_stride});
      } else {
        prefetch_ahead(elements, along.tensor_stride);
        move_square<Way, true>(elements, vectors, {lanes, 1, pixels.tile_pitch}, along);
      }
    }
  }
}

template <Toward Way, class T>
void move_elements(T* tensor, float* tile, Axis pixels, Axis along, bool packed) {
  constexpr i64 run = 4 * i64{lanes};
  for (i64 pixel = 0; pixel < pixels.count; ++pixel) {
    for (i64 lane = 0; lane < along.count; lane += run) {
      T* const elements = tensor + pixel * pixels.tensor_stride + lane * along.tensor_stride;
      float* const vectors = tile + pixel * pixels.tile_pitch + lane / lanes * along.tile_pitch;
      const i64 count = std::min(along.count - lane, run);
      T gathered[run];
      if constexpr (Way == Toward::tile) {
        for (i64 i = 0; i < count; ++i) gathered[i] = elements[i * along.tensor_stride];
      }
      move_vectors<Way>(gathered, vectors, {}, {count, 1, along.tile_pitch}, packed);
      if constexpr (Way == Toward::tensor) {
        for (i64 i = 0; i < count; ++i) elements[i * along.tensor_stride] = gathered[i];
      }
    }
  }
}

template <Toward Way, class T>
void move_sheet(void* tensor, i64 offset, float* tile, const Transfer& transfer) {
  T* const elements = static_cast<T*>(tensor) + offset;
  const Axis& pixels = transfer.outer[3];
  const Axis& along = transfer.along_lanes;
  if (along.tensor_stride == 1) {
    move_vectors<Way>(elements, tile, pixels, along, transfer.packed);
  } else if (pixels.tensor_stride == 1 && !transfer.packed) {
    move_squares<Way>(elements, tile, pixels, along);
  } else {
    move_elements<Way>(elements, tile, pixels, along, transfer.packed);
  }
}

template <Toward Way>
auto sheet_mover(DType dtype) {
  switch (dtype) {
    case DType::float16: return move_sheet<Way, Half>;
    case DType::bfloat16: return move_sheet<Way, BFloat>;
    case DType::int8: return move_sheet<Way, std::int8_t>;
    case DType::uint8: return move_sheet<Way, std::uint8_t>;
    case DType::int16: return move_sheet<Way, std::int16_t>;
    case DType::int64: return move_sheet<Way, i64>;
    default: return move_sheet<Way, float>;
  }
}

void move_sheets(const Transfer& transfer, void* tensor, void* tile, bool to_tile) {
  const auto move = to_tile ? sheet_mover<Toward::tile>(transfer.dtype)
                            : sheet_mover<Toward::tensor>(transfer.dtype);
  const auto& [a, b, c, pixels] = transfer.outer;
  for (i64 i = 0; i < a.count; ++i) {
    for (i64 j = 0; j < b.count; ++j) {
      for (i64 k = 0; k < c.count; ++k) {
        const i64 offset = i * a.tensor_stride + j * b.tensor_stride + k * c.tensor_stride;
        const i64 word = i * a.tile_pitch + j * b.tile_pitch + k * c.tile_pitch;
        move(tensor, transfer.tensor_offset + offset, static_cast<float*>(tile) + word, transfer);
      }
    }
  }
}

int lane_count() { return lanes; }

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {
namespace {

HWY_EXPORT(move_sheets);
HWY_EXPORT(lane_count);

/// Joins axes that run on into each other, so that sheets are as large as can be.
Transfer merged(const Transfer& transfer) {
  Transfer result = transfer;
  result.outer = {};
  Transfer::Axis& along = result.along_lanes;
  const i64 lanes = vector_lanes();
  const bool gapless = transfer.packed || (along.tensor_stride == 1 && along.tile_pitch == lanes &&
                                           along.count % lanes == 0);
  int inner = 4;
  for (int axis = 3; axis >= 0; --axis) {
    const Transfer::Axis& next = transfer.outer[axis];
    if (next.count == 1) continue;
    const auto continues = [&](const Transfer::Axis& run, i64 pitch) {
      return next.tensor_stride == run.count * run.tensor_stride &&
             next.tile_pitch == run.count * pitch;
    };
    if (inner == 4 && gapless && continues(along, 1)) {
      along.count *= next.count;
    } else if (inner < 4 && continues(result.outer[inner], result.outer[inner].tile_pitch)) {
      result.outer[inner].count *= next.count;
    } else {
      result.outer[--inner] = next;
    }
  }
  return result;
}

/// Walks reversed axes, such as a flipped filter's, up the tensor, so that they too move by
/// vectors.
void move_forwards(Transfer transfer, void* tensor, void* tile, bool to_tile) {
  auto* first = static_cast<float*>(tile);
  for (Transfer::Axis& axis : transfer.outer) {
    if (axis.tensor_stride >= 0 || axis.count < 2) continue;
    transfer.tensor_offset += (axis.count - 1) * axis.tensor_stride;
    first += (axis.count - 1) * axis.tile_pitch;
    axis = {axis.count, -axis.tensor_stride, -axis.tile_pitch};
  }
  // Transposed squares need the tensor's contiguous axis to be the sheet's.
  auto* const contiguous = std::ranges::find_if(transfer.outer, [](const Transfer::Axis& axis) {
    return axis.tensor_stride == 1 && axis.count > 1;
  });
  if (contiguous != transfer.outer.end() && transfer.along_lanes.tensor_stride != 1 &&
      !transfer.packed) {
    std::rotate(contiguous, contiguous + 1, transfer.outer.end());
  }
  HWY_DYNAMIC_DISPATCH(move_sheets)(merged(transfer), tensor, first, to_tile);
}

Transfer transfer_of(const Layout& layout, const Box& box, const Tile& tile) {
  const auto axis = [&](int a) {
    return Transfer::Axis{box[a].count, layout.strides[a], tile.pitches[a]};
  };
  return {layout.dtype, offset_of(layout, box), {axis(0), axis(2), axis(3), axis(4)}, axis(1)};
}

Tile dense_tile(void* data, const Extents& extents, i64 pixel_pitch, i64 vector_pitch) {
  const i64 row = extents[4] * pixel_pitch;
  const i64 plane = extents[3] * row;
  return {data, {extents[2] * plane, vector_pitch, plane, row, pixel_pitch}};
}

}  // namespace

int vector_lanes() { return HWY_DYNAMIC_DISPATCH(lane_count)(); }

Tile Tile::by_pixel(void* data, const Extents& extents) {
  const i64 lanes = vector_lanes();
  return dense_tile(data, extents, round_up(extents[1], lanes), lanes);
}

Tile Tile::by_vector(void* data, const Extents& extents) {
  const i64 lanes = vector_lanes();
  return dense_tile(data, extents, lanes, pixels_in(extents) * lanes);
}

i64 tile_words(const Extents& extents) {
  return pixels_in(extents) * round_up<i64>(extents[1], vector_lanes());
}

i64 channels_to_stream(const Layout& layout, i64 channels) {
  constexpr i64 most = 1024;
  constexpr i64 small_tile_words = 8 << 10;
  const i64 plane = std::max<i64>(layout.shape[2] * layout.shape[3] * layout.shape[4], 1);
  const i64 planes = std::clamp<i64>(small_tile_words / plane, max_lanes, most);
  return even_part(channels, is_channels_last(layout) ? most : planes / max_lanes * max_lanes,
                   max_lanes);
}

i64 offset_of(const Layout& layout, const Box& box) {
  i64 offset = 0;
  for (int axis = 0; axis < 5; ++axis) offset += box[axis].first * layout.strides[axis];
  return offset;
}

bool has_whole_vectors(const Layout& layout, Range channels) {
  return layout.present() && layout.strides[1] == 1 && channels.count % vector_lanes() == 0;
}

bool is_tile_already(const Layout& layout, Range channels) {
  return has_whole_vectors(layout, channels) && element_bytes(layout.dtype) == 4;
}

bool reads_as_tile(const Layout& layout, const Box& box) {
  if (is_tile_already(layout, box[1])) return true;
  // Those lanes must hold later elements of the tensor.
  i64 dense = 1;
  i64 last = 0;
  for (const int axis : {1, 4, 3, 2, 0}) {
    if (layout.shape[axis] > 1 && layout.strides[axis] != dense) return false;
    last += (box[axis].end() - 1) * dense;
    dense *= layout.shape[axis];
  }
  return element_bytes(layout.dtype) == 4 && last + vector_lanes() <= dense;
}

Tile tile_in_place(const Layout& layout, const void* tensor, const Box& box) {
  char* const bytes = static_cast<char*>(const_cast<void*>(tensor));
  Tile tile{bytes + offset_of(layout, box) * element_bytes(layout.dtype),
            extents_of(layout.strides), layout.dtype};
  tile.pitches[1] = vector_lanes();
  return tile;
}

Tile tile_for_results(const Layout& layout, void* tensor, const Box& box, float* spare) {
  return is_tile_already(layout, box[1]) ? tile_in_place(layout, tensor, box)
                                         : Tile::by_pixel(spare, extents_of(box));
}

void store_results(const Tile& tile, const Layout& layout, void* tensor, const Box& box) {
  const bool in_place =
      is_tile_already(layout, box[1]) && tile.data == tile_in_place(layout, tensor, box).data;
  if (!in_place) unstage(tile, layout, tensor, box);
}

void stage(const Transfer& transfer, const void* tensor, void* tile) {
  move_forwards(transfer, const_cast<void*>(tensor), tile, true);
}

void stage(const Layout& layout, const void* tensor, const Box& box, const Tile& tile) {
  stage(transfer_of(layout, box, tile), tensor, tile.data);
}

void unstage(const Tile& tile, const Layout& layout, void* tensor, const Box& box) {
  move_forwards(transfer_of(layout, box, tile), tensor, tile.data, false);
}

}  // namespace stridon::tiles
#endif
