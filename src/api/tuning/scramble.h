#pragma once

#include <cstdint>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace stridon {

inline std::uint64_t scramble(std::uint64_t word) { return XXH3_64bits(&word, sizeof word); }

}  // namespace stridon
