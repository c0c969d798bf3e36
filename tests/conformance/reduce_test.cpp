#include <gtest/gtest.h>

#include <cmath>

#include "conformance/layer_trial.h"
#include "conformance/random_layouts.h"
#include "ops/reduce/problem.h"

namespace stridon::test {
namespace {

using enum DType;
using enum Reduction;

double plain_extreme(bool greatest, DType dtype, const std::vector<double>& terms) {
  double high = HUGE_VAL;
  double low = -high;
  if (!is_float(dtype)) {
    const bool is_signed = dtype != boolean && dtype != uint8;
    high = dtype == boolean ? 1 : std::exp2(bits(dtype) - is_signed) - 1;
    low = is_signed ? -high - 1 : 0;
  }
  double best = greatest ? low : high;
  for (const double term : terms) {
    if (std::isnan(term) || (greatest ? term > best : term < best)) best = term;
  }
  return best;
}

Answer plain_reduction(Reduction reduction, DType dtype, const std::vector<double>& terms) {
  if (reduction == max || reduction == min) return {plain_extreme(reduction == max, dtype, terms)};
  const auto count = static_cast<double>(terms.size());
  double total = reduction == product;
  double magnitudes = 0;
  for (double term : terms) {
    if (reduction == l1) term = std::abs(term);
    if (reduction == l2 || reduction == sum_of_squares) term *= term;
    total = reduction == product ? total * term : total + term;
    magnitudes += std::abs(term);
  }
  if (reduction == mean) {
    magnitudes /= count;
    total /= count;
  }
  if (reduction == l2) total = std::sqrt(total);
  if (reduction == l2 || reduction == product) magnitudes = std::abs(total);
  if (!is_float(dtype)) return {Values(dtype, {1}, {std::isnan(total) ? 0 : total}).number(0)};
  // Long sums are trees of short ones, so their error must not grow with their length.
  return {total, (std::min(count, 64.0) + 4) * rounding * magnitudes};
}

LayerCase case_of(const ReduceProblem& problem) {
  const auto data = [problem](int input, std::int64_t place) {
    const double u = noise(input, place);
    if (problem.reduction == product)
      return u < 0.004 ? 2.0 : (u < 0.5 && problem.x.dtype != uint8 ? -1.0 : 1.0);
    return is_float(problem.x.dtype) ? 4 * u - 1.5 : std::floor(200 * u) - 80;
  };
  return {formatted("reduction {}", static_cast<int>(problem.reduction)),
          {problem.x},
          problem.y,
          [problem](const DeviceInfo& device) { return reduce_recipe(problem, device); },
          data,
          [problem](const auto& inputs) {
            std::vector<std::vector<double>> terms(problem.y.elements());
            for (std::int64_t i = 0; i < problem.x.elements(); ++i) {
              terms[place_of(problem.y.shape, coordinates_of(problem.x.shape, i))].push_back(
                  inputs[0][i]);
            }
            std::vector<Answer> answers;
            answers.reserve(terms.size());
            for (const auto& each : terms) {
              answers.push_back(plain_reduction(problem.reduction, problem.x.dtype, each));
            }
            return answers;
          }};
}

LayerCase case_of(Reduction reduction, const std::string& x, const Dims& shape) {
  const Layout layout = Layout::parse(x);
  return case_of({reduction, layout, layout.dense_like(layout.dtype, shape)});
}

TEST(Reduce, AlongRows) {
  // These share their kernels, with teams from one thread to a block, and then several blocks.
  for (const std::int64_t rows : {1, 70}) {
    for (const std::int64_t length : {8, 96, 1000}) {
      expect_answers(case_of(mean, formatted("float16[{},{}]", rows + 1, length), {rows + 1, 1}),
                     Emulated::both);
    }
  }
  expect_answers(case_of(mean, "float16[140000]", {1}), Emulated::wave32);
}

TEST(Reduce, DownColumns) {
  for (const std::string x :
       {"float32[2,24,7,7]:last", "float32[3,520,2,3]:last", "float32[1,8,31,33]:last"}) {
    const Dims shape = Layout::parse(x).shape;
    expect_answers(case_of(sum, x, {shape[0], shape[1], 1, 1}), Emulated::both);
  }
  expect_answers(case_of(sum, "float32[9000,20]", {1, 20}), Emulated::neither);
}

TEST(Reduce, OverAxesThatLieApart) {
  expect_answers(case_of(l2, "int32[40,3,5]", {1, 3, 1}), Emulated::wave64);
  expect_answers(case_of(max, "bfloat16[3,4,70]", {1, 4, 1}), Emulated::neither);
}

TEST(Reduce, NanWins) {
  for (const Reduction reduction : {min, max, sum}) {
    for (const Dims& shape : {Dims{37, 1}, Dims{1, 83}}) {
      LayerCase tested = case_of(reduction, "float32[37,83]", shape);
      tested.data = [](int, std::int64_t place) {
        const double u = noise(0, place);
        return u < 0.005 ? NAN : (u < 0.01 ? -HUGE_VAL : u);
      };
      expect_answers(tested,
                     reduction == min && shape[1] == 1 ? Emulated::wave32 : Emulated::neither);
    }
  }
}

TEST(Reduce, NothingGivesTheNeutralValue) {
  for (const Reduction reduction : {sum, mean, max, min, product, l2}) {
    for (const std::string dtype : {"float16", "int8"}) {
      expect_answers(case_of(reduction, dtype + "[2,0]", {2, 1}), Emulated::neither);
    }
  }
  expect_answers(case_of(min, "bool[2,0]", {2, 1}), Emulated::neither);
  expect_answers(case_of(sum, "float32[0,3]", {0, 1}), Emulated::both);
}

TEST(Reduce, AgreesOnRandomProblems) {
  for_random_cases(80, [](Random& dice) {
    const DType dtype =
        dice.pick({float16, bfloat16, float32, float32, boolean, uint8, int16, int32, int64});
    const Reduction reduction =
        dtype == boolean ? dice.pick({max, min}) : static_cast<Reduction>(dice.between(0, 7));
    const Dims shape = random_shape(dice, static_cast<int>(dice.between(0, 6)), 3000);
    Dims kept;
    for (const std::int64_t extent : shape) kept.push_back(dice.one_in(2) ? 1 : extent);
    expect_answers(case_of({reduction, awkward_layout(dice, Role::input, dtype, shape),
                            awkward_layout(dice, Role::output, dtype, kept)}),
                   Emulated::neither);
  });
}

TEST(Reduce, RefusesBadProblems) {
  EXPECT_THROW(case_of(sum, "float32[4,6]", {2, 1}).recipe({}), ValueError);
  EXPECT_THROW(case_of(sum, "bool[4]", {1}).recipe({}), TypeError);
  EXPECT_THROW(case_of(sum, "float64[4]", {1}).recipe({}), TypeError);
}

TEST(Reduce, CompilesForEachTarget) {
  expect_each_target_compiles(case_of(min, "bfloat16[49,64]", {1, 64}));
}

}  // namespace
}  // namespace stridon::test
