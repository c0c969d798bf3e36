// The kernels that take several layers of a network at once.

#include <gtest/gtest.h>

#include "conformance/layer_trial.h"
#include "conformance/plain_formulas.h"
#include "device/targets.h"
#include "ops/conv/gpu_held_filter.h"
#include "ops/expansion/problem.h"
#include "ops/perceptron/problem.h"
#include "stridon/problem.h"

namespace stridon::test {
namespace {

using enum Activation;
constexpr DType float16 = DType::float16;
constexpr DType bfloat16 = DType::bfloat16;
using Numbers = std::vector<double>;

double activated(Activation activation, double value) {
  constexpr std::array formulas{Formula::cast,       Formula::relu,    Formula::relu6,
                                Formula::leaky_relu, Formula::sigmoid, Formula::silu,
                                Formula::hardswish,  Formula::gelu};
  return activation == Activation::none ? value
                                        : plain_formula(formulas.at(static_cast<int>(activation)),
                                                        false, value, Conv{}.negative_slope);
}

std::vector<Answer> exact(const Numbers& numbers) {
  std::vector<Answer> answers;
  for (const double number : numbers) answers.push_back({number});
  return answers;
}

/// A 2-D convolution of numbers that are known to within their bounds.
std::vector<Answer> convolve(const ConvProblem& p, const std::vector<Answer>& x, const Numbers& w,
                             const Numbers& bias, const Numbers& residual = {}) {
  std::vector<Answer> y;
  const std::int64_t terms = p.group_inputs() * p.taps();
  for (std::int64_t place = 0; place < p.y.elements(); ++place) {
    const Dims at = coordinates_of(p.y.shape, place);
    double sum = bias.empty() ? 0 : bias[at[1]];
    double size = std::abs(sum);
    if (!residual.empty()) {
      sum += residual[place];
      size += std::abs(residual[place]);
    }
    double inherited = 0;
    for (std::int64_t term = at[1] * terms; term < (at[1] + 1) * terms; ++term) {
      const Dims tap = coordinates_of(p.w.shape, term);
      const std::int64_t row = at[3] * p.axes[1].stride - p.axes[1].before + tap[3];
      const std::int64_t column = at[4] * p.axes[2].stride - p.axes[2].before + tap[4];
      if (row < 0 || row >= p.x.shape[3] || column < 0 || column >= p.x.shape[4]) continue;
      const std::int64_t channel = at[1] / p.group_outputs() * p.group_inputs() + tap[1];
      const Answer& input = x[place_of(p.x.shape, {at[0], channel, 0, row, column})];
      sum += input.value * w[term];
      size += std::abs(input.value * w[term]);
      inherited += input.bound * std::abs(w[term]);
    }
    const double bound = inherited + static_cast<double>(terms + 4) * rounding * size;
    y.push_back({activated(p.activation, sum), 1.5 * bound + 16 * rounding * (size + 1)});
  }
  return y;
}

ConvProblem lowered(Conv op, const std::vector<Layout>& inputs, std::vector<Slot> slots) {
  op.constant_filter = true;
  const Dims shape = Problem(op, inputs).outputs()[0].shape;
  const Problem checked(op, inputs, {Layout::channels_last(inputs[0].dtype, shape)});
  ConvProblem problem = Operator<Conv>::lower(std::get<Conv>(checked.operation()), checked.inputs(),
                                              checked.outputs());
  problem.slots = std::move(slots);
  return problem;
}

double signed_noise(int input, std::int64_t place) { return 2 * noise(input, place) - 1; }

/// The one with this rank, or else the last.
Recipe recipe_in(Proposal proposal, std::size_t rank) {
  proposal.list();
  require<Error>(!proposal.recipes.empty(), "refused: {}", proposal.objection);
  return proposal.recipes[std::min(rank, proposal.recipes.size() - 1)];
}

struct Block {
  DType dtype;
  Dims x;
  std::int64_t wide;
  std::int64_t window;
  Conv depthwise;
  Activation first = Activation::none;
  bool biases = true;
  std::size_t rank = 0;
};

/// Checks y, or else the means, with y in the workspace.
LayerCase expansion_case(Block block, bool checks_means) {
  const auto dense = [&](const Dims& shape) { return Layout::contiguous(block.dtype, shape); };
  const Layout bias = block.biases ? dense({block.wide}) : Layout{};
  const std::vector inputs{Layout::channels_last(block.dtype, block.x),
                           dense({block.wide, block.x[1], 1, 1}), bias,
                           dense({block.wide, 1, block.window, block.window}), bias};
  block.depthwise.groups = block.wide;
  ExpansionProblem problem{
      lowered({.activation = block.first}, {inputs[0], inputs[1], bias},
              {Slot::input(0), Slot::input(1), Slot::input(2), {}, {}}),
      lowered(block.depthwise,
              {Layout::channels_last(block.dtype, {block.x[0], block.wide, block.x[2], block.x[3]}),
               inputs[3], bias},
              {{}, Slot::input(3), Slot::input(4), {}, Slot::output(0)})};
  const Layout y = problem.depthwise.y;
  if (checks_means) problem.means = dense({block.x[0], block.wide, 1, 1, 1});
  problem.means_slot = Slot::output(1);
  const auto recipe = [=](const DeviceInfo& device) {
    Recipe whole;
    const Slot first = checks_means ? whole.reserve(y.bytes().size()) : Slot::output(0);
    whole.append(recipe_in(offer_expansion(problem, device), block.rank),
                 {Slot::input(0), Slot::input(1), Slot::input(2), Slot::input(3), Slot::input(4)},
                 {first, checks_means ? Slot::output(0) : Slot{}});
    return whole;
  };
  const auto reference = [=](const std::vector<Numbers>& in) {
    std::vector<Answer> answers = convolve(
        problem.depthwise, convolve(problem.expand, exact(in[0]), in[1], in[2]), in[3], in[4]);
    if (!checks_means) return answers;
    std::vector<Answer> means(problem.means.elements());
    const std::size_t plane = answers.size() / means.size();
    for (std::size_t i = 0; i < answers.size(); ++i) {
      means[i / plane].value += answers[i].value / static_cast<double>(plane);
      means[i / plane].bound +=
          answers[i].bound / static_cast<double>(plane) + rounding * std::abs(answers[i].value);
    }
    return means;
  };
  return {formatted("expansion #{} with stride {}, padding {} and {}", block.rank,
                    block.depthwise.stride, block.depthwise.padding, block.depthwise.padding_after),
          inputs,
          checks_means ? problem.means : y,
          recipe,
          signed_noise,
          reference,
          &DeviceInfo::matrix_tiles};
}

LayerCase gate_case(DType dtype, const Dims& x, std::int64_t outputs, std::size_t rank = 0) {
  const std::vector inputs{
      Layout::channels_last(dtype, x), Layout::contiguous(dtype, {outputs, x[1], 1, 1}),
      Layout::contiguous(dtype, {outputs}), Layout::contiguous(dtype, {x[0], x[1], 1, 1, 1})};
  const ConvProblem problem =
      lowered({}, {inputs[0], inputs[1], inputs[2]},
              {Slot::input(0), Slot::input(1), Slot::input(2), {}, Slot::output(0)});
  const auto reference = [=](const std::vector<Numbers>& in) {
    Numbers gated = in[0];
    for (std::size_t i = 0; i < gated.size(); ++i) {
      gated[i] = round_to(dtype, gated[i] * in[3][i / (x[2] * x[3])]);
    }
    return convolve(problem, exact(gated), in[1], in[2]);
  };
  return {formatted("gate #{}", rank),
          inputs,
          problem.y,
          [=](const DeviceInfo& device) {
            return recipe_in(offer_held_filter(problem, {inputs[3], Slot::input(3)}, device), rank);
          },
          signed_noise,
          reference,
          &DeviceInfo::matrix_tiles};
}

/// What may become of each number when it is rounded.
std::vector<Answer> rounded(std::vector<Answer> answers, DType dtype) {
  for (auto& [value, bound] : answers) {
    const double low = round_to(dtype, value - bound);
    const double high = round_to(dtype, value + bound);
    value = (low + high) / 2;
    bound = (high - low) / 2;
  }
  return answers;
}

/// Of x[1, channels, 1, positions].
std::vector<Answer> layer_norm(const Numbers& x, const Numbers& scale, const Numbers& shift,
                               double epsilon) {
  const std::size_t positions = x.size() / scale.size();
  const auto count = static_cast<double>(scale.size());
  std::vector<Answer> y(x.size());
  for (std::size_t first = 0; first < positions; ++first) {
    double mean = 0;
    double variance = 0;
    for (std::size_t i = first; i < x.size(); i += positions) mean += x[i] / count;
    for (std::size_t i = first; i < x.size(); i += positions)
      variance += std::pow(x[i] - mean, 2) / count;
    for (std::size_t i = first; i < x.size(); i += positions) {
      const double normal = (x[i] - mean) / std::sqrt(variance + epsilon);
      y[i] = {normal * scale[i / positions] + shift[i / positions],
              32 * rounding * (1 + std::abs(normal))};
    }
  }
  return y;
}

struct Layers {
  DType dtype;
  std::int64_t positions;
  std::array<std::int64_t, 3> channels;
  std::array<Activation, 2> activations;
  bool normalizes = true;
  bool adds = true;  ///< Biases and a residual.
  bool adds_to_hidden = false;
  bool checks_hidden = false;  ///< Then y goes to the workspace.
};

LayerCase perceptron_case(const Layers& layers) {
  const auto [inputs, hidden, outputs] = layers.channels;
  const auto map = [&](std::int64_t channels) {
    return Layout::channels_last(layers.dtype, {1, channels, 1, layers.positions});
  };
  const auto list = [&](bool present, std::int64_t count) {
    return present ? Layout::contiguous(layers.dtype, {count}) : Layout{};
  };
  const std::vector in{map(inputs),
                       Layout::contiguous(layers.dtype, {hidden, inputs, 1, 1}),
                       list(layers.adds, hidden),
                       Layout::contiguous(layers.dtype, {outputs, hidden, 1, 1}),
                       list(layers.adds, outputs),
                       layers.adds ? map(outputs) : Layout{},
                       list(layers.normalizes, inputs),
                       list(layers.normalizes, inputs),
                       layers.adds_to_hidden ? map(hidden) : Layout{}};
  const PerceptronProblem problem{
      lowered({.activation = layers.activations[0]}, {in[0], in[1], in[2], in[8]},
              {Slot::input(0), Slot::input(1), Slot::input(2), Slot::input(8),
               layers.checks_hidden ? Slot::output(0) : Slot{}}),
      lowered({.activation = layers.activations[1]}, {map(hidden), in[3], in[4], in[5]},
              {{},
               Slot::input(3),
               Slot::input(4),
               Slot::input(5),
               layers.checks_hidden ? Slot{Slot::Kind::workspace} : Slot::output(0)}),
      in[6],
      in[7],
      Slot::input(6),
      Slot::input(7),
      1e-3F};
  const auto reference = [=](const std::vector<Numbers>& given) {
    const std::vector<Answer> x =
        layers.normalizes
            ? rounded(layer_norm(given[0], given[6], given[7], problem.epsilon), layers.dtype)
            : exact(given[0]);
    const std::vector<Answer> between = convolve(problem.first, x, given[1], given[2], given[8]);
    return layers.checks_hidden ? between
                                : convolve(problem.second, rounded(between, layers.dtype), given[3],
                                           given[4], given[5]);
  };
  // Two processors, so that few positions make several groups and rounds.
  const auto recipe = [=](DeviceInfo device) {
    device.processors = 2;
    Recipe found = recipe_in(offer_perceptron(problem, device), 0);
    if (layers.checks_hidden) found.reserve(problem.second.y.bytes().size());
    return found;
  };
  return {"perceptron",
          in,
          layers.checks_hidden ? problem.first.y : problem.second.y,
          recipe,
          signed_noise,
          reference,
          &DeviceInfo::hopper};
}

TEST(Blocks, PerceptronNormalizesAndAdds) {
  const LayerCase tested = perceptron_case({float16, 401, {32, 128, 32}, {gelu, Activation::none}});
  expect_answers(tested, Emulated::wave32);
  expect_each_target_compiles(tested);
}

TEST(Blocks, PerceptronKeepsItsHiddenResult) {
  expect_answers(
      perceptron_case({bfloat16, 70, {32, 192, 64}, {relu, relu}, false, true, true, true}),
      Emulated::wave32);
}

TEST(Blocks, PerceptronAgreesOnRandomProblems) {
  for_random_cases(8, [](Random& dice) {
    const auto activation = [&] { return static_cast<Activation>(dice.between(0, 7)); };
    expect_answers(perceptron_case(
                       {dice.pick({float16, bfloat16}),
                        dice.between(30, 450),
                        {32 * dice.between(1, 6), 64 * dice.between(4, 7), 32 * dice.between(1, 4)},
                        {activation(), activation()},
                        dice.one_in(2),
                        !dice.one_in(3),
                        dice.one_in(2),
                        dice.one_in(3)}),
                   Emulated::neither);
  });
}

TEST(Blocks, ExpansionTakesWholeRows) {
  const Block block{float16, {2, 40, 7, 7}, 24, 5, {.padding = {2}, .activation = silu}, silu};
  expect_answers(expansion_case(block, false), Emulated::wave32);
  expect_answers(expansion_case(block, true), Emulated::wave32);
  expect_each_target_compiles(expansion_case(block, true));
}

TEST(Blocks, ExpansionTakesStripsAndBands) {
  const Conv same{.stride = {2}, .padding = {0}, .padding_after = {1}, .activation = relu6};
  const Block block{bfloat16, {1, 16, 38, 46}, 16, 3, same, relu6};
  expect_answers(expansion_case(block, false), Emulated::wave32);
  expect_answers(expansion_case(block, true), Emulated::wave32);
}

TEST(Blocks, ExpansionKeepsAnInfinityInItsWindows) {
  LayerCase tested = expansion_case(
      {float16, {2, 40, 7, 7}, 24, 5, {.padding = {2}, .activation = silu}, silu}, false);
  tested.data = [](int input, std::int64_t place) {
    return input == 0 && (place == 6 || place == 40 * 49 + 42) ? NAN : signed_noise(input, place);
  };
  expect_answers(tested, Emulated::wave32);
}

TEST(Blocks, GateScalesEachImage) {
  expect_answers(gate_case(float16, {3, 72, 5, 5}, 24), Emulated::wave32);
  expect_answers(gate_case(bfloat16, {2, 20, 7, 3}, 10), Emulated::neither);
  expect_each_target_compiles(gate_case(bfloat16, {3, 72, 5, 5}, 24));
}

TEST(Blocks, RefuseAGateOrMeansBeyond32Bits) {
  const DeviceInfo h100 = describe_target("sm_90");
  const Layout x = Layout::channels_last(float16, {2, 8, 4, 4});
  const Layout w = Layout::contiguous(float16, {8, 8, 1, 1});
  const ConvProblem points = lowered({}, {x, w}, conv_slots());
  const ConvProblem depthwise =
      lowered({.groups = 8}, {x, Layout::contiguous(float16, {8, 1, 3, 3})}, conv_slots());
  for (const int bits : {20, 31}) {
    Layout planes = Layout::contiguous(float16, {2, 8, 1, 1, 1});
    planes.strides[0] = std::int64_t{1} << bits;
    EXPECT_EQ(offer_held_filter(points, {planes, Slot::input(4)}, h100).objection.empty(),
              bits < 31);
    EXPECT_EQ(offer_expansion({points, depthwise, planes, Slot::output(1)}, h100).objection.empty(),
              bits < 31);
  }
}

TEST(Blocks, AgreeOnRandomProblems) {
  for_random_cases(24, [](Random& dice) {
    const DType dtype = dice.pick({float16, bfloat16});
    const std::int64_t window = dice.pick({2, 3, 3, 5, 5, 7});
    const Dims x{dice.between(1, 3), 8 * dice.between(1, 14), dice.between(window, 20),
                 dice.between(window, 44)};
    const auto padding = [&] { return dice.one_in(2) ? window / 2 : dice.between(0, window); };
    const Conv depthwise{.stride = {dice.between(1, 2)},
                         .padding = {padding(), padding()},
                         .padding_after = {padding(), padding()},
                         .activation = static_cast<Activation>(dice.between(0, 7))};
    const auto rank = static_cast<std::size_t>(dice.between(0, 5));
    const Block block{dtype,
                      x,
                      4 * dice.between(1, 12),
                      window,
                      depthwise,
                      dice.pick({Activation::none, relu, relu6, leaky_relu, silu, hardswish, gelu}),
                      !dice.one_in(4),
                      rank};
    expect_answers(expansion_case(block, dice.one_in(3)), Emulated::neither);
    expect_answers(gate_case(dtype, {x[0], dice.pick({x[1], x[1] + 2, 5 * x[1]}), x[2], 5},
                             dice.between(2, 70), rank),
                   Emulated::neither);
  });
}

}  // namespace
}  // namespace stridon::test
