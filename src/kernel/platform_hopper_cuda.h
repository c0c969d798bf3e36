// Hopper's instructions, for NVRTC. platform_hopper_host.h says what each function does.

#pragma once

#include "kernel/platform_cuda.h"
#include "kernel/tensor_map.h"

namespace stridon::kernel {

inline u8* aligned_shared_memory() {
  extern __shared__ __align__(1024) u8 aligned_block_memory[];
  return aligned_block_memory;
}

inline u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

inline int uniform(int value) { return __shfl_sync(all_lanes, value, 0); }

template <int Count>
void lower_group_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
void raise_group_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

struct Barrier {
  u64 state;
};

inline void set_up(Barrier* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)),
               "r"(arrivals)
               : "memory");
}

inline void expect_bytes(Barrier* barrier, int bytes) {
  asm volatile("mbarrier.expect_tx.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)),
               "r"(bytes)
               : "memory");
}

inline void arrive(Barrier* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier))
               : "memory");
}

inline void wait_out(Barrier* barrier, int parity) {
  asm volatile(
      "{ .reg .pred over;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
      "@!over bra again; }" ::"r"(shared_address(barrier)),
      "r"(parity)
      : "memory");
}

inline void publish_shared_memory() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

inline void prefetch(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

inline void start_box_copy(void* to, const TensorMap& map, const int (&corner)[5],
                           Barrier* barrier) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::"r"(shared_address(to)),
      "l"(&map), "r"(corner[0]), "r"(corner[1]), "r"(corner[2]), "r"(corner[3]), "r"(corner[4]),
      "r"(shared_address(barrier))
      : "memory");
}

/// The low word of a matrix descriptor.
struct WideOperand {
  u32 word;

  static WideOperand at(const u8* first, int panel_bytes = 16) {
    return {(shared_address(first) & 0x3ffffU) >> 4 | static_cast<u32>(panel_bytes) << 12};
  }
  WideOperand operator+(int bytes) const { return {word + (static_cast<u32>(bytes) >> 4)}; }
};

struct WideForm {
  i32 columns;
  i32 line_bytes;
  i32 across;
};

inline void open_wide_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

// The instruction names each sum, and the other operands are numbered after them.
#define STRIDON_NAMES_4 "%0, %1, %2, %3"
#define STRIDON_NAMES_8 STRIDON_NAMES_4 ", %4, %5, %6, %7"
#define STRIDON_NAMES_16 STRIDON_NAMES_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define STRIDON_NAMES_32 \
  STRIDON_NAMES_16       \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define STRIDON_NAMES_48 \
  STRIDON_NAMES_32       \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define STRIDON_NAMES_64 \
  STRIDON_NAMES_48       \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define STRIDON_NAMES_80 \
  STRIDON_NAMES_64       \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define STRIDON_NAMES_96 \
  STRIDON_NAMES_80       \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define STRIDON_NAMES_128                                                                    \
  STRIDON_NAMES_96                                                                           \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, " \
  "%111"                                                                                     \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, "   \
  "%126, %127"
#define STRIDON_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define STRIDON_SUMS_8(i) STRIDON_SUMS_4(i), STRIDON_SUMS_4(i + 4)
#define STRIDON_SUMS_16(i) STRIDON_SUMS_8(i), STRIDON_SUMS_8(i + 8)
#define STRIDON_SUMS_32(i) STRIDON_SUMS_16(i), STRIDON_SUMS_16(i + 16)
#define STRIDON_SUMS_48(i) STRIDON_SUMS_32(i), STRIDON_SUMS_16(i + 32)
#define STRIDON_SUMS_64(i) STRIDON_SUMS_32(i), STRIDON_SUMS_32(i + 32)
#define STRIDON_SUMS_80(i) STRIDON_SUMS_64(i), STRIDON_SUMS_16(i + 64)
#define STRIDON_SUMS_96(i) STRIDON_SUMS_64(i), STRIDON_SUMS_32(i + 64)
#define STRIDON_SUMS_128(i) STRIDON_SUMS_64(i), STRIDON_SUMS_64(i + 64)
#define STRIDON_TYPED_PRODUCT(form, count, others)                                         \
  asm volatile(                                                                            \
      "wgmma.mma_async.sync.aligned.m64n" form " {" STRIDON_NAMES_##count "}, " others ";" \
      : STRIDON_SUMS_##count(0)                                                            \
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(descriptor), "n"(Form.across))
#define STRIDON_PRODUCT(width, count, others)                         \
  if constexpr (Form.columns == width && is_same<T, Half>) {          \
    STRIDON_TYPED_PRODUCT(#width "k16.f32.f16.f16", count, others);   \
  } else if constexpr (Form.columns == width) {                       \
    STRIDON_TYPED_PRODUCT(#width "k16.f32.bf16.bf16", count, others); \
  }

template <class T, WideForm Form>
void start_wide_product(float (&sums)[Form.columns / 2], const Vector<u32, 4>& left,
                        WideOperand right) {
  constexpr u64 swizzle = Form.line_bytes == 128 ? 1 : (Form.line_bytes == 64 ? 2 : 3);
  const u64 descriptor = swizzle << 62 | u64{8 * Form.line_bytes / 16} << 32 | right.word;
  STRIDON_PRODUCT(8, 4, "{%4, %5, %6, %7}, %8, 1, 1, 1, %9")
  STRIDON_PRODUCT(16, 8, "{%8, %9, %10, %11}, %12, 1, 1, 1, %13")
  STRIDON_PRODUCT(32, 16, "{%16, %17, %18, %19}, %20, 1, 1, 1, %21")
  STRIDON_PRODUCT(64, 32, "{%32, %33, %34, %35}, %36, 1, 1, 1, %37")
  STRIDON_PRODUCT(96, 48, "{%48, %49, %50, %51}, %52, 1, 1, 1, %53")
  STRIDON_PRODUCT(128, 64, "{%64, %65, %66, %67}, %68, 1, 1, 1, %69")
  STRIDON_PRODUCT(160, 80, "{%80, %81, %82, %83}, %84, 1, 1, 1, %85")
  STRIDON_PRODUCT(192, 96, "{%96, %97, %98, %99}, %100, 1, 1, 1, %101")
  STRIDON_PRODUCT(256, 128, "{%128, %129, %130, %131}, %132, 1, 1, 1, %133")
}

template <int Tiles, int Count>
void finish_wide_products(float (&sums)[Tiles][Count]) {
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
  // Keeps the compiler from reading a sum before the wait.
  STRIDON_UNROLL
  for (int i = 0; i < Tiles * Count; ++i) asm volatile("" : "+f"(sums[i / Count][i % Count]));
}

}  // namespace stridon::kernel
