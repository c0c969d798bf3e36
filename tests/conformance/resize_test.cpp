#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "conformance/layer_trial.h"
#include "conformance/random_layouts.h"
#include "ops/resize/problem.h"

namespace stridon::test {
namespace {

using enum DType;
using enum Interpolation;
using enum ResizeCoordinates;

/// Each is one division of exact numbers, so that a tie comes out as one.
double plain_coordinate(const ResizeProblem& problem, int axis, double i) {
  const auto in = static_cast<double>(problem.x.shape[axis]);
  const auto out = static_cast<double>(problem.y.shape[axis]);
  const double length = problem.scales.empty() ? out : problem.scales[axis] * in;
  if (in == out && length == out) return i;
  const double centred = (i + 0.5) * in - length / 2;
  switch (problem.coordinates) {
    case half_pixel: return centred / length;
    case half_pixel_symmetric: return (centred + in * (length - out) / 2) / length;
    case pytorch_half_pixel: return out > 1 ? centred / length : 0;
    case align_corners: return out > 1 ? i * (in - 1) / (out - 1) : 0;
    case asymmetric: return i * in / length;
    default: return (i + 0.5) * in / length;
  }
}

double plain_nearest(ResizeRounding rounding_mode, double coordinate) {
  switch (rounding_mode) {
    case ResizeRounding::round_prefer_floor: return std::ceil(coordinate - 0.5);
    case ResizeRounding::round_prefer_ceil: return std::floor(coordinate + 0.5);
    case ResizeRounding::floor: return std::floor(coordinate);
    default: return std::ceil(coordinate);
  }
}

/// The output at `at`, whose coordinates before `axis` are already those of an input.
double plain_sample(const ResizeProblem& problem, const std::vector<double>& x, Dims at, int axis) {
  if (axis == at.size()) return x[place_of(problem.x.shape, at)];
  double coordinate = plain_coordinate(problem, axis, static_cast<double>(at[axis]));
  if (problem.interpolation == nearest) coordinate = plain_nearest(problem.rounding, coordinate);
  coordinate = std::clamp(coordinate, 0.0, static_cast<double>(problem.x.shape[axis] - 1));
  const double weight = coordinate - std::floor(coordinate);
  at[axis] = static_cast<std::int64_t>(coordinate);
  const double low = plain_sample(problem, x, at, axis + 1);
  if (weight == 0) return low;
  ++at[axis];
  return low * (1 - weight) + plain_sample(problem, x, at, axis + 1) * weight;
}

constexpr double largest_input = 100;

LayerCase case_of(const ResizeProblem& problem) {
  // Four roundings along each of three axes.
  const double bound = problem.interpolation == linear ? 12 * rounding * largest_input : 0;
  return {formatted("interpolation {}, coordinates {}, rounding {}, {} scales",
                    static_cast<int>(problem.interpolation), static_cast<int>(problem.coordinates),
                    static_cast<int>(problem.rounding), problem.scales.size()),
          {problem.x},
          problem.y,
          [problem](const DeviceInfo& device) { return resize_recipe(problem, device); },
          [](int input, std::int64_t place) { return largest_input * noise(input, place); },
          [problem, bound](const auto& inputs) {
            std::vector<Answer> answers;
            answers.reserve(problem.y.elements());
            for (std::int64_t i = 0; i < problem.y.elements(); ++i) {
              answers.push_back(
                  {plain_sample(problem, inputs[0], coordinates_of(problem.y.shape, i), 0), bound});
            }
            return answers;
          }};
}

ResizeProblem resizing(Interpolation interpolation, const std::string& x, const Dims& shape) {
  const Layout layout = Layout::parse(x);
  return {.interpolation = interpolation, .x = layout, .y = layout.dense_like(layout.dtype, shape)};
}

TEST(Resize, WithChannelsLast) {
  expect_answers(case_of(resizing(linear, "float16[2,24,3,4,5]:last", {2, 24, 6, 8, 10})),
                 Emulated::wave32);
  expect_answers(case_of(resizing(nearest, "float16[2,16,5,7]:last", {2, 16, 10, 14})),
                 Emulated::wave64);
  expect_answers(case_of(resizing(linear, "float32[1,1100,3]:last", {1, 1100, 5})),
                 Emulated::neither);
}

TEST(Resize, WithChannelsFirstInEachMode) {
  for (int mode = 0; mode <= static_cast<int>(tf_half_pixel_for_nn); ++mode) {
    for (int variant = 0; variant < 5; ++variant) {
      ResizeProblem problem =
          resizing(variant == 4 ? linear : nearest, "float32[2,9,6]", {2, 6, 20});
      problem.coordinates = static_cast<ResizeCoordinates>(mode);
      problem.rounding = static_cast<ResizeRounding>(variant % 4);
      expect_answers(case_of(problem), variant == 4 ? Emulated::wave64 : Emulated::wave32);
    }
  }
}

TEST(Resize, TakesRowsLongerThanAStrip) {
  for (const Interpolation interpolation : {nearest, linear}) {
    expect_answers(case_of(resizing(interpolation, "float32[2,700]", {3, 2300})),
                   Emulated::neither);
    expect_answers(case_of(resizing(interpolation, "bfloat16[5000]", {1203})), Emulated::neither);
    expect_answers(case_of(resizing(interpolation, "float32[5000]", {3})), Emulated::neither);
  }
}

TEST(Resize, UsesTheScaleAndNotTheExtents) {
  ResizeProblem problem = resizing(linear, "float32[5]", {2});
  problem.coordinates = asymmetric;
  problem.scales = {0.5};
  LayerCase tested = case_of(problem);
  tested.data = [](int, std::int64_t place) {
    return place == 3 ? HUGE_VAL : static_cast<double>(place + 1);
  };
  // The second output lies at 2 and not 2.5, so it gives no weight to the inf beside it.
  tested.reference = [](const auto&) { return std::vector<Answer>{{1}, {3}}; };
  expect_answers(tested, Emulated::neither);
}

TEST(Resize, AgreesOnRandomProblems) {
  for_random_cases(80, [](Random& dice) {
    ResizeProblem problem{dice.pick({nearest, linear}),
                          static_cast<ResizeCoordinates>(dice.between(0, 5)),
                          static_cast<ResizeRounding>(dice.between(0, 3))};
    const DType dtype = problem.interpolation == linear
                            ? dice.pick({float16, bfloat16, float32})
                            : dice.pick({uint8, float16, float32, int64});
    const Dims shape = random_shape(dice, static_cast<int>(dice.between(1, 5)), 400);
    const bool scaled = dice.one_in(2);
    Dims result = shape;
    for (int axis = 0, left = 3; axis < shape.size(); ++axis) {
      const bool resized = left > 0 && shape[axis] > 0 && !dice.one_in(3);
      const double scale = resized ? static_cast<double>(dice.between(3, 20)) / 8 : 1;
      left -= resized;
      result[axis] = static_cast<std::int64_t>(static_cast<double>(shape[axis]) * scale);
      if (scaled) problem.scales.push_back(scale);
    }
    problem.x = awkward_layout(dice, Role::input, dtype, shape);
    problem.y = awkward_layout(dice, Role::output, dtype, result);
    expect_answers(case_of(problem), Emulated::neither);
  });
}

TEST(Resize, RefusesBadProblems) {
  EXPECT_THROW(resize_recipe(resizing(linear, "int32[2]", {4}), {}), TypeError);
  EXPECT_THROW(resize_recipe(resizing(nearest, "int32[0]", {4}), {}), ValueError);
  EXPECT_THROW(resize_recipe(resizing(nearest, "int32[2,2,2,2]", {3, 3, 3, 3}), {}), ValueError);
  for (const double scale : {-2.0, 1e30, double{NAN}}) {
    ResizeProblem problem = resizing(linear, "float32[2]", {4});
    problem.scales = {scale};
    EXPECT_THROW(resize_recipe(problem, {}), ValueError);
  }
}

TEST(Resize, CompilesForEachTarget) {
  expect_each_target_compiles(case_of(resizing(linear, "bfloat16[2,8,4,4]:last", {2, 8, 8, 8})));
}

}  // namespace
}  // namespace stridon::test
