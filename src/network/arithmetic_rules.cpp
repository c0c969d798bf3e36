// ONNX's element-wise operators, reductions and selections.

#include <algorithm>
#include <numbers>

#include "core/layouts.h"
#include "network/translation.h"

namespace stridon::network {
namespace {

using enum Formula;

Rule unary(Formula formula) {
  return {[formula](Translation& t) { return Values{t.apply(formula, {t.input(0)})}; }};
}

/// Joins any number of inputs of one dtype, from the left.
ValueId join(Translation& t, Formula formula) {
  ValueId result = t.input(0);
  for (int place = 1; place < t.input_count(); ++place) {
    t.require_same_dtype(result, t.input(place));
    result = t.apply(formula, {result, t.input(place)});
  }
  return result;
}

Rule variadic(Formula formula) {
  return {[formula](Translation& t) { return Values{join(t, formula)}; }};
}

Rule binary(Formula formula, DType result = DType::none) {
  return {[=](Translation& t) {
    t.require_same_dtype(t.input(0), t.input(1));
    return Values{t.apply(formula, {t.input(0), t.input(1)}, result)};
  }};
}

Values mean(Translation& t) {
  return {t.apply(divide, {join(t, add), t.scalar(static_cast<float>(t.input_count()))})};
}

Values mod(Translation& t) {
  return binary(t.integer("fmod", 0) != 0 ? Formula::remainder : modulo).translate(t);
}

Values raise(Translation& t) { return {t.apply(power, {t.input(0), t.input(1)})}; }

Values select(Translation& t) {
  t.require_same_dtype(t.input(1), t.input(2));
  return {t.apply(where, {t.input(0), t.input(1), t.input(2)}, t.dtype(t.input(1)))};
}

Values convert(Translation& t, DType to) {
  ValueId x = t.input(0);
  // Exporters write some scalars as doubles, and cast them at once.
  const std::optional<Constant> known = t.constant(x);
  if (known && t.dtype(x) == DType::float64 && to == DType::float32) {
    const std::vector<double> wide = known->reals();
    x = t.add(Constant::of(to, t.shape(x), std::vector<float>(wide.begin(), wide.end())));
  }
  return {t.cast(x, to)};
}

Values limit(Translation& t) {
  ValueId x = t.input(0);
  const auto bound_is = [&](int place, double number) {
    if (!t.has_input(place)) return false;
    const std::optional<Constant> bound = t.constant(t.input(place));
    return bound && bound->layout.rank() == 0 && bound->reals()[0] == number;
  };
  if (is_float(t.dtype(x)) && bound_is(1, 0) && bound_is(2, 6)) return {t.apply(relu6, {x})};
  if (t.has_input(1)) x = t.apply(maximum, {x, t.input(1)});
  if (t.has_input(2)) x = t.apply(minimum, {x, t.input(2)});
  return {x};
}

Values rectify(Translation& t) {
  const ValueId x = t.input(0);
  return {is_float(t.dtype(x)) ? t.apply(relu, {x}) : t.apply(maximum, {x, t.integer_scalar(0)})};
}

ValueId times(Translation& t, ValueId x, float factor) {
  return t.apply(multiply, {x, t.scalar(factor)});
}

ValueId plus(Translation& t, ValueId x, float term) { return t.apply(add, {x, t.scalar(term)}); }

ValueId if_negative(Translation& t, ValueId x, ValueId then) {
  const ValueId negative = t.apply(less, {x, t.integer_scalar(0)}, DType::boolean);
  return t.apply(where, {negative, then, x}, t.dtype(x));
}

Values leak(Translation& t) {
  return {t.apply(leaky_relu, {t.input(0), t.scalar(t.real("alpha", 0.01F))})};
}

Values prelu(Translation& t) { return {if_negative(t, t.input(0), join(t, multiply))}; }

Values elu(Translation& t) {
  const ValueId x = t.input(0);
  return {if_negative(t, x, times(t, plus(t, t.apply(Formula::exp, {x}), -1), t.real("alpha", 1)))};
}

Values hard_sigmoid(Translation& t) {
  const ValueId line = plus(t, times(t, t.input(0), t.real("alpha", 0.2F)), t.real("beta", 0.5F));
  return {t.apply(clip, {line, t.scalar(0), t.scalar(1)})};
}

Values swish(Translation& t) {
  const ValueId x = t.input(0);
  const float alpha = t.real("alpha", 1);
  return {t.apply(multiply, {x, t.apply(sigmoid, {alpha == 1 ? x : times(t, x, alpha)})})};
}

Values mish(Translation& t) {
  const ValueId x = t.input(0);
  return {t.apply(multiply, {x, t.apply(Formula::tanh, {t.apply(softplus, {x})})})};
}

Values gaussian_unit(Translation& t) {
  const ValueId x = t.input(0);
  if (t.choice("approximate", {"none", "tanh"}) == 0) return {t.apply(gelu, {x})};
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  const ValueId cubic =
      t.apply(multiply, {x, plus(t, times(t, t.apply(multiply, {x, x}), 0.044715F), 1)});
  constexpr float factor = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return {t.apply(multiply, {x, t.apply(sigmoid, {times(t, cubic, factor)})})};
}

Values dropout(Translation& t) {
  const bool trains = t.has_input(2) && t.constant_input(2).integers() != Integers{0};
  require(!trains || (t.has_input(1) && t.constant_input(1).reals() == std::vector{0.0}),
          "dropping at random, as in training, is not supported");
  const ValueId kept = t.add(Constant::of<std::uint8_t>(DType::boolean, {}, {1}));
  return {t.input(0), t.expand(kept, t.shape(t.input(0)))};
}

/// `reduced` has extent 1 along `axes`.
ValueId apply_keepdims(Translation& t, ValueId reduced, const std::vector<int>& axes) {
  if (t.integer("keepdims", 1) != 0) return reduced;
  Dims rest;
  for (int axis = 0; axis < t.rank(reduced); ++axis) {
    if (!std::ranges::contains(axes, axis)) rest.push_back(t.shape(reduced)[axis]);
  }
  return t.reshape(reduced, rest);
}

Rule reduction(Reduction kind) {
  const auto translate = [kind](Translation& t) {
    const ValueId x = t.input(0);
    std::vector<int> axes = checked_axes(t.integers("axes", 1), t.rank(x));
    if (axes.empty() && t.integer("noop_with_empty_axes", 0) == 0) {
      for (int axis = 0; axis < t.rank(x); ++axis) axes.push_back(axis);
    }
    Dims shape = t.shape(x);
    for (const int axis : axes) shape[axis] = 1;
    const bool pools = kind == Reduction::mean && is_float(t.dtype(x)) &&
                       t.layout(x).elements() != 0 && (shape.size() == 4 || shape.size() == 5) &&
                       std::ssize(axes) == shape.size() - 2 && std::ranges::min(axes) == 2;
    const Action action = pools ? Action(global_average()) : kind;
    return Values{apply_keepdims(t, t.add(action, {x}, t.dtype(x), shape), axes)};
  };
  return {translate, {1}};
}

Values best(Translation& t, ValueId x, const TopK& op) {
  const Dims shape = Problem(op, {t.layout(x)}).outputs()[0].shape;
  return t.add(op, {x}, {{t.dtype(x), shape}, {DType::int64, shape}});
}

Values top_k(Translation& t) {
  const Integers k = t.constant_input(1).integers();
  require(k.size() == 1, "K has {} elements", k.size());
  const ValueId x = t.input(0);
  return best(t, x,
              {k[0], checked_axis(t.integer("axis", -1), t.rank(x)), t.integer("largest", 1) != 0});
}

Rule position_of(bool largest) {
  return {[largest](Translation& t) {
    const ValueId x = t.input(0);
    const int axis = checked_axis(t.integer("axis", 0), t.rank(x));
    const std::int64_t last = t.shape(x)[axis] - 1;
    const bool backwards = t.integer("select_last_index", 0) != 0;
    ValueId found =
        best(t, backwards ? t.slice(x, axis, last, last + 1, -1) : x, {1, axis, largest})[1];
    if (backwards) found = t.apply(subtract, {t.integer_scalar(last), found});
    return Values{apply_keepdims(t, found, {axis})};
  }};
}

}  // namespace

Rules arithmetic_rules() {
  return {
      {"Abs", unary(absolute)},
      {"Add", binary(add)},
      {"And", binary(logical_and)},
      {"ArgMax", position_of(true)},
      {"ArgMin", position_of(false)},
      {"Cast", {[](Translation& t) { return convert(t, onnx_dtype(t.integer("to", 0))); }}},
      {"CastLike", {[](Translation& t) { return convert(t, t.dtype(t.input(1))); }}},
      {"Ceil", unary(Formula::ceil)},
      {"Clip", {limit}},
      {"Div", binary(divide)},
      {"Dropout", {dropout, {1, 2}}},
      {"Elu", {elu}},
      {"Equal", binary(equal, DType::boolean)},
      {"Erf", unary(Formula::erf)},
      {"Exp", unary(Formula::exp)},
      {"Floor", unary(Formula::floor)},
      {"Gelu", {gaussian_unit}},
      {"Greater", binary(greater, DType::boolean)},
      {"GreaterOrEqual", binary(greater_or_equal, DType::boolean)},
      {"HardSigmoid", {hard_sigmoid}},
      {"HardSwish", unary(hardswish)},
      {"LeakyRelu", {leak}},
      {"Less", binary(less, DType::boolean)},
      {"LessOrEqual", binary(less_or_equal, DType::boolean)},
      {"Log", unary(Formula::log)},
      {"Max", variadic(maximum)},
      {"Mean", {mean}},
      {"Min", variadic(minimum)},
      {"Mish", {mish}},
      {"Mod", {mod}},
      {"Mul", binary(multiply)},
      {"Neg", unary(negate)},
      {"Not", unary(logical_not)},
      {"Or", binary(logical_or)},
      {"PRelu", {prelu}},
      {"Pow", {raise}},
      {"Reciprocal", unary(reciprocal)},
      {"ReduceL1", reduction(Reduction::l1)},
      {"ReduceL2", reduction(Reduction::l2)},
      {"ReduceMax", reduction(Reduction::max)},
      {"ReduceMean", reduction(Reduction::mean)},
      {"ReduceMin", reduction(Reduction::min)},
      {"ReduceProd", reduction(Reduction::product)},
      {"ReduceSum", reduction(Reduction::sum)},
      {"ReduceSumSquare", reduction(Reduction::sum_of_squares)},
      {"Relu", {rectify}},
      {"Round", unary(Formula::round)},
      {"Sigmoid", unary(sigmoid)},
      {"Sign", unary(sign)},
      {"Softplus", unary(softplus)},
      {"Sqrt", unary(Formula::sqrt)},
      {"Sub", binary(subtract)},
      {"Sum", variadic(add)},
      {"Swish", {swish}},
      {"Tanh", unary(Formula::tanh)},
      {"TopK", {top_k, {1}}},
      {"Where", {select}},
      {"Xor", binary(logical_xor)},
  };
}

}  // namespace stridon::network
