// Proof that the comparison allows what the operators leave open, and nothing more.

#include "conformance/expectation.h"

#include <gtest/gtest.h>

#include <cmath>

namespace stridon::test {
namespace {

using Numbers = std::vector<std::vector<double>>;

std::vector<Values> fill(const std::vector<Layout>& layouts, const Numbers& numbers) {
  std::vector<Values> operands(layouts.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    operands[i] = Values(layouts[i].dtype, layouts[i].shape, numbers[i]);
  }
  return operands;
}

bool accepts(std::string_view text, const Numbers& inputs, const Numbers& outputs) {
  const Problem problem = Problem::parse(text);
  return !Expectation(problem, fill(problem.inputs(), inputs))
              .find_mistake(problem, fill(problem.outputs(), outputs));
}

TEST(Comparison, TopKMustKeepTheBitsAndTheOrderOfTies) {
  const char* const text = "topk x=float32[3] k=2";
  EXPECT_TRUE(accepts(text, {{-0.0, 0, -1}}, {{-0.0, 0}, {0, 1}}));
  EXPECT_FALSE(accepts(text, {{-0.0, 0, -1}}, {{0, 0}, {0, 1}}));
  EXPECT_FALSE(accepts(text, {{-0.0, 0, -1}}, {{0, -0.0}, {1, 0}}));
}

TEST(Comparison, UnsortedTopKMayPermuteOnlyWholePairsWithinARow) {
  const char* const text = "topk x=int32[3,2] k=2 axis=0 mode=unsorted";
  const Numbers x{{1, 6, 2, 5, 3, 4}};
  EXPECT_TRUE(accepts(text, x, {{3, 6, 2, 5}, {2, 0, 1, 1}}));
  EXPECT_TRUE(accepts(text, x, {{2, 6, 3, 5}, {1, 0, 2, 1}}));
  EXPECT_FALSE(accepts(text, x, {{2, 6, 3, 5}, {2, 0, 1, 1}}));
  EXPECT_FALSE(accepts(text, x, {{6, 3, 2, 5}, {0, 2, 1, 1}}));
}

TEST(Comparison, AMaximumIsFreeOnlyInTheSignOfZeroAndOfNaN) {
  const char* const text = "pool x=float32[1,1,4] window=2";
  EXPECT_TRUE(accepts(text, {{0, -1, NAN, 1}}, {{-0.0, -NAN}}));
  EXPECT_FALSE(accepts(text, {{0, -1, NAN, 1}}, {{0x1p-149, NAN}}));
  EXPECT_FALSE(accepts(text, {{0, -1, NAN, 1}}, {{0, 1}}));
}

TEST(Comparison, AHalfPrecisionSumMayNotBeOffByOnePlace) {
  const char* const text = "pool x=float16[1,1,3] mode=average window=3";
  const double right = round_to(DType::float16, 4.0 / 3);
  EXPECT_TRUE(accepts(text, {{1, 1, 2}}, {{right}}));
  EXPECT_FALSE(accepts(text, {{1, 1, 2}}, {{right + 0x1p-10}}));
  EXPECT_FALSE(accepts(text, {{1, 1, 2}}, {{right - 0x1p-10}}));
  EXPECT_FALSE(accepts(text, {{1, 1, 2}}, {{NAN}}));
  EXPECT_FALSE(accepts(text, {{1, 1, INFINITY}}, {{NAN}}));
}

TEST(Comparison, AConvolutionOfWholeNumbersIsExactAndOthersGetAFewRoundings) {
  const char* const text = "conv x=float32[1,1,2] w=float32[1,1,2]";
  EXPECT_TRUE(accepts(text, {{1, 2}, {1, 1}}, {{3}}));
  EXPECT_FALSE(accepts(text, {{1, 2}, {1, 1}}, {{3 + 0x1p-22}}));
  EXPECT_TRUE(accepts(text, {{1.5, 1.5}, {1, 1}}, {{3 + 0x1p-22}}));
  EXPECT_FALSE(accepts(text, {{1.5, 1.5}, {1, 1}}, {{3 + 0x1p-18}}));
}

TEST(Comparison, EachPassOfAConvolutionCountsItsOwnTerms) {
  const auto products = [](const std::string& text) {
    return terms_in_a_sum(Problem::parse(text + " groups=2")) - 2;
  };
  EXPECT_EQ(products("conv x=float32[7,6,15] w=float32[8,3,5]"), 3 * 5);
  EXPECT_EQ(products("conv_transpose x=float32[7,8,11] w=float32[8,3,5]"), 4 * 5);
  EXPECT_EQ(products("conv_backward_data grad=float32[7,8,11] w=float32[8,3,5] dx=float32[7,6,15]"),
            4 * 5);
  EXPECT_EQ(
      products("conv_backward_filter grad=float32[7,8,11] x=float32[7,6,15] dw=float32[8,3,5]"),
      7 * 11);
}

}  // namespace
}  // namespace stridon::test
