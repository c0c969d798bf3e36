#include "ops/element_copy.h"
#include "ops/relayout/problem.h"

namespace stridon {
namespace {

/// In elements, from the first one's byte.
std::int64_t offset_of(const Layout& layout, std::int64_t position) {
  std::int64_t offset = layout.first_nibble;
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    offset += position % layout.shape[axis] * layout.strides[axis];
    position /= layout.shape[axis];
  }
  return offset;
}

void copy_elements(const RelayoutProblem& problem, const std::uint8_t* src, std::uint8_t* dst) {
  const std::int64_t count = problem.src.elements();
  for (std::int64_t position = 0; position < count; ++position) {
    copy_element(problem.src.dtype, src, offset_of(problem.src, position), dst,
                 offset_of(problem.dst, position));
  }
}

}  // namespace

Proposal reference(const RelayoutProblem& problem, const DeviceInfo& /*device*/) {
  Recipe recipe{"one element at a time"};
  recipe.run_on_host({Slot::input(0), Slot::output(0)}, [problem](Addresses at) {
    copy_elements(problem, static_cast<const std::uint8_t*>(at[0]),
                  static_cast<std::uint8_t*>(at[1]));
  });
  return {{recipe}};
}

}  // namespace stridon
