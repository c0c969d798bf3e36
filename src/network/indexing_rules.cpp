// ONNX's operators that read or write at given indices.

#include <algorithm>
#include <array>
#include <numeric>

#include "core/layouts.h"
#include "network/translation.h"

namespace stridon::network {
namespace {

using enum Formula;

void require_within(std::int64_t index, std::int64_t extent, const Dims& shape) {
  require(index >= -extent && index < extent, "the index {} is outside {}", index, shape);
}

Values gather(Translation& t, bool by_element) {
  const ValueId x = t.input(0);
  const ValueId indices = t.input(1);
  require_dtype("the tensor of indices", t.dtype(indices), {DType::int32, DType::int64});
  const int axis = checked_axis(t.integer("axis", 0), t.rank(x));
  const std::optional<Constant> known = t.constant(indices);
  if (known && known->layout.elements() <= Constant::longest_list) {
    for (const std::int64_t index : known->integers()) {
      require_within(index, t.shape(x)[axis], t.shape(x));
    }
  }
  if (!by_element) return {t.gather(x, axis, indices)};
  return {t.add(GatherProblem{axis, true}, {x, indices}, t.dtype(x), t.shape(indices))};
}

/// The last axis of input 1 holds indices into the axes of input 0 that follow `batch_axes`. Each
/// such tuple picks a row, which is all the later axes.
struct Tuples {
  Tuples(const Translation& t, std::int64_t batch_axes)
      : x(t.shape(t.input(0))), indices(t.shape(t.input(1))) {
    require_dtype("the tensor of indices", t.dtype(t.input(1)), {DType::int32, DType::int64});
    const int last = indices.size() - 1;
    require(batch_axes >= 0 && batch_axes <= last && indices[last] >= 1 &&
                indices[last] <= x.size() - batch_axes &&
                std::equal(x.begin(), x.begin() + batch_axes, indices.begin()),
            "indices of the shape {} do not suit {}", indices, x);
    first = static_cast<int>(batch_axes);
    end = first + static_cast<int>(indices[last]);
    count = product_of(indices, 0, last);
    rows = product_of(x, 0, end);
    row = product_of(x, end, x.size());
    picked = without_axis(indices, last);
    for (int axis = end; axis < x.size(); ++axis) picked.push_back(x[axis]);
  }

