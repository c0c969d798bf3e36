// The arithmetic of element-wise expressions, on single values.

#pragma once

#include "kernel/activation.h"
#include "kernel/elementary.h"
#include "kernel/numbers.h"

namespace stridon::kernel {

/// What a term of an element-wise expression does, with operands a, b and c.
enum class Formula : i32 {
  input,
  constant,
  cast,
  // Floats or integers. Integers wrap around.
  negate,
  absolute,
  sign,
  add,
  subtract,
  multiply,
  divide,     ///< Integers round towards 0, and give 0 if b is 0.
  remainder,  ///< With the sign of a, as C's fmod. Integers give 0 if b is 0.
  modulo,     ///< With the sign of b, as Python's %.
  power,
  minimum,  ///< NaN wins, as in `maximum` and `clip`.
  maximum,
  clip,   ///< min(max(a, b), c).
  where,  ///< b if a is not 0, else c.
  // These give 0 or 1, of their operands' type.
  equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  logical_not,
  logical_and,
  logical_or,
  logical_xor,
  // These give floats.
  floor,
  ceil,
  round,  ///< Halves go to the even number.
  reciprocal,
  sqrt,
  exp,
  log,
  erf,
  tanh,
  softplus,
  relu,
  relu6,
  leaky_relu,  ///< b is the slope.
  sigmoid,
  silu,
  hardswish,
  gelu,
};

constexpr int operand_count(Formula formula) {
  using enum Formula;
  if (formula <= constant) return 0;
  if (formula == clip || formula == where) return 3;
  if (formula == leaky_relu) return 2;
  return formula <= sign || formula == logical_not || formula >= floor ? 1 : 2;
}

constexpr bool takes_integers(Formula formula) { return formula < Formula::floor; }

/// The activation that a formula is, if any. The two lists end alike.
constexpr Activation activation_of(Formula formula) {
  return static_cast<Activation>(
      max(static_cast<int>(formula) - static_cast<int>(Formula::relu) + 1, 0));
}
static_assert(activation_of(Formula::gelu) == Activation::gelu);

/// What an element of type T is computed as.
template <class T>
using Computed = Choose<is_float<T>, float, Choose<is_same<T, i64>, i64, i32>>;

/// Expression::cast.
template <class To, class From>
Computed<To> convert(From value) {
  if constexpr (is_same<To, bool>) {
    return value != 0 ? 1 : 0;
  } else if constexpr (is_float<To>) {
    return widen(narrow<To>(static_cast<float>(value)));
  } else if constexpr (is_float<From>) {
    using Wide = Computed<To>;
    constexpr auto least = static_cast<float>(lowest<Wide>());
    if (value >= -least) return static_cast<To>(highest<Wide>());
    return static_cast<To>(static_cast<Wide>(is_nan(value) ? 0.0F : max(value, least)));
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
T integer_power(T base, T exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  using Bits = Unsigned<sizeof(T)>;
  Bits result = 1;
  auto square = static_cast<Bits>(base);
  for (auto rest = static_cast<Bits>(exponent); rest != 0; rest /= 2, square *= square) {
    if (rest % 2 != 0) result *= square;
  }
  return static_cast<T>(result);
}

/// The formulas that do not take integers.
inline float compute_real(Formula formula, float a, float b) {
  switch (formula) {
    case Formula::floor: return round_down(a);
    case Formula::ceil: return -round_down(-a);
    case Formula::round: return round_to_even(a);
    case Formula::reciprocal: return 1.0F / a;
    case Formula::sqrt: return square_root(a);
    case Formula::exp: return exponential(a);
    case Formula::log: return logarithm(a);
    case Formula::erf: return error_function(a);
    case Formula::tanh: return hyperbolic_tangent(a);
    case Formula::softplus: return max(a, 0.0F) + logarithm_of_1_plus(exponential(-magnitude(a)));
    default: return activate(activation_of(formula), a, b);
  }
}

/// T is float, i32 or i64.
template <Formula F, class T>
T compute(T a, T b = 0, T c = 0) {
  using enum Formula;
  using Wrapping = Choose<is_float<T>, T, Unsigned<sizeof(T)>>;
  if constexpr (!takes_integers(F)) {
    return compute_real(F, a, b);
  } else if constexpr (F == negate) {
    return static_cast<T>(-static_cast<Wrapping>(a));
  } else if constexpr (F == absolute && is_float<T>) {
    return magnitude(a);
  } else if constexpr (F == absolute) {
    return a < 0 ? compute<negate>(a) : a;
  } else if constexpr (F == sign) {
    return a < 0 ? -1 : (a > 0 ? 1 : a);
  } else if constexpr (F == add) {
    return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
  } else if constexpr (F == subtract) {
    return static_cast<T>(static_cast<Wrapping>(a) - static_cast<Wrapping>(b));
  } else if constexpr (F == multiply) {
    return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
  } else if constexpr (F == divide && is_float<T>) {
    return a / b;
  } else if constexpr (F == divide) {
    return b == 0 ? 0 : (b == -1 ? compute<negate>(a) : a / b);
  } else if constexpr (F == remainder && is_float<T>) {
    return float_remainder(a, b);
  } else if constexpr (F == remainder) {
    return b == 0 || b == -1 ? 0 : a % b;
  } else if constexpr (F == modulo) {
    const T rest = compute<remainder>(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  } else if constexpr (F == power && is_float<T>) {
    return float_power(a, b);
  } else if constexpr (F == power) {
    return integer_power(a, b);
  } else if constexpr (F == maximum) {
    return extreme<true>(a, b);
  } else if constexpr (F == minimum) {
    // extreme() ranks NaN highest, so it would lose.
    return is_float<T> ? compute<negate>(extreme<true>(compute<negate>(a), compute<negate>(b)))
                       : min(a, b);
  } else if constexpr (F == clip) {
    return compute<minimum>(compute<maximum>(a, b), c);
  } else if constexpr (F == where) {
    return a != 0 ? b : c;
  } else {
    switch (F) {
      case equal: return a == b;
      case less: return a < b;
      case less_or_equal: return a <= b;
      case greater: return a > b;
      case greater_or_equal: return a >= b;
      case logical_not: return a == 0;
      case logical_and: return a != 0 && b != 0;
      case logical_or: return a != 0 || b != 0;
      default: return (a != 0) != (b != 0);
    }
  }
}

}  // namespace stridon::kernel
