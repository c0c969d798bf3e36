#include "ops/relayout/cpu_vectors.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/relayout/cpu_vectors.cpp"
#include <hwy/foreach_target.h>
// The rest of Highway must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stridon::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;
using std::uint8_t;

#if HWY_TARGET != HWY_SCALAR

/// Scalable vectors are cut to one block, since a transpose needs their size as a constant.
constexpr int widest_bytes = HWY_HAVE_SCALABLE ? block_bytes : HWY_MIN(HWY_MAX_BYTES, 64);

template <int Bytes, class T>
using Tag = hn::CappedTag<T, Bytes / sizeof(T)>;

template <int Bytes, class V>
HWY_INLINE void store_blocks(V bytes, uint8_t* dst, int64_t pitch) {
  if constexpr (Bytes == block_bytes) {
    hn::StoreU(bytes, Tag<Bytes, uint8_t>(), dst);
  } else {
    const hn::Half<Tag<Bytes, uint8_t>> half;
    store_blocks<Bytes / 2>(hn::LowerHalf(half, bytes), dst, pitch);
    store_blocks<Bytes / 2>(hn::UpperHalf(half, bytes), dst + pitch * (Bytes / 2 / block_bytes),
                            pitch);
  }
}

/// Transposes a block's worth of rows by a vector's worth of columns. Interleaving the upper half
/// of the rows with the lower, log2(rows) times, transposes each block.
template <int Bytes, class T>
HWY_INLINE void transpose_squares(const uint8_t* src, const int64_t* offsets, uint8_t* dst,
                                  int64_t pitch) {
  constexpr int rows = block_bytes / sizeof(T);
  const Tag<Bytes, T> d;
  const Tag<Bytes, uint8_t> d8;
  // Some targets have no arrays of vectors. The compiler keeps these in registers.
  alignas(Bytes) T stages[2][rows][Bytes / sizeof(T)];
#pragma GCC unroll 16
  for (int row = 0; row < rows; ++row) {
    hn::Store(hn::BitCast(d, hn::LoadU(d8, src + offsets[row])), d, stages[0][row]);
  }
  int stage = 0;
#pragma GCC unroll 4
  for (int done = 1; done < rows; done *= 2, stage ^= 1) {
#pragma GCC unroll 8
    for (int row = 0; row < rows / 2; ++row) {
      const auto upper = hn::Load(d, stages[stage][row]);
      const auto lower = hn::Load(d, stages[stage][row + rows / 2]);
      hn::Store(hn::InterleaveLower(d, upper, lower), d, stages[stage ^ 1][2 * row]);
      hn::Store(hn::InterleaveUpper(d, upper, lower), d, stages[stage ^ 1][2 * row + 1]);
    }
  }
#pragma GCC unroll 16
  for (int row = 0; row < rows; ++row) {
    store_blocks<Bytes>(hn::BitCast(d8, hn::Load(d, stages[stage][row])), dst + row * pitch,
                        rows * pitch);
  }
}

/// The last step in each direction overlaps the one before it.
template <int Bytes, class T>
bool transpose_with_vectors(const ScatteredRows& src, uint8_t* dst, int64_t pitch) {
  constexpr int64_t unit = sizeof(T);
  constexpr int64_t height = block_bytes / unit;
  constexpr int64_t width = Bytes / unit;
  const int64_t rows = std::ssize(src.offsets);
  const int64_t columns = src.columns;
  const int64_t ahead = src.ahead;
  if (rows < height || columns < width) return false;
  const uint8_t* const base = src.base;
  const int64_t* const offsets = src.offsets.data();
  for (int64_t top = 0; top < rows; top += height) {
    const int64_t row = std::min(top, rows - height);
    for (int64_t left = 0; left < columns; left += width) {
      const int64_t column = std::min(left, columns - width);
      if (ahead != 0 && left * unit % cache_line == 0) {
        for (int64_t i = 0; i < height; ++i) prefetch(base, offsets[row + i] + left * unit + ahead);
      }
      transpose_squares<Bytes, T>(base + column * unit, offsets + row,
                                  dst + column * pitch + row * unit, pitch);
    }
  }
  return true;
}

