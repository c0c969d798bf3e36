#pragma once

#include "kernel/basics.h"

namespace stridon::kernel {

/// Boxes of a tensor of 16-bit elements, for the copy engine. Axes are innermost first, and the
/// first is contiguous. Maps open a kernel's arguments, where each launch fills in their addresses
/// and the back end rewrites them in its own form. So a kernel reads no field.
struct alignas(64) TensorMap {
  static constexpr int most_steps = 8;
  static constexpr int widest_box = 256;

  const void* address;
  u64 extents[5];
  u64 strides[4];  ///< Of all axes but the first, in bytes. Multiples of 16.
  u16 box[5];      ///< Before the steps thin it out. Its lines take 16, 32, 64 or 128 bytes.
  u16 steps[5];
  i32 slot;  ///< Which of the launch's pointers is the tensor's. A map with no extents is unused.
};
static_assert(sizeof(TensorMap) == 128);

/// Where byte `offset` of shared memory really lies, so that rows a fixed distance apart fall on
/// different banks.
struct Swizzle {
  i32 shift;
  i32 mask;

  /// For rows a power of two apart. The copy engine and wide products use that of their lines.
  static constexpr Swizzle of(int row_bytes) {
    return {max(bit_width(row_bytes) - 1, 7), min(row_bytes / 16, 8) - 1};
  }
  constexpr int operator()(int offset) const {
    return offset ^ ((offset >> (shift - 4)) & (mask << 4));
  }
};

}  // namespace stridon::kernel
