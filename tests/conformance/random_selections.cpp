#include <algorithm>

#include "conformance/random_layouts.h"
#include "conformance/random_problems.h"
#include "core/layouts.h"

namespace stridon::test {
namespace {

DType key_dtype(Random& dice) {
  return dice.pick({DType::float16, DType::bfloat16, DType::float32, DType::float64, DType::int8,
                    DType::uint8, DType::int16, DType::int32, DType::int64});
}

DType index_dtype(Random& dice) { return dice.pick({DType::int32, DType::int64}); }

TopKMode any_mode(Random& dice) {
  return dice.pick({TopKMode::sorted, TopKMode::sorted, TopKMode::unsorted, TopKMode::kth});
}

/// Many short rows, some of middling length, or a few long ones.
Layout ordinary_rows(Random& dice, std::int64_t longest) {
  const DType dtype = dice.one_in(4) ? key_dtype(dice) : float_dtype(dice);
  switch (dice.between(0, 2)) {
    case 0: return Layout::contiguous(dtype, {dice.between(1, 40), dice.pick({8, 60, 64, 256})});
    case 1: return Layout::contiguous(dtype, {dice.between(1, 6), dice.pick({512, 1000, 2048})});
    default: return Layout::contiguous(dtype, {dice.between(1, 2), dice.between(3000, longest)});
  }
}

struct AwkwardRows {
  Layout x;
  int axis = 0;
  Layout labels{};
  DType index_dtype = DType::int64;
};

AwkwardRows awkward_rows(Random& dice) {
  const int rank = dice.pick({1, 2, 2, 3, 3, 4, 6, 8});
  const int axis = static_cast<int>(dice.between(0, rank - 1));
  const std::int64_t n = dice.between(dice.one_in(10) ? 0 : 1, dice.pick({4, 70, 300, 3000}));
  Dims shape = random_shape(dice, rank, std::clamp<std::int64_t>(4000 / (n + 1), 2, 40));
  shape[axis] = n;
  const DType dtype = key_dtype(dice);
  AwkwardRows rows{awkward_layout(dice, Role::input, dtype, shape), axis};
  rows.index_dtype = index_dtype(dice);
  if (dice.one_in(3)) {
    const DType label_dtype = dice.pick({DType::int32, rows.index_dtype});
    rows.labels = awkward_layout(dice, Role::input, label_dtype, shape);
  }
  return rows;
}

}  // namespace

Problem ordinary_topk(Random& dice) {
  const Layout x = ordinary_rows(dice, 20'000);
  const std::int64_t k = dice.pick({1, 2, 5, 8, 32, 50, 64, 100, 256, 1024});
  return {TopK{std::min(k, x.shape[1]), -1, !dice.one_in(4), any_mode(dice), index_dtype(dice)},
          {x}};
}

Problem awkward_topk(Random& dice) {
  const AwkwardRows rows = awkward_rows(dice);
  const std::int64_t n = rows.x.shape[rows.axis];
  const std::int64_t k =
      dice.pick({n, dice.between(0, n), dice.between(1, 4), dice.between(1, 70)});
  const TopK op{k, rows.axis, dice.one_in(2), any_mode(dice), rows.index_dtype};
  Layout lengths;
  if (dice.one_in(2)) {
    const DType dtype = index_dtype(dice);
    lengths = awkward_layout(dice, Role::input, dtype, without_axis(rows.x.shape, rows.axis));
  }
  const Layout labels = op.mode == TopKMode::kth ? Layout{} : rows.labels;
  return with_awkward_outputs(dice, {op, {rows.x, lengths, labels}});
}

Problem ordinary_sort(Random& dice) {
  return {Sort{-1, dice.one_in(2), index_dtype(dice)}, {ordinary_rows(dice, 9000)}};
}

Problem awkward_sort(Random& dice) {
  const AwkwardRows rows = awkward_rows(dice);
  return with_awkward_outputs(
      dice, {Sort{rows.axis, dice.one_in(2), rows.index_dtype}, {rows.x, rows.labels}});
}

Problem ordinary_topk_backward(Random& dice) {
  const Dims shape = ordinary_rows(dice, 9000).shape;
  const Dims kept{shape[0], std::min(dice.pick({1L, 2L, 8L, 50L, 1024L, shape[1]}), shape[1])};
  const DType dtype = float_dtype(dice);
  return {TopKBackward{},
          {Layout::contiguous(dtype, kept), Layout::contiguous(index_dtype(dice), kept)},
          {Layout::contiguous(dtype, shape)}};
}

Problem awkward_topk_backward(Random& dice) {
  const AwkwardRows rows = awkward_rows(dice);
  const std::int64_t n = rows.x.shape[rows.axis];
  Dims kept = rows.x.shape;
  kept[rows.axis] = dice.pick({n, dice.between(0, n), dice.between(1, 4)});
  const DType dtype = dice.one_in(4) ? DType::float64 : float_dtype(dice);
  return {TopKBackward{rows.axis},
          {awkward_layout(dice, Role::input, dtype, kept),
           awkward_layout(dice, Role::input, rows.index_dtype, kept)},
          {awkward_layout(dice, Role::output, dtype, rows.x.shape)}};
}

}  // namespace stridon::test
