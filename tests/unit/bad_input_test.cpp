// Bad input gets an error that names the operator and the value, before anything is written.

#include <gtest/gtest.h>

#include <array>

#include "stridon/plan.h"
#include "unit/throws.h"

namespace stridon::test {
namespace {

struct BadProblem {
  std::string text;
  std::string message;
};

template <class Kind>
void expect_refusals(std::initializer_list<BadProblem> problems) {
  for (const BadProblem& bad : problems) {
    const std::string op = bad.text.substr(0, bad.text.find(' '));
    EXPECT_THAT([&] { Problem::parse(bad.text); }, throws<Kind>(op + ": ", bad.message))
        << bad.text;
  }
}

TEST(BadProblem, Shapes) {
  expect_refusals<ValueError>({
      {"relayout src=int8[2,3] dst=int8[7]", "dst [7] has 7"},
      {"relayout src=int8[2,-3]", "[2,-3] has a negative extent"},
      {"relayout dst=int8[7]", "src is missing"},
      {"topk x=int8[5] k=6", "k is 6"},
      {"topk x=int8[5] k=-1", "k is -1"},
      {"topk x=int8[5] k=0 mode=kth", "k is 0"},
      {"topk x=int8[2,5] lengths=int32[5]", "lengths has the shape [5]"},
      {"topk x=int8[2,5] k=2 values=int8[2,3]", "values has the shape [2,3]"},
      {"topk x=int8[5] mode=kth indices=int64[]", "no indices"},
      {"sort x=int8[2,5] axis=2", "axis is 2"},
      {"sort x=int8[2,5] labels=int64[5,2]", "[5,2]"},
      {"topk_backward grad=float32[2] indices=int32[2]", "dx is missing"},
      {"topk_backward grad=float32[2] indices=int32[3] dx=float32[5]", "indices has the shape [3]"},
      {"topk_backward grad=float32[2] indices=int32[2] dx=float32[1]", "dx has the shape [1]"},
      {"topk_backward grad=float32[2,2] indices=int32[2,2] dx=float32[3,5]", "shape [3,5]"},
      {"topk_backward grad=float32[2] indices=int32[2] dx=float32[5] axis=1", "axis is 1"},
      {"to_blocked x=int8[5] block=4", "x has the shape [5]"},
      {"to_blocked x=int8[1,1,1,1,1,1,1,1] block=4", "2 to 7 axes"},
      {"to_blocked x=int8[2,5] block=0", "block is 0"},
      {"to_blocked x=int8[2,5] block=9223372036854775807", "block is 9223372036854775807"},
      {"to_blocked x=int8[2,5] y=int8[2,1,4] block=4", "y has the shape [2,1,4]"},
      {"from_blocked y=int8[2,4] channels=4", "y has the shape [2,4]"},
      {"from_blocked y=int8[1,2,4] channels=4", "channels is 4"},
      {"from_blocked y=int8[1,2,4] channels=9", "channels is 9"},
      {"pool x=float32[4,4] window=2", "x has the shape [4,4]"},
      {"pool x=float32[1,1,4] window=5", "spans 5"},
      {"pool x=float32[1,1,4] window=2,2", "window is [2,2]"},
      {"pool x=float32[1,1,4] window=2 padding=2", "wholly in the padding of 2"},
      {"pool x=float32[1,1,1] window=2 dilation=2 padding=1", "wholly in the padding of 1"},
      {"pool x=float32[1,1,4] window=2 adaptive=1", "adaptive pooling takes no window"},
      {"pool x=float32[1,1,4] window=2 mode=average indices=flat", "an average has no indices"},
      {"pool_backward grad=float32[1,1,3] x=float32[1,1,4] window=2", "grad has the shape [1,1,3]"},
      {"pool_backward grad=float32[1,1,2] dx=float32[1,1,4] window=2", "needs x or its indices"},
      {"conv x=float32[1,4,8] w=float32[2,3,3]", "w has the shape [2,3,3]"},
      {"conv x=float32[1,4,8] w=float32[2,4,3,3]", "w has the shape [2,4,3,3]"},
      {"conv x=float32[1,4,8] w=float32[3,2,3] groups=2", "groups is 2"},
      {"conv x=float32[1,4,8] w=float32[2,4,9]", "spans 9"},
      {"conv x=float32[1,4,8] w=float32[2,4,3] bias=float32[4]", "bias has the shape [4]"},
      {"conv x=float32[1,4,8] w=float32[2,4,3] residual=float32[1,2,8]", "[1,2,8]"},
  });
}

TEST(BadProblem, ShapesOfTransposedConvolutionAndGradients) {
  expect_refusals<ValueError>({
      {"conv_transpose x=float32[1,4,8] w=float32[2,4,3]", "w has the shape [2,4,3]"},
      {"conv_transpose x=float32[1,4,8] w=float32[4,1,3] groups=3", "groups is 3"},
      {"conv_transpose x=float32[1,4,0] w=float32[4,1,3]", "x has the shape [1,4,0]"},
      {"conv_transpose x=float32[1,1,2] w=float32[1,1,3] padding=2", "the padding takes 4"},
      {"conv_transpose x=float32[1,1,8] w=float32[1,1,3] output_padding=1", "output_padding is 1"},
      {"conv_transpose x=float32[1,4,8] w=float32[4,2,3] bias=float32[4]", "has the shape [4]"},
      {"conv_transpose x=float32[1,1,8] w=float32[1,1,3] y=float32[1,1,6]", "shape [1,1,6]"},
      {"conv_backward_data grad=float32[1,2,6] w=float32[2,4,3]", "dx must be given"},
      {"conv_backward_data w=float32[2,4,3] dx=float32[1,4,8]", "grad is missing"},
      {"conv_backward_data grad=float32[1,2,6] w=float32[2,4,3] dx=float32[1,3,8]", "dx has 3"},
      {"conv_backward_data grad=float32[1,2,6] w=float32[2,4,3] dx=float32[1,4,9]",
       "grad has the shape [1,2,6]"},
      {"conv_backward_data grad=float32[1,1,6] w=float32[1,1,3] dx=float32[1,1,8] activation=relu",
       "activation is relu"},
      {"conv_backward_filter grad=float32[1,2,6] x=float32[1,4,8]", "dw must be given"},
      {"conv_backward_filter grad=float32[1,2,6] dw=float32[2,4,3]", "x is missing"},
      {"conv_backward_filter grad=float32[1,2,6] x=float32[1,4,8] dw=float32[2,3,3]",
       "dw has the shape [2,3,3]"},
      {"conv_backward_filter grad=float32[2,2,6] x=float32[1,4,8] dw=float32[2,4,3]",
       "grad has the shape [2,2,6]"},
  });
}

TEST(BadProblem, DTypes) {
  expect_refusals<TypeError>({
      {"relayout src=int8[2] dst=uint8[2]", "dst is uint8"},
      {"topk x=complex64[5]", "x is complex64"},
      {"topk x=int8[2,5] lengths=float32[2]", "lengths is float32"},
      {"topk x=int8[5] labels=int64[5] index_dtype=int32", "labels are int64"},
      {"sort x=int8[5] index_dtype=int16", "index_dtype is int16"},
      {"topk_backward grad=int8[2] indices=int32[2] dx=int8[5]", "grad is int8"},
      {"topk_backward grad=float32[2] indices=int16[2] dx=float32[5]", "indices is int16"},
      {"to_blocked x=int4[2,4] y=uint4[2,1,4] block=4", "y is uint4"},
      {"pool x=int8[1,1,4] window=2 mode=average", "x is int8"},
      {"pool x=float32[1,1,4] window=2 indices=flat where=int32[1,1,2]", "is int32"},
      {"pool_backward grad=float16[1,1,2] x=float32[1,1,4] window=2", "x is float32"},
      {"conv x=float64[1,1,8] w=float64[1,1,3]", "x is float64"},
      {"conv x=float16[1,1,8] w=bfloat16[1,1,3]", "w is bfloat16"},
      {"conv_transpose x=float16[1,1,8] w=float32[1,1,3]", "w is float32"},
      {"conv_backward_data grad=float16[1,1,6] w=float32[1,1,3] dx=float32[1,1,8]",
       "grad is float16"},
      {"conv_backward_filter grad=float16[1,1,6] x=float16[1,1,8] dw=float32[1,1,3]",
       "dw is float32"},
  });
}

TEST(BadProblem, ZeroAndNegativeArguments) {
  expect_refusals<ValueError>({
      {"pool x=float32[1,1,4] window=2 stride=0", "stride is 0"},
      {"pool x=float32[1,1,4] window=0", "window is 0"},
      {"pool x=float32[1,1,4] window=2 dilation=0", "dilation is 0"},
      {"pool x=float32[1,1,4] adaptive=0", "size is 0"},
      {"pool_backward grad=float32[1,1,2] x=float32[1,1,4] window=2 stride=0", "stride is 0"},
      {"conv x=float32[1,1,8,8] w=float32[1,1,3,3] stride=1,0", "stride is 0"},
      {"conv x=float32[1,1,8] w=float32[1,1,3] padding=-1", "padding is -1"},
      {"conv x=float32[1,1,8] w=float32[1,1,3] groups=0", "groups is 0"},
      {"conv x=float32[1,1,8] w=float32[1,1,3] activation=leaky_relu negative_slope=nan", "is nan"},
      {"conv_transpose x=float32[1,1,8] w=float32[1,1,3] output_padding=-1", "padding is -1"},
      {"conv_transpose x=float32[1,1,8] w=float32[1,1,3] stride=0", "stride is 0"},
      {"conv_backward_data grad=float32[1,1,6] w=float32[1,1,3] dx=float32[1,1,8] stride=0",
       "stride is 0"},
      {"conv_backward_filter grad=float32[1,1,6] x=float32[1,1,8] dw=float32[1,1,3] groups=0",
       "groups is 0"},
  });
}

TEST(BadProblem, SizesThatOverflow) {
  expect_refusals<ValueError>({
      {"relayout src=int8[4294967296,4294967296]", "4294967296 x 4294967296 overflows"},
      {"relayout src=int8[3]:(9223372036854775807)", "9223372036854775807 overflows"},
      {"relayout src=int8[2]:(-9223372036854775808)", "-9223372036854775808 overflows"},
      {"topk x=int8[2147483649] index_dtype=int32", "extent is 2147483649"},
      {"pool x=float32[1,1,4] window=2 padding=9223372036854775807", "9223372036854775807"},
      {"conv x=float32[1,1,8] w=float32[1,1,3] dilation=36028797018963968", "overflows"},
      {"conv x=float32[1,1,8,8] w=float32[1,1,1,1] padding=4294967296", "overflows"},
      {"conv_transpose x=float32[1,1,8] w=float32[1,1,3] stride=36028797018963968", "overflows"},
      {"conv_transpose x=float32[1,1,8,8] w=float32[1,1,1,1] stride=4294967296", "overflows"},
      {"conv_transpose x=float32[1,1,8] w=float32[1,1,3] padding=9223372036854775807",
       "9223372036854775807"},
  });
}

TEST(BadProblem, OutputsThatOverlapThemselves) {
  expect_refusals<ValueError>({
      {"relayout src=int8[2,2] dst=int8[2,2]:(1,-1)", "dst overlaps itself"},
      {"relayout src=int8[2,2] dst=int8[2,2]:(0,1)", "strides [0,1]"},
      {"sort x=int8[2,3] indices=int64[2,3]:(2,1)", "indices overlaps itself"},
      {"pool x=int8[1,2,4] window=2 y=int8[1,2,2]:(4,1,1)", "y overlaps itself"},
      {"conv x=float32[1,1,8] w=float32[1,1,3] y=float32[1,1,6]:(6,6,0)", "y overlaps itself"},
      {"conv_backward_filter grad=float32[1,1,6] x=float32[1,1,8] dw=float32[1,1,3]:(3,3,0)",
       "dw overlaps itself"},
  });
}

/// Each test's operands lie in one array, which must come through unchanged.
class BadCall : public testing::Test {
 protected:
  void SetUp() override {
    for (std::size_t i = 0; i < memory_.size(); ++i) memory_[i] = static_cast<std::uint8_t>(i * 37);
    before_ = memory_;
  }
  void TearDown() override { EXPECT_EQ(memory_, before_); }

