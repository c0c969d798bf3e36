// Every problem here starts as a forward convolution of dense operands, with no epilogue.

#include <algorithm>

#include "conformance/expectation.h"
#include "conformance/random_layouts.h"
#include "conformance/random_problems.h"
#include "conformance/values.h"
#include "core/errors.h"
#include "ops/spatial.h"

namespace stridon::test {
namespace {

enum class Style : std::uint8_t { ordinary, awkward };

// The reference and the emulator take about a tenth of a second for this many.
constexpr std::int64_t max_products = 400'000;

/// Of the costliest pass: a gradient for data visits every tap at every place of x.
std::int64_t count_products(const Problem& forward) {
  const Dims& x = forward.inputs()[0].shape;
  const std::int64_t places =
      std::max(row_major_step(x, 1), row_major_step(forward.outputs()[0].shape, 1));
  return x[0] * places * forward.inputs()[1].elements();
}

/// Channels-first or channels-last. A filter often stays channels-first.
Problem in_a_usual_layout(Random& dice, const Conv& op, const Dims& x, const Dims& w) {
  const DType dtype = float_dtype(dice);
  const bool last = dice.one_in(2);
  return {op, {first_or_last(last, dtype, x), first_or_last(last && dice.one_in(2), dtype, w)}};
}

/// A square or a cube, or now and then a strip along one axis.
Dims depthwise_window(Random& dice, int rank) {
  const bool strip = rank > 1 && dice.one_in(5);
  const std::int64_t along = strip ? dice.between(0, rank - 1) : -1;
  const std::int64_t most = rank == 3 && !strip ? 5 : 13;
  const std::int64_t size =
      dice.one_in(2) ? std::min(dice.pick({3L, 3L, 5L, 7L}), most) : dice.between(2, most);
  Dims window;
  for (int axis = 0; axis < rank; ++axis) window.push_back(!strip || axis == along ? size : 1);
  return window;
}

Problem ordinary_depthwise(Random& dice) {
  const int rank = dice.pick({1, 2, 2, 2, 2, 3});
  const Dims window = depthwise_window(dice, rank);
  const std::int64_t dilation = dice.pick({1, 1, 1, 1, 2, 3});
  const std::int64_t multiplier = dice.pick({1, 1, 1, 1, 2, 3});
  Conv op{.stride = {dice.pick({1, 1, 1, 2, 2, 3})}, .dilation = {dilation}};
  const bool padded = !dice.one_in(8);
  for (const std::int64_t size : window) {
    const std::int64_t reach = padded ? (size - 1) * dilation : 0;
    op.padding.push_back(reach / 2);
    op.padding_after.push_back(reach - reach / 2);
  }
  // Only the map is drawn again when the work is too much, or large filters would be rare.
  for (int attempt = 0; attempt < 100; ++attempt) {
    op.groups = dice.pick({3, 6, 8, 8, 12, 16, 20, 24, 32, 40});
    Dims x{dice.between(1, 5), op.groups};
    Dims w{op.groups * multiplier, 1};
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t width = dice.pick({5, 7, 8, 14, 16, 19, 28, 32, 56});
      const std::int64_t extent = axis == rank - 1 ? width : dice.between(3, rank == 3 ? 9 : 20);
      x.push_back(rank == 1 ? extent * dice.between(1, 5) : extent);
      w.push_back(window[axis]);
    }
    Problem forward = in_a_usual_layout(dice, op, x, w);
    if (count_products(forward) <= max_products) return forward;
  }
  throw ValueError("too much work");
}

Problem ordinary_dense(Random& dice) {
  const int rank = dice.pick({1, 2, 2, 2, 3});
  const std::int64_t window = dice.pick({1L, 2L, 3L, 3L, 3L, rank == 3 ? 1 : dice.between(4, 7)});
  const std::int64_t dilation = dice.pick({1, 1, 1, 1, 2});
  const std::int64_t groups = dice.pick({1, 1, 1, 2, 6});
  const Conv op{
      .stride = dice.one_in(4) ? spatial_argument(dice, rank, 1, 3) : Dims{dice.pick({1, 1, 2})},
      .padding = {(window - 1) * dilation / 2},
      .dilation = {dilation},
      .groups = groups};
  for (int attempt = 0; attempt < 100; ++attempt) {
    const std::int64_t inputs = dice.pick({3, 4, 8, 16, 24, 32, 64, 80});
    Dims x{dice.between(1, 3), groups * inputs};
    Dims w{groups * dice.pick({3, 4, 8, 16, 32, 40, 96}), inputs};
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t width =
          dice.pick({7, 8, 14, 16, 28}) * (rank == 1 ? dice.between(1, 12) : 1);
      x.push_back(axis == rank - 1 ? width : dice.between(3, 14));
      w.push_back(window);
    }
    Problem forward = in_a_usual_layout(dice, op, x, w);
    if (count_products(forward) <= max_products) return forward;
  }
  throw ValueError("too much work");
}

