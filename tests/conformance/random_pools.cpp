#include "conformance/random_layouts.h"
#include "conformance/random_problems.h"

namespace stridon::test {
namespace {

void choose_mode(Random& dice, Pool& op) {
  if (dice.one_in(3)) {
    op.mode = PoolMode::average;
    op.count_padding = dice.one_in(2);
  } else if (dice.one_in(2)) {
    op.indices = op.adaptive.empty() && dice.one_in(2) ? PoolIndices::window : PoolIndices::flat;
  }
}

Problem awkward_forward(Random& dice, bool floats_only) {
  const int rank = static_cast<int>(dice.between(1, 3));
  Pool op;
  if (dice.one_in(5)) {
    op.adaptive = spatial_argument(dice, rank, 1, 7);
  } else {
    op.window = spatial_argument(dice, rank, 1, rank == 1 ? 9 : 4);
    op.stride = spatial_argument(dice, rank, 1, 4);
    op.padding = spatial_argument(dice, rank, 0, 2);
    if (dice.one_in(2)) op.padding_after = spatial_argument(dice, rank, 0, 2);
    if (dice.one_in(2)) op.dilation = spatial_argument(dice, rank, 1, 3);
    op.ceil_mode = dice.one_in(2);
  }
  choose_mode(dice, op);
  const DType dtype = floats_only || op.mode == PoolMode::average || dice.one_in(2)
                          ? float_dtype(dice)
                          : dice.pick({DType::int8, DType::uint8, DType::int32, DType::int64});
  Dims shape{dice.one_in(20) ? 0 : dice.between(1, 3), dice.pick({1, 2, 3, 5, 8, 16})};
  for (int axis = 0; axis < rank; ++axis) {
    shape.push_back(dice.between(1, rank == 1 ? 150 : (rank == 2 ? 18 : 7)));
  }
  return {op, {awkward_layout(dice, Role::input, dtype, shape)}};
}

/// Leaves x out, half of the times that the gradient does not need it.
Problem gradient_of(Random& dice, const Problem& forward, const Layout& dx) {
  const Pool& op = std::get<Pool>(forward.operation());
  const bool needs_x = op.mode == PoolMode::max && op.indices == PoolIndices::none;
  const Layout x = needs_x || dice.one_in(2) ? forward.inputs()[0] : Layout{};
  return {PoolBackward{op}, {forward.outputs()[0], x, forward.outputs()[1]}, {dx}};
}

}  // namespace

Problem ordinary_pool(Random& dice) {
  Pool op = dice.pick<Pool>({{.window = {2}},
                             {.window = {3}, .stride = {2}, .padding = {1}},
                             {.window = {3}, .stride = {2}, .padding = {1}},
                             {.window = {3}, .stride = {2}, .ceil_mode = true},
                             {.window = {3}, .stride = {1}, .padding = {1}},
                             {.adaptive = {1}}});
  choose_mode(dice, op);
  const Dims shape = dice.one_in(5)
                         ? Dims{1, dice.pick({8, 16}), dice.between(3, 6), dice.between(4, 8), 8}
                         : Dims{dice.between(1, 2), dice.pick({3, 8, 16, 24}), dice.between(6, 16),
                                dice.pick({7, 8, 14, 16, 32})};
  const DType dtype = float_dtype(dice);
  return {op, {first_or_last(dice.one_in(2), dtype, shape)}};
}

Problem awkward_pool(Random& dice) {
  return with_awkward_outputs(dice, awkward_forward(dice, false));
}

Problem ordinary_pool_backward(Random& dice) {
  const Problem forward = ordinary_pool(dice);
  return gradient_of(dice, forward, forward.inputs()[0]);
}

Problem awkward_pool_backward(Random& dice) {
  const Problem forward = with_awkward_outputs(dice, awkward_forward(dice, true));
  const Layout& x = forward.inputs()[0];
  const Problem backward =
      gradient_of(dice, forward, awkward_layout(dice, Role::output, x.dtype, x.shape));
  // A gradient may broadcast, as that of a sum does.
  std::vector<Layout> inputs = backward.inputs();
  inputs[0] = awkward_layout(dice, Role::input, x.dtype, inputs[0].shape);
  return {backward.operation(), inputs, backward.outputs()};
}

}  // namespace stridon::test
