#include <gtest/gtest.h>

#include <map>

#include "conformance/layer_trial.h"
#include "conformance/plain_formulas.h"
#include "conformance/random_layouts.h"
#include "ops/normalize/problem.h"

namespace stridon::test {
namespace {

using enum DType;
using enum Normalization;

/// The bounds allow 16 roundings in each sum, and so in the mean, whose error every output shares.
std::vector<Answer> plain_normalization(const NormalizeProblem& problem,
                                        const std::vector<double>& x) {
  const auto count = static_cast<double>(x.size());
  const bool exponentials = problem.normalization >= softmax;
  double centre = exponentials ? -HUGE_VAL : 0;
  double magnitude = 0;
  for (const double value : x) {
    if (exponentials) centre = std::max(centre, value);
    if (problem.normalization == standard) centre += value / count;
    magnitude += std::abs(value) / count;
  }
  double spread = 0;
  for (const double value : x) {
    spread += exponentials ? std::exp(value - centre) : std::pow(value - centre, 2) / count;
  }
  std::vector<Answer> answers;
  for (const double value : x) {
    const double distance = value - centre;
    if (problem.normalization == softmax) {
      const double y = std::exp(distance) / spread;
      answers.push_back({y, y == 0 ? 0 : (16 - distance) * rounding * y + 0x1p-120});
    } else if (problem.normalization == log_softmax) {
      const double y = distance - std::log(spread);
      answers.push_back({y, (16 - 4 * y) * rounding});
    } else {
      const double factor = 1 / std::sqrt(spread + problem.epsilon);
      answers.push_back(
          {distance * factor, 16 * rounding * (std::abs(distance) + magnitude) * factor});
    }
  }
  return answers;
}

std::vector<Answer> reference(const NormalizeProblem& problem,
                              const std::vector<std::vector<double>>& inputs) {
  const Dims& shape = problem.x.shape;
  std::map<std::int64_t, std::vector<std::int64_t>> sets;
  for (std::int64_t place = 0; place < problem.x.elements(); ++place) {
    Dims at = coordinates_of(shape, place);
    for (const std::int64_t axis : problem.axes) {
      std::int64_t& index = at[static_cast<int>(axis)];
      index = axis == 1 ? index / (shape[1] / problem.groups) : 0;
    }
    sets[place_of(shape, at)].push_back(place);
  }
  std::vector<Answer> answers(problem.x.elements());
  for (const auto& [first, places] : sets) {
    std::vector<double> x;
    for (const std::int64_t place : places) x.push_back(inputs[0][place]);
    const std::vector<Answer> normalized = plain_normalization(problem, x);
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Dims at = coordinates_of(shape, places[i]);
      const double scale =
          problem.scale.present() ? inputs[1][place_of(problem.scale.shape, at)] : 1;
      const double bias = problem.bias.present() ? inputs[2][place_of(problem.bias.shape, at)] : 0;
      const double scaled = normalized[i].value * scale;
      Answer y{scaled + bias, normalized[i].bound * std::abs(scale) +
                                  2 * rounding * (std::abs(scaled) + std::abs(bias))};
      if (problem.activation != Activation::none) {
        constexpr double steepest_slope = 1.5;
        y = {plain_formula(formula_of(problem.activation), false, y.value, problem.negative_slope),
             steepest_slope * y.bound + 8 * rounding * std::max(std::abs(y.value), 0.5)};
      }
      answers[places[i]] = y;
    }
  }
  return answers;
}

LayerCase case_of(NormalizeProblem problem, double offset = 0) {
  if (!problem.y.present()) problem.y = problem.x;
  return {formatted("normalization {} over {} in {} groups, activation {}",
                    static_cast<int>(problem.normalization), problem.axes, problem.groups,
                    static_cast<int>(problem.activation)),
          {problem.x, problem.scale, problem.bias},
          problem.y,
          [problem](const DeviceInfo& device) { return normalize_recipe(problem, device); },
          [offset](int input, std::int64_t place) {
            return 8 * noise(input, place) - 3 + (input == 0 ? offset : 0);
          },
          [problem](const auto& inputs) { return reference(problem, inputs); }};
}

/// With a scale and a bias for each channel.
NormalizeProblem by_channel(const std::string& x, const Dims& axes, std::int64_t groups = 1) {
  const Layout layout = Layout::parse(x);
  const Layout channels = Layout::contiguous(layout.dtype, {layout.shape[1], 1, 1});
  return {.axes = axes, .groups = groups, .x = layout, .scale = channels, .bias = channels};
}

TEST(Normalize, LayersWithChannelsLast) {
  expect_answers(case_of(by_channel("float16[2,96,17,19]:last", {1})), Emulated::wave32);
  expect_answers(case_of(by_channel("float32[1,768,3,2]:last", {1})), Emulated::wave64);
}

TEST(Normalize, LayersWithChannelsFirst) {
  expect_answers(case_of(by_channel("bfloat16[2,96,6,12]", {1})), Emulated::both);
  expect_answers(case_of(by_channel("float32[1,200,7,7]", {1})), Emulated::neither);
}

TEST(Normalize, InstancesAndGroups) {
  NormalizeProblem grouped = by_channel("float16[2,16,45,43]:last", {1, 2, 3}, 4);
  grouped.activation = Activation::silu;
  expect_answers(case_of(grouped), Emulated::wave32);
  expect_answers(case_of(by_channel("float32[1,8,100,90]:last", {2, 3})), Emulated::neither);
  expect_answers(case_of(by_channel("float32[2,6,10,6]", {1, 2, 3}, 2)), Emulated::wave64);
  expect_answers(case_of(by_channel("float32[1,2,270,260]", {2, 3})), Emulated::neither);
}

TEST(Normalize, KeepsASmallVarianceAboutALargeMean) {
  expect_answers(case_of(by_channel("float32[1,768,3,2]:last", {1}), 3000), Emulated::wave64);
  expect_answers(case_of(by_channel("float32[1,4,90,80]:last", {2, 3}), 3000), Emulated::wave64);
}

TEST(Normalize, SoftmaxTakesInfinitiesAndLargeNumbers) {
  for (const Normalization kind : {softmax, log_softmax}) {
    for (const std::int64_t length : {1000, 20000, 70000}) {
      const std::int64_t rows = length > 1000 ? 1 : 5;
      LayerCase tested = case_of(
          {.normalization = kind, .axes = {1}, .x = Layout::contiguous(float32, {rows, length})});
      // Rows 1 to 3 have an inf, a NaN, and nothing but -inf.
      tested.data = [length](int, std::int64_t place) -> double {
        if (place == length + 5) return HUGE_VAL;
        if (place == 2 * length + 7) return NAN;
        const bool masked = place / length == 3 || place < length / 2;
        return masked ? -HUGE_VAL : 500 + 20 * noise(0, place);
      };
      const bool emulated = length == (kind == softmax ? 1000 : 20000);
      expect_answers(tested, emulated ? Emulated::wave32 : Emulated::neither);
    }
  }
}

TEST(Normalize, LogSoftmaxKeepsItsDigitsNearZero) {
  for (const std::int64_t length : {1000, 20000, 70000}) {
    LayerCase tested = case_of({.normalization = log_softmax,
                                .axes = {1},
                                .x = Layout::contiguous(float32, {length > 1000 ? 1 : 5, length})});
    // Row 0 has one maximum far above the rest, and row 1 has two.
    tested.data = [length](int, std::int64_t place) {
      return place == 700 || place == length || place == length + 9 ? 0 : -28 - noise(0, place);
    };
    tested.reference = [length, plain = tested.reference](const auto& inputs) {
      std::vector<Answer> answers = plain(inputs);
      double rest = 0;
      for (std::int64_t i = 0; i < length; ++i) rest += i == 700 ? 0 : std::exp(inputs[0][i]);
      answers[700] = {-std::log1p(rest), 64 * rounding * rest};
      return answers;
    };
    expect_answers(tested, length < 70000 ? Emulated::wave32 : Emulated::neither);
  }
}

TEST(Normalize, AgreesOnRandomProblems) {
  for_random_cases(60, [](Random& dice) {
    const Dims shape = random_shape(dice, static_cast<int>(dice.between(1, 5)), 2000);
    const auto layout = [&](Role role, const Dims& own) {
      const DType dtype = dice.pick({float16, bfloat16, float32, float32});
      return awkward_layout(dice, role, dtype, own);
    };
    const auto coefficients = [&] {
      Dims own;
      for (const std::int64_t extent : shape) own.push_back(dice.one_in(2) ? 1 : extent);
      return dice.one_in(3) ? Layout{} : layout(Role::input, own);
    };
    NormalizeProblem problem{
        .normalization = static_cast<Normalization>(dice.between(0, 3)),
        .activation = static_cast<Activation>(dice.one_in(2) ? 0 : dice.between(0, 7)),
        .x = layout(Role::input, shape),
        .scale = coefficients(),
        .bias = coefficients(),
        .y = layout(Role::output, shape)};
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (dice.one_in(2)) continue;
      problem.axes.push_back(axis);
      if (const int groups = dice.pick({2, 3}); axis == 1 && shape[1] % groups == 0)
        problem.groups = groups;
    }
    expect_answers(case_of(problem), Emulated::neither);
  });
}

TEST(Normalize, RefusesBadProblems) {
  EXPECT_THROW(case_of(by_channel("float32[1,6,2,2]", {4})).recipe({}), ValueError);
  EXPECT_THROW(case_of(by_channel("float32[1,6,2,2]", {1}, 4)).recipe({}), ValueError);
  EXPECT_THROW(case_of(by_channel("float32[1,6,2,2]", {2, 3}, 2)).recipe({}), ValueError);
  EXPECT_THROW(case_of(by_channel("float32[1,6,2,2,2]", {1})).recipe({}), ValueError);
  EXPECT_THROW(case_of(by_channel("int32[1,6,2,2]", {1})).recipe({}), TypeError);
}

TEST(Normalize, CompilesForEachTarget) {
  expect_each_target_compiles(case_of(by_channel("float16[2,96,7,7]:last", {1})));
}

}  // namespace
}  // namespace stridon::test
