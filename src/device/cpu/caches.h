// The CPU's caches.

#pragma once

#include <hwy/cache_control.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace stridon {

inline constexpr std::int64_t cache_line = 64;

/// The values are __builtin_prefetch's.
enum class CacheLevel : std::uint8_t { first = 3, second = 2 };

/// Asks for the line that is `bytes` from `base`. It need not be in any tensor.
template <CacheLevel Level = CacheLevel::second>
[[gnu::always_inline]] inline void prefetch(const void* base, std::int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::intptr_t>(base) + bytes), 0,
                     static_cast<int>(Level));
}

/// Lets other threads see what this one has stored past the caches.
inline void finish_streaming() { hwy::FlushStream(); }

/// How much of the last-level cache one job can count on.
inline std::int64_t usable_cache_bytes() {
  static const std::int64_t usable = [] {
    std::int64_t bytes = 16 << 20;
#ifdef _SC_LEVEL3_CACHE_SIZE
    if (const std::int64_t known = sysconf(_SC_LEVEL3_CACHE_SIZE); known > 0) bytes = known;
#endif
    // A larger one is in slices or has many other users, and some always holds other data.
    return std::min<std::int64_t>(bytes, 32 << 20) / 8 * 7;
  }();
  return usable;
}

}  // namespace stridon
