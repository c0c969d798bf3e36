// Elementary functions and activations of float32 vectors.

#if defined(STRIDON_OPS_CPU_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDON_OPS_CPU_MATH_INL_H_
#undef STRIDON_OPS_CPU_MATH_INL_H_
#else
#define STRIDON_OPS_CPU_MATH_INL_H_
#endif

#include <numbers>

#include "kernel/numbers.h"
#include "ops/cpu_vectors-inl.h"
#include "stridon/conv.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {

HWY_INLINE Floats constant(float value) { return hn::Set(floats, value); }

// Unlike Max and Min, these pass NaN on, on every target.

HWY_INLINE Floats at_least(Floats v, float low) {
  return hn::IfThenElse(hn::Lt(v, constant(low)), constant(low), v);
}

HWY_INLINE Floats clamp(Floats v, float low, float high) {
  return hn::IfThenElse(hn::Gt(v, constant(high)), constant(high), at_least(v, low));
}

/// Highest power first.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats v, float leading, Rest... rest) {
  Floats sum = constant(leading);
  ((sum = hn::MulAdd(sum, v, constant(rest))), ...);
  return sum;
}

HWY_INLINE Floats power_of_2(Ints exponent) {
  return hn::BitCast(floats, hn::ShiftLeft<23>(hn::Add(exponent, hn::Set(ints, 127))));
}

/// 2^n e^r with |r| <= ln(2) / 2. The power comes in two halves, so that it can reach 0 and inf.
HWY_INLINE Floats exponential(Floats v) {
  v = clamp(v, -110.0F, 90.0F);
  // Adding this leaves the nearest integer in the low bits.
  const Floats rounder = constant(0x1.8p23F);
  const Floats shifted = hn::MulAdd(v, constant(std::numbers::log2e_v<float>), rounder);
  const Floats n = hn::Sub(shifted, rounder);
  // ln(2) in two parts, the first so short that its product is exact.
  constexpr float coarse = 355.0F / 512;
  constexpr auto fine = static_cast<float>(std::numbers::ln2 - coarse);
  const Floats r = hn::MulAdd(n, constant(-fine), hn::MulAdd(n, constant(-coarse), v));
  const Floats series =
      polynomial(r, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F);
  const Ints exponent = hn::Sub(hn::BitCast(ints, shifted), hn::BitCast(ints, rounder));
  const Ints half = hn::ShiftRight<1>(exponent);
  return hn::Mul(hn::Mul(series, power_of_2(half)), power_of_2(hn::Sub(exponent, half)));
}

/// The normal distribution's integral, to 1e-7, by Abramowitz and Stegun's formula 26.2.17.
HWY_INLINE Floats normal_integral(Floats v) {
  const Floats one = constant(1.0F);
  const Floats t = hn::Div(one, hn::MulAdd(hn::Abs(v), constant(0.2316419F), one));
  const Floats series =
      polynomial(t, 1.330274429F, -1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F);
  const Floats bell = exponential(hn::Mul(hn::Mul(v, v), constant(-0.5F)));
  const Floats tail = hn::Mul(hn::Mul(series, t), hn::Mul(bell, constant(0.39894228F)));
  return hn::IfThenElse(hn::Lt(v, hn::Zero(floats)), tail, hn::Sub(one, tail));
}

/// n ln(2) + 2 atanh((m - 1) / (m + 1)), where v = 2^n m and m is within a factor sqrt(2) of 1.
HWY_INLINE Floats logarithm(Floats v) {
  const auto subnormal = hn::Lt(v, constant(0x1p-126F));
  const Ints bits = hn::BitCast(ints, hn::IfThenElse(subnormal, hn::Mul(v, constant(0x1p24F)), v));
  const Ints exponent = hn::ShiftRight<23>(hn::Sub(bits, hn::BitCast(ints, constant(0.70710678F))));
  const Floats m = hn::BitCast(floats, hn::Sub(bits, hn::ShiftLeft<23>(exponent)));
  const Floats n =
      hn::Sub(hn::ConvertTo(floats, exponent), hn::IfThenElseZero(subnormal, constant(24.0F)));
  const Floats s = hn::Div(hn::Sub(m, constant(1.0F)), hn::Add(m, constant(1.0F)));
  const Floats series = polynomial(hn::Mul(s, s), 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F);
  const Floats usual = hn::MulAdd(n, constant(std::numbers::ln2_v<float>), hn::Mul(s, series));
  const Floats infinity = constant(kernel::highest<float>());
  // Times inf, a negative number and NaN must give NaN, and inf itself.
  const Floats unusual = hn::IfThenElse(hn::Eq(v, hn::Zero(floats)), hn::Neg(infinity),
                                        hn::Mul(at_least(v, 0.0F), infinity));
  return hn::IfThenElse(hn::And(hn::Gt(v, hn::Zero(floats)), hn::Lt(v, infinity)), usual, unusual);
}

