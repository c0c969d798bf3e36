#include <algorithm>
#include <numeric>

#include "ops/elements.h"
#include "ops/topk/problem.h"

namespace stridon {
namespace {

using enum TopKProblem::Operand;

template <class T>
bool less(T left, T right) {
  const auto a = kernel::widen(left);
  const auto b = kernel::widen(right);
  return a == a && !(a >= b);  // NOLINT(misc-redundant-expression): NaN is above all else.
}

template <class T>
void select_row(const TopKProblem& problem, Addresses at, std::int64_t row) {
  const auto start = offsets_at(problem.rows, row);
  const auto offset = [&](int operand, std::int64_t i) {
    return start[operand] + i * problem.steps[operand];
  };
  const auto key = [&](std::int64_t i) { return static_cast<const T*>(at[x])[offset(x, i)]; };
  const std::int64_t length =
      problem.has(lengths) ? read_integer(at[lengths], problem.dtype(lengths), start[lengths])
                           : problem.n;

  std::vector<std::int64_t> order(std::clamp<std::int64_t>(length, 0, problem.n));
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
    return problem.largest ? less(key(b), key(a)) : less(key(a), key(b));
  });

  const T worst = problem.largest ? kernel::lowest<T>() : kernel::highest<T>();
  for (std::int64_t i = problem.mode == TopKMode::kth ? problem.k - 1 : 0; i < problem.k; ++i) {
    const bool filled = i < std::ssize(order);
    static_cast<T*>(at[values])[offset(values, i)] = filled ? key(order[i]) : worst;
    if (!problem.has(indices)) continue;
    std::int64_t index = filled ? order[i] : -1;
    if (filled && problem.has(labels)) {
      index = read_integer(at[labels], problem.dtype(labels), offset(labels, index));
    }
    write_integer(at[indices], problem.dtype(indices), offset(indices, i), index);
  }
}

}  // namespace

Proposal reference(const TopKProblem& problem, const DeviceInfo& /*device*/) {
  Recipe recipe{"a stable sort of each row"};
  recipe.run_on_host(problem.slots, [problem](Addresses at) {
    with_number_type(problem.dtype(), [&]<class T>(T) {
      for (std::int64_t row = 0; row < problem.row_count(); ++row) select_row<T>(problem, at, row);
    });
  });
  return {{recipe}};
}

}  // namespace stridon
