#include <array>

#include "ops/blocked/problem.h"
#include "ops/element_copy.h"

namespace stridon {
namespace {

void convert(const BlockedProblem& problem, const std::uint8_t* src, std::uint8_t* dst) {
  const Layout& plain = problem.plain;
  const Layout& blocked = problem.blocked;
  constexpr std::array<std::uint8_t, 16> zero{};
  const std::int64_t count = blocked.elements();
  for (std::int64_t position = 0; position < count; ++position) {
    Dims point = blocked.shape;
    std::int64_t in_blocked = blocked.first_nibble;
    std::int64_t rest = position;
    for (int axis = blocked.rank() - 1; axis >= 0; rest /= blocked.shape[axis--]) {
      point[axis] = rest % blocked.shape[axis];
      in_blocked += point[axis] * blocked.strides[axis];
    }
    point[1] = point[1] * problem.block() + point[plain.rank()];
    if (point[1] >= problem.channels()) {
      if (problem.to_blocked) copy_element(plain.dtype, zero.data(), 0, dst, in_blocked);
      continue;
    }
    std::int64_t in_plain = plain.first_nibble;
    for (int axis = 0; axis < plain.rank(); ++axis) in_plain += point[axis] * plain.strides[axis];
    if (problem.to_blocked) {
      copy_element(plain.dtype, src, in_plain, dst, in_blocked);
    } else {
      copy_element(plain.dtype, src, in_blocked, dst, in_plain);
    }
  }
}

}  // namespace

Proposal reference(const BlockedProblem& problem, const DeviceInfo& /*device*/) {
  Recipe recipe{"one element at a time"};
  recipe.run_on_host({Slot::input(0), Slot::output(0)}, [problem](Addresses at) {
    convert(problem, static_cast<const std::uint8_t*>(at[0]), static_cast<std::uint8_t*>(at[1]));
  });
  return {{recipe}};
}

}  // namespace stridon
