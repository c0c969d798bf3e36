// Elementary functions of float32, for the few kernels that need more than portability.h has.

#pragma once

#ifdef __CUDACC_RTC__
#define STRIDON_MATH(name) name
#else
#define STRIDON_MATH(name) __builtin_##name
#endif

namespace stridon::kernel {

inline float magnitude(float value) { return STRIDON_MATH(fabsf)(value); }
inline float round_down(float value) { return STRIDON_MATH(floorf)(value); }
inline float round_to_even(float value) { return STRIDON_MATH(rintf)(value); }
inline float square_root(float value) { return STRIDON_MATH(sqrtf)(value); }
inline float logarithm(float value) { return STRIDON_MATH(logf)(value); }
inline float logarithm_of_1_plus(float value) { return STRIDON_MATH(log1pf)(value); }
inline float hyperbolic_tangent(float value) { return STRIDON_MATH(tanhf)(value); }
inline float float_power(float a, float b) { return STRIDON_MATH(powf)(a, b); }
inline float float_remainder(float a, float b) { return STRIDON_MATH(fmodf)(a, b); }

}  // namespace stridon::kernel

#undef STRIDON_MATH
