// AddressSanitizer's interface, or nothing in a build without it.

#pragma once

#include <cstddef>

#ifdef STRIDON_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

namespace stridon::test {

#ifdef STRIDON_SANITIZE
inline constexpr bool sanitized = true;

/// Makes any access an error. Of each aligned 8 bytes, only a tail can be forbidden.
inline void forbid_access(const void* first, std::size_t bytes) {
  __asan_poison_memory_region(first, bytes);
}
inline void allow_access(const void* first, std::size_t bytes) {
  __asan_unpoison_memory_region(first, bytes);
}
#else
inline constexpr bool sanitized = false;

inline void forbid_access(const void* /*first*/, std::size_t /*bytes*/) {}
inline void allow_access(const void* /*first*/, std::size_t /*bytes*/) {}
#endif

}  // namespace stridon::test
