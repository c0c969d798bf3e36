// The vector loops of relayout, built for each SIMD target.

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "device/cpu/caches.h"

namespace stridon {

/// Every SIMD target can rearrange the bytes within a block of this size.
inline constexpr int block_bytes = 16;
inline constexpr int line_blocks = cache_line / block_bytes;

/// A matrix whose rows are dense and lie anywhere.
struct ScatteredRows {
  const std::uint8_t* base;
  std::span<const std::int64_t> offsets;  ///< Of each row, in bytes.
  std::int64_t columns;
  std::int64_t unit;       ///< The bytes in an entry: 1, 2, 4 or 8.
  std::int64_t ahead = 0;  ///< Bytes this far from those read are prefetched.
};

/// Writes column c as a dense run at `dst + c * pitch`.
void transpose(const ScatteredRows& src, std::uint8_t* dst, std::int64_t pitch);

/// A matrix whose rows are dense and `pitch` bytes apart.
struct EvenRows {
  const std::uint8_t* base;
  std::int64_t pitch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t unit;
};

void transpose(const EvenRows& src, std::uint8_t* dst, std::int64_t pitch);

/// Copies `bytes` bytes from `src + r * pitch` to `dst + offsets[r]`, past the caches.
void stream_rows(const std::uint8_t* src, std::int64_t pitch, std::int64_t bytes, std::uint8_t* dst,
                 std::span<const std::int64_t> offsets);

/// The repeats of a shuffle program that run together.
inline constexpr std::int64_t shuffle_group = 4;

/// Builds blocks of the destination, each from the bytes of a few blocks of the source.
struct ShuffleProgram {
  static constexpr std::uint8_t no_byte = 0x80;

  struct Load {
    std::array<std::uint8_t, block_bytes> picks;  ///< A place in the loaded block, or no_byte.
    std::int64_t offset;
  };
  struct Store {
    std::int64_t offset;
    std::int64_t loads;  ///< It takes the next so many, for each of its blocks in turn.
  };

  std::vector<Load> loads{};
  std::vector<Store> stores{};
  /// The consecutive blocks in each store: 1 or `line_blocks`.
  int store_blocks = 1;
  /// From one repeat to the next, in the source and the destination.
  std::array<std::int64_t, 2> strides{};
  /// What to prefetch on each side for every `shuffle_group` repeats.
  std::array<std::vector<std::int64_t>, 2> prefetches{};
};

void run_shuffles(const ShuffleProgram& program, const std::uint8_t* src, std::uint8_t* dst,
                  std::int64_t repeats);

}  // namespace stridon
