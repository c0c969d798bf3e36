#include "conformance/random_layouts.h"
#include "conformance/random_problems.h"

namespace stridon::test {
namespace {

/// The same number of elements, with its prime factors dealt out anew.
Dims reshaped(Random& dice, std::int64_t elements) {
  Dims shape;
  for (std::int64_t rank = dice.between(1, 5); rank > 0; --rank) shape.push_back(1);
  if (elements == 0) shape[0] = 0;
  for (std::int64_t factor = 2; elements > 1; ++factor) {
    for (; elements % factor == 0; elements /= factor) {
      shape[static_cast<int>(dice.between(0, shape.size() - 1))] *= factor;
    }
  }
  return shape;
}

DType any_dtype(Random& dice) {
  if (dice.one_in(4)) return dice.pick({DType::int4, DType::uint4});
  return static_cast<DType>(dice.between(1, static_cast<std::int64_t>(DType::complex128)));
}

Layout any_layout(Random& dice, Role role, DType dtype, const Dims& shape) {
  if (bits(dtype) != 4 || dice.one_in(2)) return awkward_layout(dice, role, dtype, shape);
  return dice.one_in(2) ? Layout::byte_padded(dtype, shape) : Layout::contiguous(dtype, shape);
}

}  // namespace

Problem ordinary_relayout(Random& dice) {
  const DType dtype = dice.pick({DType::uint8, DType::float16, DType::float16, DType::float32,
                                 DType::float32, DType::float64, DType::complex128});
  const auto side = [&] { return dice.one_in(3) ? dice.between(2, 150) : 8 * dice.between(1, 20); };
  if (dice.one_in(3)) {
    const Dims shape{side(), side()};
    return {Relayout{}, {{dtype, shape, {1, shape[0]}}}};
  }
  if (dice.one_in(2)) {
    const Dims shape{dice.between(1, 3), dice.pick({3, 4, 16, 24, 64}), dice.between(4, 16),
                     dice.pick({7, 8, 16, 28})};
    const bool from_last = dice.one_in(2);
    return {Relayout{},
            {first_or_last(from_last, dtype, shape)},
            {first_or_last(!from_last, dtype, shape)}};
  }
  const Dims shape{dice.between(1, 3), dice.pick({4, 9, 32}), dice.pick({2, 8, 12}),
                   dice.pick({8, 16, 64})};
  return {Relayout{}, {permuted_layout(dice, dtype, shape)}};
}

Problem awkward_relayout(Random& dice) {
  const DType dtype = any_dtype(dice);
  const int rank = dice.pick({0, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8});
  const Layout src = any_layout(dice, Role::input, dtype, random_shape(dice, rank, 10'000));
  const Dims shape = dice.one_in(3) ? reshaped(dice, src.elements()) : src.shape;
  return {Relayout{}, {src}, {any_layout(dice, Role::output, dtype, shape)}};
}

Problem ordinary_to_blocked(Random& dice) {
  const DType dtype = dice.pick({DType::int4, DType::int8, DType::float16, DType::float32});
  const Dims shape{dice.between(1, 2), dice.pick({3, 16, 64, 100}), dice.between(4, 9),
                   dice.pick({7, 8, 16})};
  return {ToBlocked{dice.pick({4, 8, 32, 64})}, {first_or_last(dice.one_in(3), dtype, shape)}};
}

Problem awkward_to_blocked(Random& dice) {
  const DType dtype = any_dtype(dice);
  Dims shape = random_shape(dice, static_cast<int>(dice.between(2, 7)), 200);
  shape[1] = dice.between(1, dice.pick({5, 70}));
  const ToBlocked op{dice.pick({1, 3, 4, 8, 32, 64})};
  const Layout x = any_layout(dice, Role::input, dtype, shape);
  return {op, {x}, {any_layout(dice, Role::output, dtype, Problem(op, {x}).outputs()[0].shape)}};
}

Problem ordinary_from_blocked(Random& dice) {
  const Problem forward = ordinary_to_blocked(dice);
  return {FromBlocked{forward.inputs()[0].shape[1]}, forward.outputs(), forward.inputs()};
}

Problem awkward_from_blocked(Random& dice) {
  const Problem forward = awkward_to_blocked(dice);
  const Layout& x = forward.inputs()[0];
  const Layout y = any_layout(dice, Role::input, x.dtype, forward.outputs()[0].shape);
  return {FromBlocked{x.shape[1]}, {y}, {any_layout(dice, Role::output, x.dtype, x.shape)}};
}

}  // namespace stridon::test
