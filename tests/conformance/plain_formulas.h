// The element-wise formulas in float64, written apart from the library's.

#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/elementwise/problem.h"

namespace stridon::test {

inline double plain_formula(Formula formula, bool integers, double a, double b = 0, double c = 0) {
  using F = Formula;
  const auto clamp = [](double v, double low, double high) {
    return std::isnan(v) || std::isnan(low) || std::isnan(high) ? NAN
                                                                : std::min(std::max(v, low), high);
  };
  if (integers && b == 0 && formula >= F::divide && formula <= F::modulo) return 0;
  switch (formula) {
    case F::negate: return -a;
    case F::absolute: return std::abs(a);
    case F::sign: return a == 0 || std::isnan(a) ? a : std::copysign(1.0, a);
    case F::add: return a + b;
    case F::subtract: return a - b;
    case F::multiply: return a * b;
    case F::divide: return integers ? std::trunc(a / b) : a / b;
    case F::remainder: return std::fmod(a, b);
    case F::modulo: {
      const double rest = std::fmod(a, b);
      return rest != 0 && std::signbit(rest) != std::signbit(b) ? rest + b : rest;
    }
    case F::power:
      return integers && a == 0 && b < 0 ? 0
                                         : (integers ? std::trunc(std::pow(a, b)) : std::pow(a, b));
    case F::minimum: return clamp(a, -HUGE_VAL, b);
    case F::maximum: return clamp(a, b, HUGE_VAL);
    case F::clip: return clamp(a, b, c);
    case F::where: return a != 0 ? b : c;
    case F::equal: return a == b;
    case F::less: return a < b;
    case F::less_or_equal: return a <= b;
    case F::greater: return a > b;
    case F::greater_or_equal: return a >= b;
    case F::logical_not: return a == 0;
    case F::logical_and: return a != 0 && b != 0;
    case F::logical_or: return a != 0 || b != 0;
    case F::logical_xor: return (a == 0) != (b == 0);
    case F::floor: return std::floor(a);
    case F::ceil: return std::ceil(a);
    case F::round: return std::nearbyint(a);
    case F::reciprocal: return 1 / a;
    case F::sqrt: return std::sqrt(a);
    case F::exp: return std::exp(a);
    case F::log: return std::log(a);
    case F::erf: return std::erf(a);
    case F::tanh: return std::tanh(a);
    case F::softplus: return a > 100 ? a : std::log1p(std::exp(a));
    case F::relu: return clamp(a, 0, HUGE_VAL);
    case F::relu6: return clamp(a, 0, 6);
    case F::leaky_relu: return a < 0 ? a * b : a;
    case F::sigmoid: return 1 / (1 + std::exp(-a));
    case F::silu: return a / (1 + std::exp(-a));
    case F::hardswish: return a * clamp(a + 3, 0, 6) / 6;
    case F::gelu: return a * std::erfc(-a / std::numbers::sqrt2) / 2;
    default: return NAN;
  }
}

}  // namespace stridon::test
