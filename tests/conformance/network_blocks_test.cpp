// Whether a network's blocks are found, and give the same result joined as apart.

#include <gmock/gmock.h>

#include "conformance/layer_trial.h"
#include "conformance/test_devices.h"
#include "network/executable.h"

namespace stridon::test {
namespace {

using network::Integers;

constexpr std::int64_t channels = 32;
constexpr std::int64_t wide = 16;

std::pair<int, network::Constant> weights(int value, const Dims& shape) {
  std::vector<float> numbers(Layout::contiguous(DType::float32, shape).elements());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = static_cast<float>(noise(value, static_cast<std::int64_t>(i)) - 0.5) /
                 (std::ranges::contains(shape, 64) ? 4.0F : 1.0F);
  }
  return {value, network::Constant::of(DType::float32, shape, numbers)};
}

/// Expansion, depthwise filter, squeeze and excite, and projection with a residual.
network::Model mobile_block(std::int64_t dilation) {
  return {.opset = 19,
          .values = 16,
          .inputs = {{"x", DType::float32, {}, false}},
          .outputs = {{"y", DType::float32, {}, false}},
          .output_values = {15},
          .initializers = {weights(1, {wide, channels, 1, 1}), weights(2, {wide}),
                           weights(3, {wide, 1, 3, 3}), weights(4, {wide, wide, 1, 1}),
                           weights(5, {channels, wide, 1, 1})},
          .nodes = {{"Conv", {0, 1, 2}, {6}},
                    {"Relu", {6}, {7}},
                    {"Conv",
                     {7, 3},
                     {8},
                     {{"group", wide},
                      {"pads", Integers(4, dilation)},
                      {"dilations", Integers(2, dilation)}}},
                    {"HardSwish", {8}, {9}},
                    {"GlobalAveragePool", {9}, {10}},
                    {"Conv", {10, 4}, {11}},
                    {"Sigmoid", {11}, {12}},
                    {"Mul", {12, 9}, {13}},
                    {"Conv", {13, 5}, {14}},
                    {"Add", {14, 0}, {15}}},
          .weight_file = nullptr};
}

/// A ConvNeXt's: a layer norm and two products, with the channels last, and a residual.
network::Model perceptron_block() {
  return {
      .opset = 20,
      .values = 14,
      .inputs = {{"x", DType::float32, {}, false}},
      .outputs = {{"y", DType::float32, {}, false}},
      .output_values = {13},
      .initializers = {weights(1, {channels}), weights(2, {channels}), weights(3, {channels, 64}),
                       weights(4, {64}), weights(5, {64, channels})},
      .nodes = {{"Transpose", {0}, {6}, {{"perm", Integers{0, 2, 3, 1}}}},
                {"LayerNormalization", {6, 1, 2}, {7}},
                {"MatMul", {7, 3}, {8}},
                {"Add", {8, 4}, {9}},
                {"Gelu", {9}, {10}},
                {"MatMul", {10, 5}, {11}},
                {"Transpose", {11}, {12}, {{"perm", Integers{0, 3, 1, 2}}}},
                {"Add", {12, 0}, {13}}},
      .weight_file = nullptr};
}

/// The end of a ResNet's block and the start of the next, which both read one result.
network::Model bottleneck_ends() {
  return {.opset = 19,
          .values = 13,
          .inputs = {{"x", DType::float32, {}, false}},
          .outputs = {{"y", DType::float32, {}, false}},
          .output_values = {12},
          .initializers = {weights(1, {64, channels, 1, 1}), weights(2, {64, channels, 1, 1}),
                           weights(3, {channels, 64, 1, 1})},
          .nodes = {{"Conv", {0, 1}, {4}},
                    {"Conv", {0, 2}, {5}},
                    {"Add", {4, 5}, {6}},
                    {"Sigmoid", {6}, {7}},
                    {"GlobalMaxPool", {7}, {8}},
                    {"Conv", {7, 3}, {9}},
                    {"Tanh", {9}, {10}},
                    {"Conv", {8, 3}, {11}},
                    {"Add", {10, 11}, {12}}},
          .weight_file = nullptr};
}

/// A wide result with two readers, one of which belongs to an expansion.
network::Model shared_before_expansion() {
  return {.opset = 19,
          .values = 11,
          .inputs = {{"x", DType::float32, {}, false}},
          .outputs = {{"y", DType::float32, {}, false}},
          .output_values = {10},
          .initializers = {weights(1, {64, channels, 1, 1}), weights(2, {channels, 64, 1, 1}),
                           weights(3, {channels, 1, 1, 1})},
          .nodes = {{"Conv", {0, 1}, {4}},
                    {"Sigmoid", {4}, {5}},
                    {"Conv", {5, 2}, {6}},
                    {"Conv", {6, 3}, {7}, {{"group", channels}}},
                    {"GlobalMaxPool", {5}, {8}},
                    {"Conv", {8, 2}, {9}},
                    {"Add", {7, 9}, {10}}},
          .weight_file = nullptr};
}

struct Outcome {
  std::vector<float> y;
  std::string algorithms;
};

Outcome run(const network::Model& model, Backend& backend, const NetworkOptions& options) {
  const Layout layout = Layout::channels_last(DType::float32, {2, channels, 5, 6});
  std::vector<float> x(layout.elements());
  for (std::int64_t i = 0; i < layout.elements(); ++i) x[i] = static_cast<float>(noise(0, i));
  Outcome outcome{x, ""};
  Network network = network::make_network(model, backend, options);
  network.bind_input("x", {x.data(), layout});
  network.bind_output("y", {outcome.y.data(), layout});
  for (const LayerProfile& layer : network.profile(1)) {
    outcome.algorithms += formatted("{} by {}\n", layer.operators, layer.algorithm);
  }
  return outcome;
}

std::string algorithms_that_match_the_cpu(const network::Model& model, DType precision) {
  const Outcome found = run(model, *find_emulated_device(32)->backend,
                            {.device = {DeviceKind::cuda}, .precision = precision});
  const float tolerance = precision == DType::float16 ? 3e-3F : 1e-5F;
  EXPECT_THAT(found.y,
              testing::Pointwise(testing::FloatNear(tolerance), run(model, backend_of({}), {}).y));
  return found.algorithms;
}

TEST(NetworkBlocks, AreJoined) {
  if (find_emulated_device(32) == nullptr) GTEST_SKIP() << "wave32 is not selected";
  EXPECT_THAT(algorithms_that_match_the_cpu(mobile_block(1), DType::float16),
              testing::AllOf(testing::HasSubstr("HardSwish+GlobalAveragePool by gpu_expansion"),
                             testing::HasSubstr("Mul+Conv+Add by gpu_held_filter")));
}

TEST(NetworkBlocks, PerceptronIsJoinedOrRunsAsItsParts) {
  if (find_emulated_device(32) == nullptr) GTEST_SKIP() << "wave32 is not selected";
  EXPECT_THAT(algorithms_that_match_the_cpu(perceptron_block(), DType::float16),
              testing::HasSubstr(
                  "LayerNormalization+MatMul+Add+Gelu+MatMul+Transpose+Add by gpu_perceptron"));
  EXPECT_THAT(algorithms_that_match_the_cpu(perceptron_block(), DType::float32),
              testing::HasSubstr("by normalize+gpu_"));
}

TEST(NetworkBlocks, PerceptronWritesAResultThatOthersRead) {
  if (find_emulated_device(32) == nullptr) GTEST_SKIP() << "wave32 is not selected";
  EXPECT_THAT(algorithms_that_match_the_cpu(bottleneck_ends(), DType::float16),
              testing::HasSubstr("Conv+Add+Sigmoid+Conv by gpu_perceptron"));
}

TEST(NetworkBlocks, NoLayerJoinsTwo) {
  if (find_emulated_device(32) == nullptr) GTEST_SKIP() << "wave32 is not selected";
  EXPECT_THAT(algorithms_that_match_the_cpu(shared_before_expansion(), DType::float16),
              testing::AllOf(testing::HasSubstr("Conv+Conv by gpu_expansion"),
                             testing::Not(testing::HasSubstr("gpu_perceptron"))));
}

TEST(NetworkBlocks, RunAsTheirPartsWhereNoKernelTakesThem) {
  if (find_emulated_device(32) == nullptr) GTEST_SKIP() << "wave32 is not selected";
  EXPECT_THAT(algorithms_that_match_the_cpu(mobile_block(2), DType::float32),
              testing::AllOf(testing::HasSubstr("+gpu_depthwise"),
                             testing::HasSubstr("Mul+Conv+Add by elementwise+gpu_")));
}

#ifdef STRIDON_SANITIZE
// The sanitizer's interface, for which GCC ships no header.
extern "C" int __sanitizer_install_malloc_and_free_hooks(  // NOLINT
    void (*)(const volatile void*, std::size_t), void (*)(const volatile void*));

TEST(NetworkBlocks, TakeNothingFromTheHeapWhenTheCpuRunsThemAgain) {
  static thread_local int allocations = 0;
  __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void*, std::size_t) { ++allocations; }, [](const volatile void*) {});
  const Layout layout = Layout::channels_last(DType::float32, {2, channels, 5, 6});
  const std::vector<float> x(layout.elements(), 1);
  for (const network::Model& model : {mobile_block(1), perceptron_block(), bottleneck_ends()}) {
    Network network = network::make_network(model, backend_of({}), {.threads = 1});
    network.bind_input("x", {x.data(), layout});
    for (int run = 0; run < 4; ++run) {
      allocations = 0;
      network.run();
      EXPECT_TRUE(run != 0 || allocations > 0);
    }
    EXPECT_EQ(allocations, 0);
  }
}
#endif

}  // namespace
}  // namespace stridon::test