// Near 0, where their closed forms cancel, these two take their Taylor series.

HWY_INLINE Floats error_function(Floats v) {
  const Floats series = polynomial(hn::Mul(v, v), -1.0F / 75600, 1.0F / 9360, -1.0F / 1320,
                                   1.0F / 216, -1.0F / 42, 0.1F, -1.0F / 3, 1.0F);
  const Floats near = hn::Mul(hn::Mul(v, constant(2 * std::numbers::inv_sqrtpi_v<float>)), series);
  const Floats tail = normal_integral(hn::Mul(hn::Abs(v), constant(-std::numbers::sqrt2_v<float>)));
  const Floats far = hn::CopySign(hn::MulAdd(tail, constant(-2.0F), constant(1.0F)), v);
  return hn::IfThenElse(hn::Lt(hn::Abs(v), constant(0.75F)), near, far);
}

HWY_INLINE Floats hyperbolic_tangent(Floats v) {
  const Floats one = constant(1.0F);
  const Floats series = polynomial(hn::Mul(v, v), -1382.0F / 155925, 62.0F / 2835, -17.0F / 315,
                                   2.0F / 15, -1.0F / 3, 1.0F);
  const Floats decay = exponential(hn::Mul(hn::Abs(v), constant(-2.0F)));
  const Floats far = hn::CopySign(hn::Div(hn::Sub(one, decay), hn::Add(one, decay)), v);
  return hn::IfThenElse(hn::Lt(hn::Abs(v), constant(0.35F)), hn::Mul(v, series), far);
}

/// max(v, 0) + ln(1 + e^-|v|). The last term restores what rounding 1 + e^-|v| lost.
HWY_INLINE Floats softplus(Floats v) {
  const Floats small = exponential(hn::Neg(hn::Abs(v)));
  const Floats sum = hn::Add(small, constant(1.0F));
  const Floats lost = hn::Div(hn::Sub(small, hn::Sub(sum, constant(1.0F))), sum);
  return hn::Add(at_least(v, 0.0F), hn::Add(logarithm(sum), lost));
}

/// The greater or the lesser. NaN wins both.
template <bool Greater>
HWY_INLINE Floats extreme(Floats a, Floats b) {
  const auto keeps = Greater ? hn::Gt(a, b) : hn::Lt(a, b);
  return hn::IfThenElse(hn::Or(keeps, hn::IsNaN(a)), a, b);
}

/// kernel::activate for a vector.
template <Activation Kind>
HWY_INLINE Floats activate(Floats v, float negative_slope) {
  if constexpr (Kind == Activation::relu) {
    return at_least(v, 0.0F);
  } else if constexpr (Kind == Activation::relu6) {
    return clamp(v, 0.0F, 6.0F);
  } else if constexpr (Kind == Activation::leaky_relu) {
    return hn::IfThenElse(hn::Lt(v, hn::Zero(floats)), hn::Mul(v, constant(negative_slope)), v);
  } else if constexpr (Kind == Activation::sigmoid || Kind == Activation::silu) {
    const Floats one = constant(1.0F);
    return hn::Div(Kind == Activation::silu ? v : one, hn::Add(one, exponential(hn::Neg(v))));
  } else if constexpr (Kind == Activation::hardswish) {
    const Floats gate = clamp(hn::Add(v, constant(3.0F)), 0.0F, 6.0F);
    return hn::Mul(hn::Mul(v, gate), constant(1.0F / 6.0F));
  } else if constexpr (Kind == Activation::gelu) {
    return hn::Mul(v, normal_integral(v));
  } else {
    return v;
  }
}

}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