/// A vector whose block i comes from `place(i)`.
template <int Bytes, class Place>
HWY_INLINE auto load_blocks(const Place& place, int first = 0) {
  const Tag<Bytes, uint8_t> d;
  if constexpr (Bytes == block_bytes) {
    return hn::LoadU(d, place(first));
  } else {
    return hn::Combine(d, load_blocks<Bytes / 2>(place, first + Bytes / 2 / block_bytes),
                       load_blocks<Bytes / 2>(place, first));
  }
}

/// Four repeats share each load's picks. `from` and `to` say where they lie.
template <int Blocks>
HWY_INLINE void shuffle_four(const ShuffleProgram& program, const uint8_t* src, uint8_t* dst,
                             std::array<int64_t, 3> from, std::array<int64_t, 3> to) {
  constexpr int bytes = HWY_MIN(Blocks * block_bytes, widest_bytes);
  const Tag<bytes, uint8_t> d;
  const ShuffleProgram::Load* loads = program.loads.data();
  for (const ShuffleProgram::Store store : program.stores) {
    for (int64_t block = 0; block < Blocks; block += bytes / block_bytes) {
      auto built0 = hn::Zero(d);
      auto built1 = built0;
      auto built2 = built0;
      auto built3 = built0;
      for (int64_t turn = 0; turn < store.loads; ++turn) {
        const ShuffleProgram::Load* const load = loads + turn * Blocks + block;
        const auto picks = load_blocks<bytes>([&](int i) { return load[i].picks.data(); });
        const auto pick = [&](const uint8_t* repeat) HWY_ATTR {
          return hn::TableLookupBytesOr0(
              load_blocks<bytes>([&](int i) { return repeat + load[i].offset; }), picks);
        };
        built0 = hn::Or(built0, pick(src));
        built1 = hn::Or(built1, pick(src + from[0]));
        built2 = hn::Or(built2, pick(src + from[1]));
        built3 = hn::Or(built3, pick(src + from[2]));
      }
      uint8_t* const first = dst + store.offset + block * block_bytes;
      hn::StoreU(built0, d, first);
      hn::StoreU(built1, d, first + to[0]);
      hn::StoreU(built2, d, first + to[1]);
      hn::StoreU(built3, d, first + to[2]);
    }
    loads += store.loads * Blocks;
  }
}

template <int Blocks>
void repeat_shuffles(const ShuffleProgram& program, const uint8_t* src, uint8_t* dst,
                     int64_t repeats) {
  const auto [from, to] = program.strides;
  // Fewer than four repeats do their last one again.
  const int64_t group = std::min(repeats, shuffle_group);
  const int64_t second = std::min<int64_t>(1, group - 1);
  const int64_t third = std::min<int64_t>(2, group - 1);
  for (int64_t next = 0; next < repeats; next += group) {
    const int64_t first = std::min(next, repeats - group);
    for (const int64_t offset : program.prefetches[0])
      prefetch<CacheLevel::first>(src, first * from + offset);
    for (const int64_t offset : program.prefetches[1])
      prefetch<CacheLevel::first>(dst, first * to + offset);
    shuffle_four<Blocks>(program, src + first * from, dst + first * to,
                         {second * from, third * from, (group - 1) * from},
                         {second * to, third * to, (group - 1) * to});
  }
}

void run_shuffles(const ShuffleProgram& program, const uint8_t* src, uint8_t* dst,
                  int64_t repeats) {
  if (program.store_blocks == 1) return repeat_shuffles<1>(program, src, dst, repeats);
  repeat_shuffles<line_blocks>(program, src, dst, repeats);
}

#else

void run_shuffles(const ShuffleProgram& program, const uint8_t* src, uint8_t* dst,
                  int64_t repeats) {
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    const ShuffleProgram::Load* load = program.loads.data();
    for (const ShuffleProgram::Store store : program.stores) {
      for (int64_t i = 0; i < store.loads * program.store_blocks; ++i, ++load) {
        const int64_t block = store.offset + i % program.store_blocks * block_bytes;
        for (int place = 0; place < block_bytes; ++place) {
          if (load->picks[place] == ShuffleProgram::no_byte) continue;
          dst[repeat * program.strides[1] + block + place] =
              src[repeat * program.strides[0] + load->offset + load->picks[place]];
        }
      }
    }
  }
}

