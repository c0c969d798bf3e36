#pragma once

#include <cstdint>

#include "core/errors.h"

namespace stridon {

/// No count, extent or offset may pass this, so that sizes in bits and sums of a few still fit.
inline constexpr std::int64_t max_size = std::int64_t{1} << 55;

inline std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  const bool wrapped = __builtin_mul_overflow(a, b, &product);
  require(!wrapped && product <= max_size && product >= -max_size,
          "the size {} x {} overflows the limit of 2^55", a, b);
  return product;
}

}  // namespace stridon
