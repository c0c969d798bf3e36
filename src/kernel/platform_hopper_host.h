// What kernels may use where DeviceInfo::hopper is set, as a host compiler sees it. What is only
// declared here is defined by the tests' emulator.

#pragma once

#include "kernel/platform_host.h"
#include "kernel/tensor_map.h"

namespace stridon::kernel {

/// Shared memory, at an address that leaves every swizzle as it is for the offset.
inline u8* aligned_shared_memory() { return static_cast<u8*>(shared_memory()); }

/// A value that is the same in all lanes, in a form that tells the compiler so.
inline int uniform(int value) { return value; }

// A group is four waves. All its threads must call these together.

template <int Count>
void lower_group_registers() {}
template <int Count>
void raise_group_registers() {}

/// In shared memory. A lap ends when all its arrivals, and all the bytes expected in it, have come.
struct alignas(8) Barrier {
  i32 bytes : 22;
  u32 arrivals : 10;
  u16 missing;
  u8 lap;
};

inline void set_up(Barrier* barrier, int arrivals) {
  *barrier = {0, static_cast<u32>(arrivals), static_cast<u16>(arrivals), 0};
}
inline void expect_bytes(Barrier* barrier, int bytes) { barrier->bytes += bytes; }
void arrive(Barrier* barrier);
/// Waits while the number of the current lap has this parity.
void wait_out(Barrier* barrier, int parity);

/// Lets the copy engine and wide products see what this thread has written to shared memory.
inline void publish_shared_memory() {}

inline void prefetch(const TensorMap& /*map*/) {}

/// Starts to copy the box at `corner`, with zeros for what lies outside the tensor. Its lines go
/// one after another, swizzled, to a multiple of 128 bytes. `barrier` counts the bytes.
void start_box_copy(void* to, const TensorMap& map, const int (&corner)[5], Barrier* barrier);

/// Swizzled lines in shared memory, from a multiple of 8 lines plus any 32 bytes of the first on.
/// Lines that run across the columns and are too short for them go on `panel_bytes` further.
struct WideOperand {
  const u8* first;
  int panel_bytes;

  static WideOperand at(const u8* first, int panel_bytes = 0) { return {first, panel_bytes}; }
  WideOperand operator+(int bytes) const { return {first + bytes, panel_bytes}; }
};

struct WideForm {
  i32 columns;
  i32 line_bytes;  ///< 32, 64 or 128.
  i32 across;      ///< Whether a line holds columns for one step of the depth, or the reverse.
};

void multiply_wide(float* sums, const u32* left, WideOperand right, WideForm form, bool bfloat);

/// Comes after the last write to registers that the products will use.
inline void open_wide_products() {}

/// Starts to add, in each wave of a group, the product of its own 16 x 16 elements and the group's
/// 16 x Form.columns. `left`, and each 4 sums, are as for multiply_blocks().
template <class T, WideForm Form>
void start_wide_product(float (&sums)[Form.columns / 2], const Vector<u32, 4>& left,
                        WideOperand right) {
  multiply_wide(sums, left.items, right, Form, is_same<T, BFloat>);
}

template <int Tiles, int Count>
void finish_wide_products(float (& /*sums*/)[Tiles][Count]) {}

}  // namespace stridon::kernel