Problem awkward_shapes(Random& dice) {
  const int rank = static_cast<int>(dice.between(1, 3));
  const Conv op{.stride = spatial_argument(dice, rank, 1, dice.pick({1, 2, 3})),
                .padding = spatial_argument(dice, rank, 0, 3),
                .padding_after = dice.one_in(2) ? spatial_argument(dice, rank, 0, 3) : Dims{},
                .dilation = dice.one_in(2) ? spatial_argument(dice, rank, 1, 3) : Dims{},
                .groups = dice.pick({1, 1, 2, 3, 8}),
                .flip = dice.one_in(3)};
  const auto count = [&](std::int64_t most) {
    return dice.one_in(30) ? 0 : dice.pick({1L, dice.between(1, most)});
  };
  const std::int64_t group_inputs = count(5);
  Dims x{count(3), op.groups * group_inputs};
  Dims w{op.groups * count(4), group_inputs};
  for (int axis = 0; axis < rank; ++axis) {
    x.push_back(dice.between(1, rank == 1 ? 100 : (rank == 2 ? 16 : 7)));
    w.push_back(dice.between(1, rank == 3 ? 3 : 5));
  }
  return in_a_usual_layout(dice, op, x, w);
}

Problem draw_forward(Random& dice, Style style) {
  const Generator usual = dice.one_in(2) ? ordinary_dense : ordinary_depthwise;
  Problem forward = style == Style::awkward ? awkward_shapes(dice) : usual(dice);
  require(count_products(forward) <= max_products, "too much work");
  return forward;
}

/// Lays out every operand again, if the problem is to be awkward.
Problem in_style(Random& dice, Style style, const Problem& problem) {
  if (style == Style::ordinary) return problem;
  std::vector<Layout> inputs = problem.inputs();
  for (Layout& input : inputs) {
    if (input.present()) input = awkward_layout(dice, Role::input, input.dtype, input.shape);
  }
  return with_awkward_outputs(dice, {problem.operation(), inputs, problem.outputs()});
}

Problem with_epilogue(Random& dice, const Problem& plain) {
  Operation operation = plain.operation();
  std::vector<Layout> inputs = plain.inputs();
  const Layout& y = plain.outputs()[0];
  if (dice.one_in(2)) inputs[2] = Layout::contiguous(y.dtype, {y.shape[1]});
  if (dice.one_in(4)) inputs[3] = y;
  if (dice.one_in(2)) {
    Conv& op = *convolution_of(operation);
    op.activation = static_cast<Activation>(dice.between(1, static_cast<int>(Activation::gelu)));
    op.negative_slope = dice.pick({0.01F, 0.25F, -2.0F});
  }
  convolution_of(operation)->constant_filter = dice.one_in(3);
  return {operation, inputs};
}

Problem conv(Random& dice, Style style) {
  return in_style(dice, style, with_epilogue(dice, draw_forward(dice, style)));
}

/// From the forward pass's output map back to its input map, but with its channel counts as they
/// are, so that a depthwise problem keeps one input channel in a group.
Problem conv_transpose(Random& dice, Style style) {
  const Problem forward = draw_forward(dice, style);
  ConvTranspose op{std::get<Conv>(forward.operation())};
  const Layout& x = forward.inputs()[0];
  const Layout& w = forward.inputs()[1];
  Dims map = forward.outputs()[0].shape;
  Dims filter = w.shape;
  map[1] = filter[0] = x.shape[1];
  filter[1] = w.shape[0] / op.conv.groups;
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    const std::int64_t dilation = style == Style::awkward ? on_axis(op.conv.dilation, axis, 1) : 1;
    op.output_padding.push_back(
        dice.between(0, std::max(on_axis(op.conv.stride, axis, 1), dilation) - 1));
  }
  const Problem plain(op, {x.dense_like(x.dtype, map), w.dense_like(w.dtype, filter)});
  return in_style(dice, style, with_epilogue(dice, plain));
}

Problem conv_backward_data(Random& dice, Style style) {
  const Problem forward = draw_forward(dice, style);
  const std::vector<Layout>& in = forward.inputs();
  const ConvBackwardData op{std::get<Conv>(forward.operation())};
  return in_style(dice, style, {op, {forward.outputs()[0], in[1]}, {in[0]}});
}

Problem conv_backward_filter(Random& dice, Style style) {
  const Problem forward = draw_forward(dice, style);
  const std::vector<Layout>& in = forward.inputs();
  const ConvBackwardFilter op{std::get<Conv>(forward.operation())};
  return in_style(dice, style, {op, {forward.outputs()[0], in[0]}, {in[1]}});
}

}  // namespace

Problem ordinary_conv(Random& dice) { return conv(dice, Style::ordinary); }
Problem awkward_conv(Random& dice) { return conv(dice, Style::awkward); }

Problem ordinary_conv_transpose(Random& dice) { return conv_transpose(dice, Style::ordinary); }
Problem awkward_conv_transpose(Random& dice) { return conv_transpose(dice, Style::awkward); }

Problem ordinary_conv_backward_data(Random& dice) {
  return conv_backward_data(dice, Style::ordinary);
}
Problem awkward_conv_backward_data(Random& dice) {
  return conv_backward_data(dice, Style::awkward);
}

Problem ordinary_conv_backward_filter(Random& dice) {
  return conv_backward_filter(dice, Style::ordinary);
}
Problem awkward_conv_backward_filter(Random& dice) {
  return conv_backward_filter(dice, Style::awkward);
}

}  // namespace stridon::test