  Dims x;
  Dims indices;
  int first = 0;  ///< The indexed axes are those from this to just before `end`.
  int end = 0;
  std::int64_t count = 0;
  std::int64_t rows = 0;
  std::int64_t row = 0;  ///< Its elements.
  Dims picked;           ///< The shape of all that the tuples pick.
};

Values gather_rows(Translation& t) {
  const Tuples tuples(t, t.integer("batch_dims", 0));
  const int length = tuples.end - tuples.first;
  const auto for_each_axis = [&](const auto& number) {
    return t.tabulate<std::int64_t>(DType::int64, length, [&](std::int64_t place) {
      return number(tuples.first + static_cast<int>(place));
    });
  };
  const ValueId extents = for_each_axis([&](int axis) { return tuples.x[axis]; });
  const ValueId pitches =
      for_each_axis([&](int axis) { return product_of(tuples.x, axis + 1, tuples.end); });
  const auto is_less = [&](ValueId a, ValueId b) { return t.apply(less, {a, b}, DType::boolean); };
  const auto choose = [&](ValueId condition, ValueId then, ValueId otherwise) {
    return t.apply(where, {condition, then, otherwise}, DType::int64);
  };

  const std::int64_t batches = product_of(tuples.x, 0, tuples.first);
  const std::int64_t each = product_of(tuples.indices, tuples.first, tuples.indices.size() - 1);
  const ValueId given = t.reshape(t.cast(t.input(1), DType::int64), {batches, each, length});
  const ValueId zero = t.integer_scalar(0);
  const ValueId index = choose(is_less(given, zero), t.apply(add, {given, extents}), given);
  // One index out of range takes the whole sum past the last row.
  const ValueId past = t.integer_scalar(tuples.rows);
  const ValueId terms =
      choose(is_less(index, zero), past,
             choose(is_less(index, extents), t.apply(multiply, {index, pitches}), past));
  ValueId rows = t.add(Reduction::sum, {terms}, DType::int64, {batches, each, 1});
  if (batches > 1) {
    const ValueId starts = t.tabulate<std::int64_t>(
        DType::int64, batches, [&](std::int64_t batch) { return batch * (tuples.rows / batches); });
    rows = t.apply(add, {rows, t.reshape(starts, {batches, 1, 1})});
  }
  const ValueId table = t.reshape(t.input(0), {tuples.rows, tuples.row});
  return {t.reshape(t.gather(table, 0, rows), tuples.picked)};
}

std::span<std::int64_t> numbers_in(const Constant& list) {
  return {static_cast<std::int64_t*>(list.data.get()),
          static_cast<std::size_t>(list.layout.elements())};
}

/// The row that each tuple of a constant picks.
Constant picked_rows(Translation& t, const Tuples& tuples) {
  const Constant indices = t.constant_input(1);
  const Layout& layout = indices.layout;
  const int last = layout.rank() - 1;
  const auto element = [&](std::int64_t offset) {
    return layout.dtype == DType::int32
               ? static_cast<const std::int32_t*>(indices.data.get())[offset]
               : static_cast<const std::int64_t*>(indices.data.get())[offset];
  };
  const Constant rows = t.new_list(DType::int64, tuples.count);
  std::int64_t tuple = 0;
  for (std::int64_t& row : numbers_in(rows)) {
    std::int64_t start = 0;
    std::int64_t rest = tuple++;
    for (int axis = last - 1; axis >= 0; --axis) {
      start += rest % layout.shape[axis] * layout.strides[axis];
      rest /= layout.shape[axis];
    }
    row = 0;
    for (int axis = 0; axis < tuples.end; ++axis) {
      const std::int64_t index = element(start + axis * layout.strides[last]);
      require_within(index, tuples.x[axis], tuples.x);
      row = row * tuples.x[axis] + (index < 0 ? index + tuples.x[axis] : index);
    }
  }
  return rows;
}

/// Exporters write an assignment to a slice in this way. The indices are known ahead, so each row
/// can gather its update. A row that has several takes one in each round.
Values scatter_rows(Translation& t) {
  const Tuples tuples(t, 0);
  t.require_same_dtype(t.input(0), t.input(2));
  require(t.shape(t.input(2)) == tuples.picked, "the updates have the shape {}, but must have {}",
          t.shape(t.input(2)), tuples.picked);
  const int reduction = t.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  constexpr std::array formulas{add, multiply, maximum, minimum, add};
  const bool averages = reduction == std::ssize(formulas);
  const DType dtype = t.dtype(t.input(0));
  const DType wide = is_float(dtype) ? DType::float32 : DType::int64;
  const Constant targets = picked_rows(t, tuples);
  const std::span rows = numbers_in(targets);
  std::vector<std::int64_t> waiting(rows.size());
  std::ranges::iota(waiting, 0);
  if (reduction == 0) std::ranges::reverse(waiting);  // The last update wins.

  const ValueId updates = t.reshape(t.input(2), {tuples.count, tuples.row});
  ValueId y = t.cast(t.reshape(t.input(0), {tuples.rows, tuples.row}), averages ? wide : dtype);
  ValueId terms = t.integer_scalar(1);
  for (int round = 0; !waiting.empty() && (round == 0 || reduction != 0); ++round) {
    constexpr int most_rounds = 64;
    require(round < most_rounds, "an element has more than {} updates", most_rounds);
    const Constant table = t.new_list(DType::int64, tuples.rows);
    const std::span source = numbers_in(table);
    std::ranges::fill(source, tuples.count);
    std::vector<std::int64_t> later;
    for (const std::int64_t tuple : waiting) {
      if (source[rows[tuple]] == tuples.count) {
        source[rows[tuple]] = tuple;
      } else {
        later.push_back(tuple);
      }
    }
    waiting = std::move(later);
    const ValueId sources = t.add(table);
    ValueId updated = t.gather(updates, 0, sources);
    if (reduction != 0) updated = t.apply(formulas.at(reduction - 1), {y, updated});
    const ValueId used = t.apply(less, {sources, t.integer_scalar(tuples.count)}, DType::boolean);
    const ValueId has_update = t.reshape(used, {tuples.rows, 1});
    y = t.apply(where, {has_update, updated, y}, t.dtype(y));
    if (averages) terms = t.apply(add, {terms, has_update});
  }
  if (averages) {
    // Integers round down.
    if (!is_float(dtype)) y = t.apply(subtract, {y, t.apply(modulo, {y, terms})});
    y = t.apply(divide, {y, terms}, dtype);
  }
  return {t.reshape(y, tuples.x)};
}

}  // namespace

Rules indexing_rules() {
  return {
      {"Gather", {[](Translation& t) { return gather(t, false); }}},
      {"GatherElements", {[](Translation& t) { return gather(t, true); }}},
      {"GatherND", {gather_rows}},
      {"ScatterND", {scatter_rows, {1}}},
  };
}

}  // namespace stridon::network
