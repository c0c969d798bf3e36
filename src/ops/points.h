// Plain loops over (N, C, D, H, W), for references.

#pragma once

#include <array>

#include "stridon/layout.h"

namespace stridon {

using Point = std::array<std::int64_t, 5>;

inline std::int64_t offset_of(const Layout& lifted, const Point& point) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < 5; ++axis) offset += point[axis] * lifted.strides[axis];
  return offset;
}

/// In row-major order.
template <class Body>
void for_each_point(const Dims& shape, const Body& body) {
  Point p{};
  for (p[0] = 0; p[0] < shape[0]; ++p[0]) {
    for (p[1] = 0; p[1] < shape[1]; ++p[1]) {
      for (p[2] = 0; p[2] < shape[2]; ++p[2]) {
        for (p[3] = 0; p[3] < shape[3]; ++p[3]) {
          for (p[4] = 0; p[4] < shape[4]; ++p[4]) body(p);
        }
      }
    }
  }
}

}  // namespace stridon