#endif

template <class T>
void transpose_units(const ScatteredRows& src, uint8_t* dst, int64_t pitch) {
#if HWY_TARGET != HWY_SCALAR
  if (transpose_with_vectors<widest_bytes, T>(src, dst, pitch)) return;
  if (widest_bytes != block_bytes && transpose_with_vectors<block_bytes, T>(src, dst, pitch))
    return;
#endif
  const uint8_t* from = src.base;
  const int64_t* const offsets = src.offsets.data();
  const int64_t rows = std::ssize(src.offsets);
  for (int64_t column = src.columns; column != 0; --column, from += sizeof(T), dst += pitch) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(dst + row * sizeof(T), from + offsets[row], sizeof(T));
    }
  }
}

void transpose(const ScatteredRows& src, uint8_t* dst, int64_t pitch) {
  switch (src.unit) {
    case 1: return transpose_units<uint8_t>(src, dst, pitch);
    case 2: return transpose_units<std::uint16_t>(src, dst, pitch);
    case 4: return transpose_units<std::uint32_t>(src, dst, pitch);
    default: return transpose_units<std::uint64_t>(src, dst, pitch);
  }
}

void stream_rows(const uint8_t* src, int64_t pitch, int64_t bytes, uint8_t* dst,
                 std::span<const int64_t> offsets) {
  constexpr int64_t line = cache_line;
  const hn::CappedTag<uint8_t, line> d;
  for (const int64_t offset : offsets) {
    uint8_t* const row = dst + offset;
    // Only whole lines are streamed.
    const int64_t head = std::min(-reinterpret_cast<std::intptr_t>(row) & (line - 1), bytes);
    const int64_t tail = head + (bytes - head) / line * line;
    if (head != 0) std::memcpy(row, src, head);
    for (int64_t i = head; i < tail; i += static_cast<int64_t>(hn::Lanes(d))) {
      hn::Stream(hn::LoadU(d, src + i), d, row + i);
    }
    if (tail != bytes) std::memcpy(row + tail, src + tail, bytes - tail);
    src += pitch;
  }
}

}  // namespace
}  // namespace stridon::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon {

HWY_EXPORT(transpose);
HWY_EXPORT(stream_rows);
HWY_EXPORT(run_shuffles);

void transpose(const ScatteredRows& src, std::uint8_t* dst, std::int64_t pitch) {
  HWY_DYNAMIC_DISPATCH(transpose)(src, dst, pitch);
}

void transpose(const EvenRows& src, std::uint8_t* dst, std::int64_t pitch) {
  std::array<std::int64_t, 256> offsets;
  const std::int64_t batch = std::min(src.rows, std::ssize(offsets));
  for (std::int64_t row = 0; row < batch; ++row) offsets[row] = row * src.pitch;
  for (std::int64_t row = 0; row < src.rows; row += batch) {
    const auto rows = std::span(offsets).first(std::min(batch, src.rows - row));
    const std::int64_t ahead = row + batch < src.rows ? batch * src.pitch : 0;
    transpose(ScatteredRows{src.base + row * src.pitch, rows, src.columns, src.unit, ahead},
              dst + row * src.unit, pitch);
  }
}

void stream_rows(const std::uint8_t* src, std::int64_t pitch, std::int64_t bytes, std::uint8_t* dst,
                 std::span<const std::int64_t> offsets) {
  HWY_DYNAMIC_DISPATCH(stream_rows)(src, pitch, bytes, dst, offsets);
}

void run_shuffles(const ShuffleProgram& program, const std::uint8_t* src, std::uint8_t* dst,
                  std::int64_t repeats) {
  HWY_DYNAMIC_DISPATCH(run_shuffles)(program, src, dst, repeats);
}

}  // namespace stridon
#endif
