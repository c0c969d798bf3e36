#include <gtest/gtest.h>

#include "conformance/layer_trial.h"
#include "conformance/plain_formulas.h"
#include "conformance/random_layouts.h"

namespace stridon::test {
namespace {

using enum DType;

double plain_cast(double value, DType dtype) {
  if (dtype == boolean) return value != 0;
  if (is_float(dtype)) return round_to(dtype, value);
  Values stored(dtype, {1});
  const double limit = dtype == int64 ? 0x1p62 : 0x1p31;
  stored.set_number(0, std::isnan(value) ? 0 : std::clamp(value, -limit, limit - 1));
  return stored.number(0);
}

/// For one formula of exact operands. Only an activation that gates its input may err by a few
/// roundings of that input, and results may be lost below the normal numbers.
double formula_bound(Formula formula, double a, double result) {
  const bool exact = formula < Formula::exp
                         ? formula != Formula::power
                         : formula >= Formula::relu && formula <= Formula::leaky_relu;
  if (exact) return 0;
  const double gated = formula >= Formula::hardswish ? std::abs(a) : 0;
  return 8 * rounding * std::max(std::abs(result), gated) + 0x1p-120;
}

Answer evaluate(const ElementwiseProblem& problem, const std::vector<double>& inputs) {
  std::vector<double> values;
  std::vector<bool> reals;
  double bound = 0;
  for (const Expression::Term& term : problem.expression.terms) {
    const auto [a, b, c] = term.operands;
    bool real = is_float(term.dtype);
    if (term.formula == Formula::input) {
      real = is_float(problem.inputs[a].dtype);
      values.push_back(inputs[a]);
    } else if (term.formula == Formula::constant) {
      values.push_back(real ? term.real : static_cast<double>(term.integer));
    } else if (term.formula == Formula::cast) {
      values.push_back(plain_cast(values[a], term.dtype));
    } else {
      real = term.formula >= Formula::floor;
      for (int i = term.formula == Formula::where; i < kernel::operand_count(term.formula); ++i) {
        real = real || reals[term.operands[i]];
      }
      const double result = plain_formula(term.formula, !real, values[a], values[b], values[c]);
      bound = formula_bound(term.formula, values[a], result);
      values.push_back(real && bound == 0 ? round_to(float32, result) : result);
    }
    reals.push_back(real);
  }
  const DType y = problem.y.dtype;
  return {is_float(y) ? values.back() : plain_cast(values.back(), y), bound};
}

double small_integer(int input, std::int64_t place) {
  return std::floor(noise(input, place) * 9) - 4;
}

/// Only the last term of the expression may be inexact.
LayerCase case_of(const ElementwiseProblem& problem,
                  const std::function<double(int, std::int64_t)>& data = small_integer) {
  std::string text = "formulas";
  for (const auto& term : problem.expression.terms) {
    text += formatted(" {}", static_cast<int>(term.formula));
  }
  return {text,
          problem.inputs,
          problem.y,
          [problem](const DeviceInfo& device) { return elementwise_recipe(problem, device); },
          data,
          [problem](const auto& inputs) {
            std::vector<Answer> answers;
            for (std::int64_t place = 0; place < problem.y.elements(); ++place) {
              const Dims at = coordinates_of(problem.y.shape, place);
              std::vector<double> operands(inputs.size());
              for (std::size_t i = 0; i < inputs.size(); ++i) {
                operands[i] = inputs[i][place_of(problem.inputs[i].shape, at)];
              }
              answers.push_back(evaluate(problem, operands));
            }
            return answers;
          }};
}

ElementwiseProblem single_formula(Formula formula, DType dtype, std::int64_t count) {
  const Layout layout = Layout::contiguous(dtype, {count});
  ElementwiseProblem problem{{}, {layout, layout, layout}, layout};
  for (int input = 0; input < 3; ++input) problem.expression.input(input);
  problem.expression.apply(formula, 0, 1, 2);
  return problem;
}

/// Every pair of special numbers, and then numbers of many magnitudes.
double telling_real(int input, std::int64_t place) {
  constexpr double specials[] = {NAN, HUGE_VAL, -HUGE_VAL, 0,     -0.0, 1,
                                 -1,  0.5,      -2.5,      1e-40, 3e9,  -200};
  constexpr std::int64_t count = std::ssize(specials);
  if (input < 2 && place < count * count)
    return specials[input == 0 ? place % count : place / count];
  return (noise(input, place) - 0.5) * std::exp2(std::floor(noise(input + 8, place) * 12) - 5);
}

constexpr int first_formula = static_cast<int>(Formula::negate);
constexpr int formula_end = static_cast<int>(Formula::gelu) + 1;

TEST(Elementwise, ComputesEachFormula) {
  for (int number = first_formula; number < formula_end; ++number) {
    const auto formula = static_cast<Formula>(number);
    expect_answers(case_of(single_formula(formula, float32, 1003), telling_real),
                   Emulated::neither);
    if (!kernel::takes_integers(formula)) continue;
    for (const DType dtype : {int32, int64}) {
      expect_answers(case_of(single_formula(formula, dtype, 301)), Emulated::neither);
    }
  }
}

// The same for the kernels' arithmetic, without a compilation for each formula.
TEST(Elementwise, KernelsComputeEachFormula) {
  kernel::static_for<formula_end, first_formula>([]<int Number>() {
    constexpr auto formula = static_cast<Formula>(Number);
    for (std::int64_t place = 0; place < 1000; ++place) {
      const auto operand = [&](int input) {
        return static_cast<float>(telling_real(input, place));
      };
      const double exact = plain_formula(formula, false, operand(0), operand(1), operand(2));
      ASSERT_TRUE(agrees(kernel::compute<formula>(operand(0), operand(1), operand(2)),
                         {exact, formula_bound(formula, operand(0), exact)}, float32))
          << "formula " << Number << " of " << operand(0) << " and " << operand(1);
    }
  });
}

TEST(Elementwise, CastsSpecialFloats) {
  for (const DType dtype : {boolean, int8, uint8, int16, int32, float16, bfloat16}) {
    ElementwiseProblem problem{
        {}, {Layout::parse("float32[400]")}, Layout::contiguous(dtype, {400})};
    problem.expression.input(0);
    expect_answers(case_of(problem, telling_real),
                   dtype == int32 ? Emulated::wave64 : Emulated::neither);
  }
}

TEST(Elementwise, KeepsEveryBitOfAnInt64) {
  Expression e;
  const auto large = e.integer((std::int64_t{1} << 62) + 1);
  const auto sum = e.apply(Formula::add, e.input(0), large);
  e.apply(Formula::subtract, sum, e.integer(std::int64_t{1} << 62));
  LayerCase tested = case_of({e, {Layout::parse("int32[3]")}, Layout::parse("int64[3]")},
                             [](int, std::int64_t place) { return static_cast<double>(place); });
  tested.reference = [](const auto&) { return std::vector<Answer>{{1}, {2}, {3}}; };
  expect_answers(tested, Emulated::neither);
}

/// silu(x * gate + residual), as after a squeeze and excitation.
LayerCase gated_residual(const std::string& x, const std::string& gate) {
  Expression e;
  const auto gated = e.apply(Formula::multiply, e.input(0), e.input(1));
  e.apply(Formula::silu, e.apply(Formula::add, gated, e.input(2)));
  return case_of({e, {Layout::parse(x), Layout::parse(gate), Layout::parse(x)}, Layout::parse(x)});
}

TEST(Elementwise, FusesBroadcastChains) {
  expect_answers(gated_residual("float16[2,72,23,11]:last", "float16[2,72,1,1]"), Emulated::wave32);
  expect_answers(gated_residual("float32[2,5,62,34]", "bfloat16[5,1,1]"), Emulated::wave64);
  expect_answers(gated_residual("float32[3,2,3301]", "float32[]"), Emulated::neither);
  expect_answers(gated_residual("float16[3,0,5]", "float16[5]"), Emulated::both);
}

LayerCase mixed_types() {
  Expression e;
  const auto cube = e.apply(Formula::power, e.input(0), e.real(3));
  const auto small = e.apply(Formula::less, e.cast(cube, int8), e.input(1));
  e.apply(Formula::where, small, e.input(2), e.integer(-7));
  return case_of({e,
                  {Layout::parse("bfloat16[6,40]:(1,6)"), Layout::parse("int64[40]:(-1)"),
                   Layout::parse("bool[6,40]")},
                  Layout::parse("int16[6,40]")});
}

TEST(Elementwise, MixesTypesAndStrides) { expect_answers(mixed_types(), Emulated::wave32); }

TEST(Elementwise, AgreesOnRandomExpressions) {
  for_random_cases(60, [](Random& dice) {
    const auto any_dtype = [&] {
      return dice.pick(
          {boolean, int8, uint8, int16, int32, int64, float16, bfloat16, float32, float32});
    };
    const Dims shape = random_shape(dice, static_cast<int>(dice.between(0, 6)), 1500);
    ElementwiseProblem problem{{}, {}, awkward_layout(dice, Role::output, any_dtype(), shape)};
    Expression& e = problem.expression;
    for (auto left = dice.between(1, max_expression_inputs); left > 0; --left) {
      Dims own;
      for (auto axis = dice.one_in(3) ? dice.between(0, shape.size()) : 0; axis < shape.size();
           ++axis) {
        own.push_back(dice.one_in(4) ? 1 : shape[static_cast<int>(axis)]);
      }
      problem.inputs.push_back(awkward_layout(dice, Role::input, any_dtype(), own));
      e.input(static_cast<int>(problem.inputs.size()) - 1);
    }
    dice.one_in(2) ? e.real(1.5F) : e.integer(3);
    for (auto left = dice.between(1, 8); left > 0; --left) {
      using enum Formula;
      const int last = static_cast<int>(e.terms.size()) - 1;
      const auto any = [&] { return static_cast<int>(dice.between(0, last)); };
      const std::array operands{last, any(), any()};
      e.add({dice.pick({add, add, subtract, negate, maximum, clip, where, less, logical_or, floor}),
             operands});
      if (dice.one_in(5)) e.cast(last + 1, any_dtype());
    }
    expect_answers(case_of(problem), Emulated::neither);
  });
}

TEST(Elementwise, RefusesBadProblems) {
  const Layout y = Layout::parse("float32[2,3]");
  const Expression copy{{{Formula::input}}};
  EXPECT_THROW(elementwise_recipe({{}, {y}, y}, {}), ValueError);
  EXPECT_THROW(elementwise_recipe({copy, {}, y}, {}), ValueError);
  EXPECT_THROW(elementwise_recipe({{{{Formula::negate}}}, {y}, y}, {}), ValueError);
  EXPECT_THROW(elementwise_recipe({copy, {Layout::parse("float32[2]")}, y}, {}), ValueError);
  EXPECT_THROW(elementwise_recipe({copy, {Layout::parse("float64[3]")}, y}, {}), TypeError);
}

TEST(Elementwise, CompilesForEachTarget) {
  Expression e;
  auto value = e.input(0);
  for (const Formula formula :
       {Formula::absolute, Formula::floor, Formula::round, Formula::sqrt, Formula::log,
        Formula::tanh, Formula::softplus, Formula::power, Formula::modulo, Formula::minimum}) {
    value = e.apply(formula, value, 0);
  }
  e.apply(Formula::add, e.cast(value, int64), e.integer(1));
  expect_each_target_compiles(
      case_of({e, {Layout::parse("float16[5]")}, Layout::parse("bool[5]")}));
}

}  // namespace
}  // namespace stridon::test
