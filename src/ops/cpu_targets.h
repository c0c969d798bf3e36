// Comes before any Highway header in a file that keeps arrays of vectors in registers. Vectors
// whose size is known only at run time cannot form arrays, so such a file serves SVE and RVV
// machines with their fixed-size targets.

#pragma once

#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#endif

/// Unrolls the next loop wholly, which lets the arrays that it indexes live in registers.
#define STRIDON_IN_REGISTERS _Pragma("GCC unroll 64")
