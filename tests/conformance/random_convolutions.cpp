#include "conformance/random_layouts.h"
#include "conformance/random_problems.h"
#include "conformance/values.h"
#include "core/errors.h"

namespace stridon::test {
namespace {

// The reference and the emulator take about a tenth of a second for this many.
constexpr std::int64_t max_products = 400'000;

Problem with_epilogue(Random& dice, const Problem& plain, bool awkward) {
  Conv op = std::get<Conv>(plain.operation());
  std::vector<Layout> inputs = plain.inputs();
  const Layout& y = plain.outputs()[0];
  require(y.elements() * row_major_step(inputs[1].shape, 0) <= max_products, "too much work");
  const auto operand = [&](const Layout& usual) {
    return awkward ? awkward_layout(dice, Role::input, usual.dtype, usual.shape) : usual;
  };
  if (dice.one_in(2)) inputs[2] = operand(Layout::contiguous(y.dtype, {y.shape[1]}));
  if (dice.one_in(4)) inputs[3] = operand(y);
  if (dice.one_in(2)) {
    op.activation = static_cast<Activation>(dice.between(1, static_cast<int>(Activation::gelu)));
    op.negative_slope = dice.pick({0.01F, 0.25F, -2.0F});
  }
  return {op, inputs};
}

}  // namespace

Problem ordinary_conv(Random& dice) {
  const int rank = dice.pick({2, 2, 3});
  const bool depthwise = !dice.one_in(3);
  const std::int64_t window = depthwise ? dice.pick({3, 3, 5, 7}) : dice.pick({1, 3, 3});
  const std::int64_t channels = dice.pick({3, 8, 8, 16, 24, 32});
  Dims x{dice.between(1, 2), channels};
  Dims w{depthwise ? channels : dice.pick({8, 16}), depthwise ? 1 : channels};
  for (int axis = 0; axis < rank; ++axis) {
    x.push_back(axis == rank - 1 ? dice.pick({7, 8, 14, 16, 28}) : dice.between(3, 14));
    w.push_back(window);
  }
  const Conv op{.stride = {dice.pick({1, 1, 2})},
                .padding = {window / 2},
                .groups = depthwise ? channels : 1};
  const DType dtype = float_dtype(dice);
  const bool last = dice.one_in(2);
  const Problem plain(
      op, {first_or_last(last, dtype, x), first_or_last(last && dice.one_in(2), dtype, w)});
  return with_epilogue(dice, plain, false);
}

Problem awkward_conv(Random& dice) {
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
  const DType dtype = float_dtype(dice);
  const Problem plain(op, {awkward_layout(dice, Role::input, dtype, x),
                           awkward_layout(dice, Role::input, dtype, w)});
  return with_awkward_outputs(dice, with_epilogue(dice, plain, true));
}

}  // namespace stridon::test
