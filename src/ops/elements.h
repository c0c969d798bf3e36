// From a dtype to the C++ type of its elements, for code that runs on the CPU.

#pragma once

#include <type_traits>

#include "core/errors.h"
#include "kernel/numbers.h"

namespace stridon {

using kernel::BFloat;
using kernel::Half;

/// Calls `body(T{})` for float16, bfloat16 or float32.
template <class Body>
decltype(auto) with_float_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::float16: return body(Half{});
    case DType::bfloat16: return body(BFloat{});
    case DType::float32: return body(float{});
    default: fail<TypeError>("{} is not supported here", dtype);
  }
}

/// Calls `body(T{})` for any dtype that top-k takes.
template <class Body>
decltype(auto) with_number_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::int8: return body(std::int8_t{});
    case DType::uint8: return body(std::uint8_t{});
    case DType::int16: return body(std::int16_t{});
    case DType::int32: return body(std::int32_t{});
    case DType::int64: return body(std::int64_t{});
    case DType::float64: return body(double{});
    default: return with_float_type(dtype, body);
  }
}

/// An element of a uint8, int32 or int64 tensor.
inline std::int64_t read_integer(const void* base, DType dtype, std::int64_t offset) {
  if (dtype == DType::uint8) return static_cast<const std::uint8_t*>(base)[offset];
  if (dtype == DType::int32) return static_cast<const std::int32_t*>(base)[offset];
  return static_cast<const std::int64_t*>(base)[offset];
}

inline void write_integer(void* base, DType dtype, std::int64_t offset, std::int64_t value) {
  if (dtype == DType::uint8) {
    static_cast<std::uint8_t*>(base)[offset] = static_cast<std::uint8_t>(value);
  } else if (dtype == DType::int32) {
    static_cast<std::int32_t*>(base)[offset] = static_cast<std::int32_t>(value);
  } else {
    static_cast<std::int64_t*>(base)[offset] = value;
  }
}

}  // namespace stridon
