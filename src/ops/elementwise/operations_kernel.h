#pragma once

#include "kernel/basics.h"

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
  // These give 0 or 1.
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

}  // namespace stridon::kernel
