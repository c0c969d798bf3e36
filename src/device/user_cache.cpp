#include "device/user_cache.h"

#include <cstdlib>

namespace stridon {
namespace {

std::filesystem::path path_from_environment(const char* variable) {
  const char* const value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

}  // namespace

std::filesystem::path in_user_cache(const char* name) {
  if (const auto own = path_from_environment("STRIDON_CACHE_DIR"); !own.empty()) return own / name;
  if (const auto caches = path_from_environment("XDG_CACHE_HOME"); caches.is_absolute()) {
    return caches / "stridon" / name;
  }
  const auto home = path_from_environment("HOME");
  return home.empty() ? home : home / ".cache/stridon" / name;
}

}  // namespace stridon
