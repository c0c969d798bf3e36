// Inputs that other libraries have got wrong, with answers that do not come from the reference.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "api/planning.h"
#include "conformance/driver.h"
#include "conformance/random.h"
#include "conformance/settings.h"
#include "core/errors.h"
#include "ops/topk/sample_sort_kernel.h"

namespace stridon::test {
namespace {

using Numbers = std::vector<double>;

void expect_answers(const std::string& text, const std::vector<Numbers>& inputs,
                    const std::vector<Numbers>& answers) {
  const Problem problem = Problem::parse(text);
  std::vector<Values> values(problem.inputs().size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    values[i] = Values(problem.inputs()[i].dtype, problem.inputs()[i].shape, inputs[i]);
  }
  Trial trial(problem, values);
  for (int i = 0; i < std::ssize(answers); ++i) trial.set_answer(i, answers[i]);
  if (expect_conformance(trial) == 0) GTEST_SKIP() << "no selected algorithm takes " << text;
}

Numbers sequence(int count, double first, double step) {
  Numbers numbers(count);
  for (int i = 0; i < count; ++i) numbers[i] = first + i * step;
  return numbers;
}

/// The values and indices at the head of each row's stable sort, largest first.
std::vector<Numbers> heads_of_rows(const Numbers& x, int n, int k) {
  std::vector<Numbers> answers(2);
  for (auto row = x.begin(); row != x.end(); row += n) {
    std::vector<int> order(n);
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, std::greater{}, [&](int i) { return row[i]; });
    for (const int i : std::span(order).first(k)) {
      answers[0].push_back(row[i]);
      answers[1].push_back(i);
    }
  }
  return answers;
}

TEST(KnownAnswer, TopKOfKeysThatAllShareTheirLeadingDigits) {
  expect_answers("topk x=float32[8192] k=512", {sequence(8192, 1, 0x1p-23)},
                 {sequence(512, 1 + 8191 * 0x1p-23, -0x1p-23), sequence(512, 8191, -1)});
}

TEST(KnownAnswer, TopKWithMoreCandidatesThanAnyBufferHolds) {
  Random dice{1};
  Numbers x(33UL * 16385);
  for (double& key : x) key = static_cast<float>(1 + 0.245 * dice.fraction());
  expect_answers("topk x=float32[33,16385] k=2048", {x}, heads_of_rows(x, 16385, 2048));
}

TEST(KnownAnswer, TopKWithALargeK) {
  Numbers x(100'000);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<double>(i * 7919 % 30011);
  expect_answers("topk x=float32[1,100000] k=6000", {x}, heads_of_rows(x, 100'000, 6000));
}

TEST(KnownAnswer, SortOfKeysThatDefeatItsSample) {
  // The best keys lie where both emulators' samples look, so one segment gets most of the row.
  constexpr int n = 24'000;
  Numbers x(n);
  for (int i = 0; i < n; ++i) x[i] = i * 7919 % 30011;
  for (const int samples : {6 * 48, 12 * 48}) {
    const kernel::Strata<int> strata(0, n, samples);
    for (int i = 0; i < samples; ++i) x[strata.sample(i)] = 40'000 + i;
  }
  expect_answers("sort x=float32[24000] descending=true", {x}, heads_of_rows(x, n, n));
}

TEST(KnownAnswer, TopKOfTiesIsAPrefixOfOneOrder) {
  const Numbers values{5, 5, 4, 2, 1};
  const Numbers indices{2, 4, 3, 1, 0};
  for (int k = 1; k <= 5; ++k) {
    expect_answers(formatted("topk x=float32[5] k={}", k), {{1, 2, 5, 4, 5}},
                   {{values.begin(), values.begin() + k}, {indices.begin(), indices.begin() + k}});
  }
}

TEST(KnownAnswer, TopKRanksNaNFirst) {
  expect_answers("topk x=float32[3] k=1", {{-1, NAN, 2}}, {{NAN}, {1}});
}

TEST(KnownAnswer, TopKOfNoneIsEmpty) {
  expect_answers("topk x=float32[11] k=0", {sequence(11, 0, 1)}, {{}, {}});
}

TEST(KnownAnswer, TopKFillsAShortRowWithTheWorstValue) {
  expect_answers("topk x=float32[2,3] lengths=int32[2] labels=int32[2,3] k=2",
                 {{1, 9, 9, 3, 4, 5}, {1, 7}, {10, 11, 12, 13, 14, 15}},
                 {{1, -HUGE_VAL, 5, 4}, {10, -1, 15, 14}});
}

TEST(KnownAnswer, SortIsStable) {
  expect_answers("sort x=float32[6]", {{1, 2, 3, 3, 2, 1}},
                 {{1, 1, 2, 2, 3, 3}, {0, 5, 1, 4, 2, 3}});
}

TEST(KnownAnswer, TheGradientOfTopKSkipsIndicesOutOfRange) {
  expect_answers("topk_backward grad=float32[2,3] indices=int64[2,3] dx=float32[2,4]",
                 {{1, 2, 3, 4, 5, 6}, {3, 0, -1, 4, 1, 0x1p32}}, {{2, 0, 0, 1, 0, 5, 0, 0}});
}

TEST(KnownAnswer, TheGradientOfTopKIsNaNWhereRepeatsDisagree) {
  const Problem problem =
      Problem::parse("topk_backward grad=float16[5] indices=int32[5] dx=float16[5]");
  const std::vector inputs{Values(DType::float16, {5}, {1, 2, 2, 3, 1}),
                           Values(DType::int32, {5}, {0, 3, 3, 0, 0})};
  // The driver holds each algorithm to these bits.
  const Values dx = run_reference(problem, inputs)[0];
  ASSERT_EQ((std::array{dx.bits(0), dx.bits(1), dx.bits(3)}),
            (std::array{0x7fffUL, 0UL, 0x4000UL}));
  expect_conformance(Trial(problem, inputs));
}

TEST(KnownAnswer, BlocksOfChannelsArePaddedWithZeros) {
  const Numbers blocked{1, 3, 2, 4, 5, 0, 6, 0};
  expect_answers("to_blocked x=int8[1,3,2] block=2", {sequence(6, 1, 1)}, {blocked});
  expect_answers("from_blocked y=int8[1,2,2,2] channels=3", {blocked}, {sequence(6, 1, 1)});
}

TEST(KnownAnswer, ATinyPermutationIsOneStepWithNoWorkspace) {
  const Problem problem = Problem::parse("relayout src=float64[2,2,2]:(1,4,2)");
  for (const DeviceInfo& device : {backend_of({}).info(), describe_target("sm_90")}) {
    const Recipe recipe = choose(problem, device).recipe;
    EXPECT_EQ(recipe.steps.size(), 1) << device.name;
    EXPECT_EQ(recipe.workspace_bytes, 0) << device.name;
  }
}

TEST(KnownAnswer, AnAveragesDivisorLeavesOutTheOverhang) {
  expect_answers("pool x=float32[1,1,4,4] mode=average window=3 stride=2 padding=1 ceil_mode=true",
                 {sequence(16, 1, 1)}, {{14.0 / 9, 10.0 / 3, 2, 19.0 / 3, 11, 6, 4.5, 7.5, 4}});
}

TEST(KnownAnswer, CeilModeDropsAWindowThatStartsInThePadding) {
  expect_answers("pool x=float32[1,1,9,9] y=float32[1,1,3,3] window=4 padding=2 ceil_mode=true",
                 {sequence(81, 0, 1)}, {{10, 14, 17, 46, 50, 53, 73, 77, 80}});
}

TEST(KnownAnswer, TheMaximumOfNaNsIsNaN) {
  expect_answers("pool x=float32[1,1,3,3] window=3", {Numbers(9, NAN)}, {{NAN}});
}

TEST(KnownAnswer, TheFirstMaximumGetsTheWholeGradient) {
  expect_answers("pool_backward grad=float32[1,1,3] x=float32[1,1,4] window=2 stride=1",
                 {{1, 2, 4}, {0, 7, 7, 7}}, {{0, 3, 4, 0}});
}

TEST(KnownAnswer, ConvolutionPadsOnlyBefore) {
  Numbers y(208UL * 208);
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = (i < 208 ? 2 : 3) * (i % 208 == 0 ? 2 : 3);
  expect_answers(
      "conv x=float32[1,1,416,416] w=float32[1,1,3,3] y=float32[1,1,208,208] stride=2 padding=1 "
      "padding_after=0",
      {Numbers(416UL * 416, 1), Numbers(9, 1)}, {y});
}

TEST(KnownAnswer, ConvolutionOfARowWiderThanASecondGridAxis) {
  expect_answers("conv x=float32[1,1,176001] w=float32[1,1,2]", {sequence(176'001, 0, 1), {2, 1}},
                 {sequence(176'000, 1, 3)});
}

TEST(KnownAnswer, ConvolutionInFloat32KeepsBitsThatTf32Drops) {
  expect_answers("conv x=float32[1,16,8,8]:last w=float32[16,16,1,1]",
                 {Numbers(1024, 2077), Numbers(256, 1)}, {Numbers(1024, 16 * 2077)});
}

TEST(KnownAnswer, AFlipMakesATrueConvolution) {
  expect_answers("conv x=float32[1,1,3] w=float32[1,1,2] flip=true", {{1, 2, 3}, {10, 1}},
                 {{21, 32}});
}

TEST(KnownAnswer, ATransposedConvolutionAddsOverlappingCopiesOfItsFilter) {
  const std::string text = "conv_transpose x=float32[1,1,3] w=float32[1,1,3] stride=2";
  const std::vector<Numbers> inputs{{1, 2, 3}, {1, 10, 100}};
  expect_answers(text, inputs, {{1, 10, 102, 20, 203, 30, 300}});
  expect_answers(text + " flip=true", inputs, {{100, 10, 201, 20, 302, 30, 3}});
  expect_answers(text + " padding=2 padding_after=0 output_padding=1", inputs,
                 {{102, 20, 203, 30, 300, 0}});
}

TEST(KnownAnswer, TheDataGradientIsZeroWhereNoWindowReaches) {
  expect_answers(
      "conv_backward_data grad=float32[1,1,2] w=float32[1,1,2] dx=float32[1,1,7] stride=3",
      {{1, INFINITY}, {2, -3}}, {{2, -3, 0, HUGE_VAL, -HUGE_VAL, 0, 0}});
}

TEST(KnownAnswer, TheDataGradientSumsOverAChannelMultiplier) {
  expect_answers(
      "conv_backward_data grad=float32[1,4,1] w=float32[4,1,2] dx=float32[1,2,2] groups=2",
      {{1, 10, 100, 1000}, sequence(8, 1, 1)}, {{31, 42, 7500, 8600}});
}

TEST(KnownAnswer, PaddingAddsNoTermToTheFilterGradient) {
  // As zero times infinity, the padding would turn the first tap into NaN.
  const std::string text =
      "conv_backward_filter grad=float16[1,1,3] x=float16[1,1,3] dw=float16[1,1,3] padding=1";
  expect_answers(text, {{INFINITY, 1, 10}, {1, 2, 3}}, {{21, HUGE_VAL, HUGE_VAL}});
  expect_answers(text, {{1, 2, 3}, {NAN, 1, 10}}, {{NAN, NAN, 21}});
  expect_answers(text + " flip=true", {{1, 10, 100}, {1, 2, 3}}, {{32, 321, 210}});
}

TEST(KnownAnswer, TheFilterGradientIsSummedInFloat32) {
  // A sum of ones in bfloat16 stops at 256.
  expect_answers(
      "conv_backward_filter grad=bfloat16[4,1,32,32] x=bfloat16[4,1,34,34] dw=bfloat16[1,1,3,3]",
      {Numbers(4UL * 32 * 32, 1), Numbers(4UL * 34 * 34, 1)}, {Numbers(9, 4096)});
}

TEST(KnownAnswer, SubnormalHalvesSurviveMatrixUnitsThatWouldFlushThem) {
  const Problem problem = Problem::parse("conv x=float16[1,16,1]:last w=float16[1,16,1]");
  Trial trial(problem, {Values(DType::float16, {1, 16, 1}, Numbers(16, 0x1p-24)),
                        Values(DType::float16, {1, 16, 1}, Numbers(16, 1024)),
                        {},
                        {}});
  trial.set_answer(0, {0x1p-10});
  expect_conformance(trial);
  if (!settings().devices.empty()) return;
  expect_no_fault(problem, emulated_device("gfx90a"), "gpu_pointwise", "",
                  std::bind_front(&Trial::find_fault, &trial));
}

TEST(KnownAnswer, AFourBitTransposeSwapsNibbles) {
  const Problem problem = Problem::parse("relayout src=uint4[2,2]:(1,2)");
  const auto packed = [](const Layout& layout, const Values& values) {
    const Placement placement(layout);
    const Image image = placement.scatter(values, 0);
    return Image(&image[placement.origin()], &image[placement.origin() + 2]);
  };
  Values values(DType::uint4, {2, 2});
  std::ranges::copy(Image{1, 3, 2, 4}, values.at(0));
  // The driver holds each algorithm to this packing of the same elements.
  ASSERT_EQ(packed(problem.inputs()[0], values), (Image{0x21, 0x43}));
  ASSERT_EQ(packed(problem.outputs()[0], run_reference(problem, {values})[0]), (Image{0x31, 0x42}));
  expect_conformance(Trial(problem, {values}));
}

}  // namespace
}  // namespace stridon::test
