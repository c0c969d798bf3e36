#pragma once

#include <cstdint>
#include <string_view>

#include "stridon/export.h"

namespace stridon {

enum class DType : std::uint8_t {
  none,  ///< Marks an optional operand as absent.
  boolean,
  int4,
  uint4,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float8_e4m3fn,
  float8_e5m2,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

STRIDON_API int bits(DType dtype);

/// NumPy's spelling: "bool", "float16".
STRIDON_API std::string_view name(DType dtype);
STRIDON_API DType parse_dtype(std::string_view text);

}  // namespace stridon
