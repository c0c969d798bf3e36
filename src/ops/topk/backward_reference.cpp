#include <cstring>
#include <map>

#include "ops/elements.h"
#include "ops/topk/backward_problem.h"

namespace stridon {
namespace {

using enum TopKBackwardProblem::Operand;

void scatter_row(const TopKBackwardProblem& problem, Addresses at, std::int64_t row) {
  const auto& layouts = problem.layouts;
  const auto offset = [&](int operand, std::int64_t place) {
    const Layout& layout = layouts[operand];
    std::int64_t sum = place * layout.strides[problem.axis];
    std::int64_t rest = row;
    for (int axis = 0; axis < layout.rank(); ++axis) {
      if (axis == problem.axis) continue;
      sum += rest % layout.shape[axis] * layout.strides[axis];
      rest /= layout.shape[axis];
    }
    return sum;
  };
  const int bytes = bits(layouts[dx].dtype) / 8;
  const std::uint64_t nan = ~std::uint64_t{0} >> (65 - 8 * bytes);

  std::map<std::int64_t, std::uint64_t> gradients;
  for (std::int64_t slot = 0; slot < problem.k(); ++slot) {
    std::uint64_t value = 0;
    std::memcpy(&value, static_cast<const std::byte*>(at[grad]) + offset(grad, slot) * bytes,
                bytes);
    const std::int64_t index =
        read_integer(at[indices], layouts[indices].dtype, offset(indices, slot));
    std::uint64_t& kept = gradients.emplace(index, value).first->second;
    if (kept != value) kept = nan;
  }
  for (std::int64_t index = 0; index < problem.n(); ++index) {
    const auto found = gradients.find(index);
    const std::uint64_t value = found == gradients.end() ? 0 : found->second;
    std::memcpy(static_cast<std::byte*>(at[dx]) + offset(dx, index) * bytes, &value, bytes);
  }
}

}  // namespace

Proposal reference(const TopKBackwardProblem& problem, const DeviceInfo& /*device*/) {
  Recipe recipe{"a map from index to gradient for each row"};
  recipe.run_on_host(TopKBackwardProblem::slots(), [problem](Addresses at) {
    const std::int64_t rows = problem.layouts[dx].elements() / problem.n();
    for (std::int64_t row = 0; row < rows; ++row) scatter_row(problem, at, row);
  });
  return {{recipe}};
}

}  // namespace stridon
