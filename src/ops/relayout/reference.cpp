#include <cstring>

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
  const int bytes = bits(problem.src.dtype) / 8;
  const std::int64_t count = problem.src.elements();
  for (std::int64_t position = 0; position < count; ++position) {
    const std::int64_t from = offset_of(problem.src, position);
    const std::int64_t to = offset_of(problem.dst, position);
    if (bytes != 0) {
      std::memcpy(dst + to * bytes, src + from * bytes, bytes);
    } else {
      const int nibble = (src[from >> 1] >> (4 * (from & 1))) & 0xf;
      const int shift = static_cast<int>(4 * (to & 1));
      dst[to >> 1] =
          static_cast<std::uint8_t>((dst[to >> 1] & ~(0xf << shift)) | (nibble << shift));
    }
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
