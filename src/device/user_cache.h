#pragma once

#include <filesystem>

namespace stridon {

/// `name` in STRIDON_CACHE_DIR, else in XDG_CACHE_HOME/stridon, else in ~/.cache/stridon. Empty if
/// the user has none of those.
std::filesystem::path in_user_cache(const char* name);

}  // namespace stridon
