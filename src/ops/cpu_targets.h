// Comes before any Highway header in a file that keeps arrays of vectors in registers. Vectors
// whose size is known only at run time cannot form arrays, so such a file serves SVE and RVV
// machines with their fixed-size targets.

#pragma once

#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#endif

// Arrays live in registers only if the loops that index them are wholly unrolled, and the functions
// that take them inlined. Under the address sanitizer they never do, and the copies would take a
// minute to compile.
#ifdef __SANITIZE_ADDRESS__
#define STRIDON_IN_REGISTERS
#define STRIDON_TAKES_REGISTERS HWY_NOINLINE
#else
#define STRIDON_IN_REGISTERS _Pragma("GCC unroll 64")
#define STRIDON_TAKES_REGISTERS HWY_INLINE
#endif
