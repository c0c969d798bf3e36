// Problems past 2^31 elements, 2^32 bytes or a grid's limits. Inputs repeat with a prime period, so
// an offset that wraps finds another value, and samples of the outputs are worked out directly.

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "api/planning.h"
#include "conformance/driver.h"
#include "conformance/periodic_tensor.h"
#include "conformance/random.h"
#include "conformance/settings.h"
#include "ops/spatial.h"

namespace stridon::test {
namespace {

using Tensors = std::vector<PeriodicTensor>;
using Fault = std::optional<std::string>;
/// The element of each output at a position.
using Oracle = std::function<std::vector<double>(const Tensors& inputs, const Dims& position)>;

constexpr std::int64_t period = 65521;
constexpr std::int64_t run_length = 64;

/// Multiples of `unit`, up to 100 of them, and of both signs.
PeriodicTensor periodic_input(Backend& backend, const Layout& layout, double unit, Random& dice) {
  Values pattern(layout.dtype, {period});
  for (std::int64_t i = 0; i < pattern.size(); ++i) {
    pattern.set_number(i, unit * static_cast<double>(dice.between(-100, 100)));
  }
  return {backend, layout, pattern};
}

Tensors periodic_inputs(Backend& backend, const Problem& problem, double unit = 1) {
  Random dice{settings().seed};
  Tensors inputs;
  for (const Layout& layout : problem.inputs()) {
    inputs.push_back(periodic_input(backend, layout, unit, dice));
  }
  return inputs;
}

PeriodicTensor poisoned(Backend& backend, const Layout& layout) {
  Values poison(layout.dtype, {period});
  std::fill_n(poison.at(0), poison.size() * poison.width(), 0x7f);
  return {backend, layout, poison};
}

Tensors run(Backend& backend, const Plan& plan, const Tensors& inputs) {
  std::vector<const void*> input_addresses;
  for (const PeriodicTensor& input : inputs) input_addresses.push_back(input.data());
  Tensors outputs;
  std::vector<void*> output_addresses;
  for (const Layout& layout : plan.problem().outputs()) {
    output_addresses.push_back(outputs.emplace_back(poisoned(backend, layout)).data());
  }
  const auto scratch_bytes = static_cast<std::int64_t>(plan.workspace_bytes());
  const PeriodicTensor workspace =
      poisoned(backend, Layout::contiguous(DType::uint8, {scratch_bytes}));
  plan.run({}, input_addresses, output_addresses, {workspace.data(), plan.workspace_bytes()});
  require<Error>(workspace.has_intact_guards() &&
                     std::ranges::all_of(outputs, &PeriodicTensor::has_intact_guards),
                 "memory beside an output or the workspace was written");
  return outputs;
}

/// Short runs at both ends, across each power of two at which an offset may wrap, and at random.
std::vector<std::int64_t> starts_of_runs(std::int64_t elements, std::int64_t length) {
  std::vector<std::int64_t> starts{0, elements - length};
  for (std::int64_t edge = 1 << 24; edge + length < elements; edge *= 2) {
    starts.push_back(edge - length / 2);
  }
  Random dice{settings().seed};
  for (int i = 0; i < 200; ++i) starts.push_back(dice.between(0, elements - length));
  return starts;
}

Fault check_samples(const Tensors& inputs, const Tensors& outputs, const Oracle& oracle) {
  const std::int64_t elements = outputs[0].layout().elements();
  const std::int64_t length = std::min(elements, run_length);
  for (const std::int64_t start : starts_of_runs(elements, length)) {
    for (std::size_t which = 0; which < outputs.size() && outputs[which].data(); ++which) {
      const Values found = outputs[which].read(start, length);
      for (std::int64_t i = 0; i < length; ++i) {
        const Dims position = outputs[which].position_of(start + i);
        const Values right(found.dtype(), {}, {oracle(inputs, position)[which]});
        if (found.number(i) == right.number(0)) continue;
        return formatted("output {} at {} is {}, but must be {}", which, position,
                         found.element_text(i), right.element_text(0));
      }
    }
  }
  return std::nullopt;
}

/// Tries the first recipe of each algorithm that calls itself suited: others might take minutes.
void expect_on_fast_devices(const std::string& text, const FaultFinder& find_fault) {
  const Problem problem = Problem::parse(text);
  int tried = 0;
  for (const TestDevice& device : test_devices()) {
    if (!device.is_real_gpu() && !(settings().huge && device.is_first_cpu())) continue;
    const TargetScope scope(device);
    const std::vector<std::string> selected = device.candidates(problem);
    const std::string chosen = choose(problem, device.backend->info()).explanation.choice.name;
    EXPECT_NE(chosen, "") << "no algorithm on " << device.name << " takes " << text;
    for (const Offer& offer : offers(problem, device.backend->info())) {
      const std::string name = formatted("{}#0", offer.algorithm);
      const bool suited = offer.proposal.objection.empty() && offer.algorithm != "reference";
      if ((!suited && name != chosen) || !std::ranges::contains(selected, name)) continue;
      expect_no_fault(problem, device, name, "", find_fault);
      ++tried;
    }
  }
  if (tried == 0) GTEST_SKIP() << "needs a GPU, or STRIDON_TEST_HUGE=1";
}

void expect_samples(const std::string& text, const Oracle& oracle) {
  expect_on_fast_devices(text, [&](const TestDevice& device, const Plan& plan) {
    const Tensors inputs = periodic_inputs(*device.backend, plan.problem());
    return check_samples(inputs, run(*device.backend, plan, inputs), oracle);
  });
}

std::vector<double> same_element(const Tensors& inputs, const Dims& position) {
  return {inputs[0][position]};
}

// The convolutions below have no dilation, flip or epilogue. Sums of up to 1600 products of
// periodic inputs are exact in float32.

/// Where `tap` of the filter meets x for this output, unless that is in the padding.
std::optional<Dims> input_under(const Conv& op, const Dims& x, const Dims& w, const Dims& output,
                                const Dims& tap) {
  Dims input{output[0], output[1] / (w[0] / op.groups) * w[1] + tap[1]};
  for (int axis = 2; axis < output.size(); ++axis) {
    input.push_back(output[axis] * on_axis(op.stride, axis - 2, 1) -
                    on_axis(op.padding, axis - 2, 0) + tap[axis]);
    if (input[axis] < 0 || input[axis] >= x[axis]) return std::nullopt;
  }
  return input;
}

void expect_convolution(const std::string& text) {
  const Conv op = std::get<Conv>(Problem::parse(text).operation());
  expect_samples(text, [&](const Tensors& inputs, const Dims& output) {
    const PeriodicTensor& x = inputs[0];
    const PeriodicTensor& w = inputs[1];
    const std::int64_t taps = row_major_step(w.layout().shape, 0);
    double sum = 0;
    for (std::int64_t number = 0; number < taps; ++number) {
      const Dims tap = w.position_of(output[1] * taps + number);
      const auto input = input_under(op, x.layout().shape, w.layout().shape, output, tap);
      if (input) sum += x[*input] * w[tap];
    }
    return std::vector{sum};
  });
}

/// With one filter for each channel.
void expect_depthwise_data_gradient(const std::string& text) {
  const Conv op = std::get<ConvBackwardData>(Problem::parse(text).operation()).forward;
  expect_samples(text, [&](const Tensors& inputs, const Dims& dx) {
    const PeriodicTensor& grad = inputs[0];
    const PeriodicTensor& w = inputs[1];
    const std::int64_t taps = row_major_step(w.layout().shape, 0);
    double sum = 0;
    for (std::int64_t number = 0; number < taps; ++number) {
      const Dims tap = w.position_of(dx[1] * taps + number);
      Dims output{dx[0], dx[1]};
      bool reached = true;
      for (int axis = 2; axis < dx.size(); ++axis) {
        const std::int64_t stride = on_axis(op.stride, axis - 2, 1);
        const std::int64_t start = dx[axis] + on_axis(op.padding, axis - 2, 0) - tap[axis];
        output.push_back(start / stride);
        reached = reached && start >= 0 && start % stride == 0 &&
                  output[axis] < grad.layout().shape[axis];
      }
      if (reached) sum += grad[output] * w[tap];
    }
    return std::vector{sum};
  });
}

/// Whole sums would be too long to work out, so grad is zero but for ones in the sampled runs.
void expect_filter_gradient(const std::string& text) {
  const Problem problem = Problem::parse(text);
  const Conv op = std::get<ConvBackwardFilter>(problem.operation()).forward;
  const Layout& grad = problem.inputs()[0];
  std::set<std::int64_t> ones;
  for (const std::int64_t start : starts_of_runs(grad.elements(), run_length)) {
    for (std::int64_t i = 0; i < run_length; ++i) ones.insert(start + i);
  }
  expect_on_fast_devices(text, [&](const TestDevice& device, const Plan& plan) {
    Random dice{settings().seed};
    const Tensors inputs{PeriodicTensor(*device.backend, grad, Values(grad.dtype, {period})),
                         periodic_input(*device.backend, problem.inputs()[1], 1, dice)};
    std::vector<std::vector<Dims>> ones_by_channel(grad.shape[1]);
    for (const std::int64_t offset : ones) {
      inputs[0].write(offset, 1);
      const Dims output = inputs[0].position_of(offset);
      ones_by_channel[output[1]].push_back(output);
    }
    const Oracle oracle = [&](const Tensors& /*inputs*/, const Dims& tap) {
      const PeriodicTensor& x = inputs[1];
      double sum = 0;
      for (const Dims& output : ones_by_channel[tap[0]]) {
        const auto input =
            input_under(op, x.layout().shape, problem.outputs()[0].shape, output, tap);
        if (input) sum += x[*input];
      }
      return std::vector{sum};
    };
    return check_samples(inputs, run(*device.backend, plan, inputs), oracle);
  });
}

TEST(Huge, TransposePast2To31Elements) {
  expect_samples("relayout src=int8[46400,46336]:(1,46400)", same_element);
}

TEST(Huge, CopyPast2To32Elements) { expect_samples("relayout src=int8[4294967311]", same_element); }

TEST(Huge, TopKAndSortOfRowsPast2To31Elements) {
  const Oracle descending = [](const Tensors& inputs, const Dims& output) {
    std::vector<std::pair<double, double>> row(512);
    for (int i = 0; i < 512; ++i) row[i] = {-inputs[0][{output[0], i}], i};
    std::ranges::nth_element(row, row.begin() + output[1]);
    return std::vector{-row[output[1]].first, row[output[1]].second};
  };
  expect_samples("topk x=int8[4194311,512] k=2", descending);
  expect_samples("sort x=int8[4194311,512] descending=true index_dtype=int32", descending);
}

TEST(Huge, TopKOfOneRowPast2To31Elements) {
  const std::vector<std::int64_t> places{2147483700, 7, 2147483648, 2147483647};
  const Oracle planted = [&](const Tensors& /*inputs*/, const Dims& output) {
    return std::vector{static_cast<double>(120 - output[0]),
                       static_cast<double>(places[output[0]])};
  };
  expect_on_fast_devices(
      "topk x=int8[2147483701] k=4", [&](const TestDevice& device, const Plan& plan) {
        const Tensors inputs = periodic_inputs(*device.backend, plan.problem());
        for (int rank = 0; rank < 4; ++rank) inputs[0].write(places[rank], 120 - rank);
        return check_samples(inputs, run(*device.backend, plan, inputs), planted);
      });
}

TEST(Huge, TopKGradientOfRowsPast2To31Elements) {
  expect_samples(
      "topk_backward grad=float16[21474839,1] indices=int32[21474839,1] dx=float16[21474839,101]",
      [](const Tensors& inputs, const Dims& dx) {
        const bool hit = inputs[1][{dx[0], 0}] == static_cast<double>(dx[1]);
        return std::vector{hit ? inputs[0][{dx[0], 0}] : 0};
      });
}

TEST(Huge, TopKGradientOfOneRowPast2To31Elements) {
  const std::vector<std::int64_t> places{2147483700, 7, 2147483648, 2147483647};
  const Oracle planted = [&](const Tensors& inputs, const Dims& dx) {
    const auto found = std::ranges::find(places, dx[0]);
    return std::vector{found == places.end() ? 0 : inputs[0][{found - places.begin()}]};
  };
  expect_on_fast_devices("topk_backward grad=float16[4] indices=int64[4] dx=float16[2147483701]",
                         [&](const TestDevice& device, const Plan& plan) {
                           const Tensors inputs = periodic_inputs(*device.backend, plan.problem());
                           for (int i = 0; i < 4; ++i)
                             inputs[1].write(i, static_cast<double>(places[i]));
                           return check_samples(inputs, run(*device.backend, plan, inputs),
                                                planted);
                         });
}

TEST(Huge, BlocksOfChannelsPast2To31Elements) {
  expect_samples("to_blocked x=int8[2,39,27600000] block=32",
                 [](const Tensors& inputs, const Dims& y) {
                   const std::int64_t channel = 32 * y[1] + y[3];
                   return std::vector{channel < 39 ? inputs[0][{y[0], channel, y[2]}] : 0};
                 });
}

TEST(Huge, PoolPast2To31Elements) {
  expect_samples("pool x=float16[190,64,64,2933] window=2",
                 [](const Tensors& inputs, const Dims& y) {
                   const auto tap = [&](int row, int column) {
                     return inputs[0][{y[0], y[1], 2 * y[2] + row, 2 * y[3] + column}];
                   };
                   return std::vector{std::max({tap(0, 0), tap(0, 1), tap(1, 0), tap(1, 1)})};
                 });
}

TEST(Huge, PoolPastTheGridsHeight) {
  expect_samples("pool x=float32[1,1,16777217,2]:last window=1", same_element);
}

TEST(Huge, PoolGradientPast2To31Elements) {
  expect_samples(
      "pool_backward grad=float16[190,64,32,1466] dx=float16[190,64,64,2932] mode=average window=2",
      [](const Tensors& inputs, const Dims& dx) {
        return std::vector{inputs[0][{dx[0], dx[1], dx[2] / 2, dx[3] / 2}] / 4};
      });
}

TEST(Huge, PoolGradientHasTheSameBitsOnEachRun) {
  expect_on_fast_devices(
      "pool_backward grad=float32[2,32,32,32,32] x=float32[2,32,64,64,64] window=3 stride=2 "
      "padding=1",
      [](const TestDevice& device, const Plan& plan) -> Fault {
        // Sums of such numbers depend on their order.
        const Tensors inputs = periodic_inputs(*device.backend, plan.problem(), 0.0137);
        const std::int64_t count = plan.problem().outputs()[0].elements();
        const Values first = run(*device.backend, plan, inputs)[0].read(0, count);
        const Values second = run(*device.backend, plan, inputs)[0].read(0, count);
        const auto byte = first_difference(first.at(0), second.at(0), count * first.width());
        return byte ? Fault(formatted("two runs differ at byte {}", *byte)) : std::nullopt;
      });
}

TEST(Huge, ConvolutionPast2To31Bytes) {
  expect_convolution("conv x=bfloat16[1,16,124,1282,722] w=bfloat16[16,16,1,3,3]");
}

TEST(Huge, ConvolutionWithOnlyItsOutputPast2To31Elements) {
  expect_convolution("conv x=float16[50000,8,1,3840] w=float16[16,1,1,1] groups=8");
}

TEST(Huge, DenseConvolutionPast2To31Elements) {
  for (const std::string layout : {"first", "last"}) {
    const std::string map = "float16[66,32,1024,1024]:" + layout;
    expect_convolution(formatted("conv x={} w=float16[32,32,3,3] padding=1", map));
    expect_filter_gradient(
        formatted("conv_backward_filter grad={0} x={0} dw=float16[32,32,3,3] padding=1", map));
  }
}

TEST(Huge, DepthwiseConvolutionPast2To31Elements) {
  expect_convolution(
      "conv x=bfloat16[33,64,1024,1024]:last w=bfloat16[64,1,3,3] padding=1 groups=64");
}

TEST(Huge, DepthwiseDataGradientPast2To31Elements) {
  expect_depthwise_data_gradient(
      "conv_backward_data grad=bfloat16[33,64,1024,1024] w=bfloat16[64,1,3,3] "
      "dx=bfloat16[33,64,1024,1024] padding=1 groups=64");
}

TEST(Huge, StridedDataGradientWithOnlyItsOutputPast2To31Elements) {
  expect_depthwise_data_gradient(
      "conv_backward_data grad=bfloat16[33,64,512,512]:last w=bfloat16[64,1,3,3] "
      "dx=bfloat16[33,64,1024,1024]:last stride=2 padding=1 groups=64");
}

TEST(Huge, DepthwiseFilterGradientPast2To31Elements) {
  expect_filter_gradient(
      "conv_backward_filter grad=float16[33,64,1024,1024]:last x=float16[33,64,1024,1024]:last "
      "dw=float16[64,1,3,3] padding=1 groups=64");
}

TEST(Huge, StridedFilterGradientWithOnlyXPast2To31Elements) {
  expect_filter_gradient(
      "conv_backward_filter grad=float16[33,64,512,512] x=float16[33,64,1024,1024] "
      "dw=float16[64,1,3,3] stride=2 padding=1 groups=64");
}

TEST(Huge, ConvolutionPadsOnlyBefore) {
  expect_convolution(
      "conv x=float32[1,32,416,416] w=float32[32,32,3,3] y=float32[1,32,208,208] stride=2 "
      "padding=1 "
      "padding_after=0");
}

}  // namespace
}  // namespace stridon::test
