#pragma once

#include <array>
#include <utility>
#include <vector>

#include "ops/elementwise/operations_kernel.h"
#include "plan/algorithm.h"
#include "stridon/conv.h"
#include "stridon/layout.h"

namespace stridon {

using kernel::Formula;

inline constexpr int max_expression_inputs = 6;
inline constexpr int max_expression_terms = 32;

/// A list of terms, each made of earlier ones. The last is the result.
///
/// A value is a float32, an int32 or an int64: 16-bit floats load as float32, and bool, int8, uint8
/// and int16 as int32. Operands that differ become float32 if one is, else int64.
struct Expression {
  /// A term's position in the list. Each function below adds a term, and returns its position.
  using Value = int;

  struct Term {
    Formula formula = Formula::constant;
    std::array<Value, 3> operands{};  ///< For an input, the first is its number.
    DType dtype = DType::none;        ///< Of a cast or a constant.
    float real = 0;
    std::int64_t integer = 0;
  };
  std::vector<Term> terms{};

  Value input(int number) { return add({Formula::input, {number}}); }
  Value real(float value) { return add({.dtype = DType::float32, .real = value}); }
  /// An int32 if it fits.
  Value integer(std::int64_t value) {
    return add({.dtype = std::in_range<std::int32_t>(value) ? DType::int32 : DType::int64,
                .integer = value});
  }
  /// What storing `a` as `dtype` and loading it again gives. Floats round to nearest even, or to
  /// integers towards 0 (NaN to 0, and within the limits of int32 or int64); integers wrap; bool is
  /// whether `a` is not 0.
  Value cast(Value a, DType dtype) { return add({Formula::cast, {a}, dtype}); }
  Value apply(Formula formula, Value a, Value b = 0, Value c = 0) {
    return add({formula, {a, b, c}});
  }

  Value add(const Term& term) {
    terms.push_back(term);
    return static_cast<Value>(terms.size()) - 1;
  }
};

/// The formula of an activation other than `none`.
inline Formula formula_of(Activation activation) {
  return static_cast<Formula>(static_cast<int>(Formula::relu) + static_cast<int>(activation) - 1);
}

/// y = the expression at each position, cast to y's dtype, in one pass over memory.
struct ElementwiseProblem {
  Expression expression;
  /// Each broadcasts to y's shape, as in NumPy. One that lies just as y does may share its memory.
  std::vector<Layout> inputs;
  Layout y;
};

/// Input i is `inputs[i]`, and output 0 is y. Throws if the problem is not well formed.
Recipe elementwise_recipe(const ElementwiseProblem& problem, const DeviceInfo& device);

}  // namespace stridon
