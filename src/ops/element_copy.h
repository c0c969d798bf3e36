// Moving one element of any dtype, for references.

#pragma once

#include <cstdint>
#include <cstring>

#include "stridon/dtype.h"

namespace stridon {

/// `from` and `to` count elements from the first bit of `src` and of `dst`.
inline void copy_element(DType dtype, const std::uint8_t* src, std::int64_t from, std::uint8_t* dst,
                         std::int64_t to) {
  if (const int bytes = bits(dtype) / 8; bytes != 0) {
    std::memcpy(dst + to * bytes, src + from * bytes, bytes);
    return;
  }
  const int nibble = (src[from >> 1] >> (4 * (from & 1))) & 0xf;
  const int shift = static_cast<int>(4 * (to & 1));
  dst[to >> 1] = static_cast<std::uint8_t>((dst[to >> 1] & ~(0xf << shift)) | (nibble << shift));
}

}  // namespace stridon
