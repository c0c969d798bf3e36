#include <gtest/gtest.h>

#include <cmath>

#include "conformance/layer_trial.h"
#include "conformance/random_layouts.h"
#include "ops/gather/problem.h"

namespace stridon::test {
namespace {

using enum DType;

std::vector<Answer> reference(const GatherProblem& problem,
                              const std::vector<std::vector<double>>& inputs) {
  const std::int64_t extent = problem.x.shape[problem.axis];
  std::vector<Answer> answers;
  for (std::int64_t place = 0; place < problem.y.elements(); ++place) {
    const Dims at = coordinates_of(problem.y.shape, place);
    Dims in_indices = at;
    Dims in_x = at;
    if (!problem.by_element) {
      const auto* const after = at.begin() + problem.axis + problem.indices.rank();
      in_indices = {at.begin() + problem.axis, after};
      in_x = {at.begin(), at.begin() + problem.axis};
      in_x.push_back(0);
      for (const auto* each = after; each != at.end(); ++each) in_x.push_back(*each);
    }
    const auto index =
        static_cast<std::int64_t>(inputs[1][place_of(problem.indices.shape, in_indices)]);
    in_x[problem.axis] = index < 0 ? index + extent : index;
    const bool found = index >= -extent && index < extent;
    answers.push_back({found ? inputs[0][place_of(problem.x.shape, in_x)] : 0});
  }
  return answers;
}

/// Some indices are just out of range, and some far.
LayerCase case_of(const GatherProblem& problem) {
  const auto data = [problem](int input, std::int64_t place) {
    const double u = noise(input, place);
    if (input == 0) return std::floor(1 + 120 * u);
    const double far = problem.indices.dtype == int64 ? 0x1p32 : 0x1p30;
    if (u < 0.1) return u < 0.05 ? -far : far;
    const auto reach = static_cast<double>(problem.x.shape[problem.axis] + 1);
    return std::floor((2 * noise(2, place) - 1) * reach);
  };
  return {formatted("gather along {}, by element: {}", problem.axis, problem.by_element),
          {problem.x, problem.indices},
          problem.y,
          [problem](const DeviceInfo& device) { return gather_recipe(problem, device); },
          data,
          [problem](const auto& inputs) { return reference(problem, inputs); }};
}

LayerCase case_of(int axis, bool by_element, const char* x, const char* indices, const char* y) {
  return case_of({axis, by_element, Layout::parse(x), Layout::parse(indices), Layout::parse(y)});
}

TEST(Gather, TakesSlices) {
  expect_answers(case_of(1, false, "float16[2,9,24]", "int64[5,8]", "float16[2,5,8,24]"),
                 Emulated::wave32);
  expect_answers(case_of(0, false, "int64[4]", "int64[]", "int64[]"), Emulated::neither);
  expect_answers(case_of(0, false, "float32[0,3]", "int32[2]", "float32[2,3]"), Emulated::neither);
}

TEST(Gather, TakesElements) {
  expect_answers(case_of(1, true, "float32[3,50,9]", "int32[2,70,8]", "float32[2,70,8]"),
                 Emulated::wave64);
}

TEST(Gather, AgreesOnRandomProblems) {
  for_random_cases(60, [](Random& dice) {
    const DType dtype = dice.pick({uint8, bfloat16, float32, int64});
    const Dims shape = random_shape(dice, static_cast<int>(dice.between(1, 4)), 300);
    const int axis = static_cast<int>(dice.between(0, shape.size() - 1));
    const bool by_element = dice.one_in(2);
    Dims labels = by_element ? shape : random_shape(dice, static_cast<int>(dice.between(0, 2)), 20);
    if (by_element) labels[axis] = dice.between(1, 20);
    Dims result = labels;
    if (!by_element) {
      result = {shape.begin(), shape.begin() + axis};
      for (const std::int64_t extent : labels) result.push_back(extent);
      for (int later = axis + 1; later < shape.size(); ++later) result.push_back(shape[later]);
    }
    expect_answers(case_of({axis, by_element, awkward_layout(dice, Role::input, dtype, shape),
                            awkward_layout(dice, Role::input, dice.pick({int32, int64}), labels),
                            awkward_layout(dice, Role::output, dtype, result)}),
                   Emulated::neither);
  });
}

TEST(Gather, RefusesBadProblems) {
  EXPECT_THROW(case_of(1, false, "int8[4]", "int32[2]", "int8[2]").recipe({}), ValueError);
  EXPECT_THROW(case_of(0, false, "int8[4]", "int32[2]", "int8[3]").recipe({}), ValueError);
  EXPECT_THROW(case_of(0, true, "int8[4,2]", "int32[2,3]", "int8[2,3]").recipe({}), ValueError);
  EXPECT_THROW(case_of(0, false, "int8[4]", "float32[2]", "int8[2]").recipe({}), TypeError);
  EXPECT_THROW(case_of(0, false, "int4[4]", "int32[2]", "int4[2]").recipe({}), TypeError);
}

TEST(Gather, CompilesForEachTarget) {
  expect_each_target_compiles(case_of(0, false, "float16[9,24]", "int64[5]", "float16[5,24]"));
}

}  // namespace
}  // namespace stridon::test