  void* at(int byte) { return &memory_[byte]; }
  Tensor tensor(int byte, const char* layout) { return {at(byte), Layout::parse(layout)}; }

 private:
  alignas(16) std::array<std::uint8_t, 256> memory_{};
  std::array<std::uint8_t, 256> before_{};
};

TEST_F(BadCall, ABadProblemWritesNothing) {
  const Tensor x = tensor(0, "float32[1,1,8]");
  const Tensor y = tensor(64, "float32[1,1,4]");
  EXPECT_THAT([&] { pool({.window = {2}, .stride = {0}}, x, y); }, throws("pool: ", "stride is 0"));
  EXPECT_THAT([&] { topk({.k = 4}, {x}, y, tensor(128, "int64[1,1,5]")); },
              throws("topk: ", "[1,1,5]"));
  EXPECT_THAT([&] { pool({.mode = static_cast<PoolMode>(9), .window = {2}}, x, y); },
              throws("pool: ", "mode has the unknown code 9"));
}

TEST_F(BadCall, MixedDevices) {
  Tensor dst = tensor(64, "int8[1,2,4]");
  dst.device = Device::parse("cuda:1");
  EXPECT_THAT([&] { to_blocked({4}, tensor(0, "int8[1,8]"), dst); },
              throws("to_blocked: ", "cpu and cuda:1"));
  EXPECT_THAT([&] { relayout(tensor(0, "int8[8]"), dst, {}, {.algorithm = "reference"}); },
              throws("relayout: ", "from cpu to cuda:1 takes no algorithm"));
}

TEST_F(BadCall, AnOutputOverlapsAnInput) {
  EXPECT_THAT([&] { relayout(tensor(0, "int8[8]"), tensor(7, "int8[8]")); },
              throws("relayout: ", "dst overlaps src"));
  const Tensor y = tensor(64, "float32[1,1,4]");
  EXPECT_THAT(
      [&] { conv({}, {tensor(0, "float32[1,1,4]"), tensor(32, "float32[1,1,1]"), {}, y}, y); },
      throws("conv: ", "y overlaps residual"));
}

TEST_F(BadCall, ATransposeOrAGradientOverlapsAnInput) {
  const Tensor grad = tensor(0, "float32[1,1,4]");
  const Tensor x = tensor(32, "float32[1,1,4]");
  const Tensor w = tensor(64, "float32[1,1,1]");
  EXPECT_THAT([&] { conv_transpose({}, {x, w}, x); }, throws("conv_transpose: ", "y overlaps x"));
  EXPECT_THAT([&] { conv_backward_data({}, grad, w, grad); },
              throws("conv_backward_data: ", "dx overlaps grad"));
  EXPECT_THAT([&] { conv_backward_filter({}, grad, x, tensor(44, "float32[1,1,1]")); },
              throws("conv_backward_filter: ", "dw overlaps x"));
}

TEST_F(BadCall, TwoOutputsOverlap) {
  EXPECT_THAT(
      [&] { sort({}, {tensor(0, "int32[4]")}, tensor(88, "int32[4]"), tensor(64, "int64[4]")); },
      throws("sort: ", "indices overlaps values"));
}

TEST_F(BadCall, AMissingOutputOrNullAddress) {
  EXPECT_THAT([&] { topk({.k = 2}, {tensor(0, "int32[4]")}, tensor(64, "int32[2]")); },
              throws("topk: ", "the address of indices is null"));
  EXPECT_THAT([&] { relayout({nullptr, Layout::parse("int8[8]")}, tensor(0, "int8[8]")); },
              throws("relayout: ", "the address of src is null"));
}

TEST_F(BadCall, AnAddressIsLessAlignedThanItsElementsOrThanThePlanSays) {
  EXPECT_THAT([&] { relayout(tensor(2, "int32[4]"), tensor(64, "int32[4]")); },
              throws("relayout: src", "aligned to 2 bytes"));
  const Plan copy = plan({}, Problem::parse("relayout src=int32[4]"));
  EXPECT_THAT([&] { copy.run({}, {at(0)}, {at(68)}); },
              throws("relayout: ", "dst is aligned to 4 bytes, but the plan needs 16"));
}

TEST(Call, EachPassOfAConvolutionTakesItsOperandsInOrder) {
  const auto row = [](auto& numbers) {
    return Tensor{numbers.data(), Layout::contiguous(DType::float32, {1, 1, std::ssize(numbers)})};
  };
  std::array<float, 2> grad{1, 10};
  std::array<float, 3> x{1, 2, 3};
  std::array<float, 2> w{4, 5};
  std::array<float, 3> dx{};
  std::array<float, 2> dw{};
  std::array<float, 4> y{};
  conv_backward_data({}, row(grad), row(w), row(dx));
  conv_backward_filter({}, row(grad), row(x), row(dw));
  conv_transpose({}, {row(x), row(w)}, row(y));
  EXPECT_THAT(dx, testing::ElementsAre(4, 45, 50));
  EXPECT_THAT(dw, testing::ElementsAre(21, 32));
  EXPECT_THAT(y, testing::ElementsAre(4, 13, 22, 15));
}

TEST(Call, InterleavedViewsOfOneArrayDoNotOverlap) {
  std::array<std::int32_t, 6> pairs{1, 0, 2, 0, 3, 0};
  const Layout column = Layout::parse("int32[3]:(2)");
  relayout({pairs.data(), column}, {&pairs[1], column});
  EXPECT_THAT(pairs, testing::ElementsAre(1, 1, 2, 2, 3, 3));
}

}  // namespace
}  // namespace stridon::test
