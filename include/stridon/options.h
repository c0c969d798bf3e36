#pragma once

#include <cstddef>
#include <limits>
#include <string>

namespace stridon {

struct Options {
  /// Forces an algorithm by the name that explain() shows; "name#2" takes its third recipe.
  std::string algorithm{};
  /// Recipes that need more workspace than this are passed over.
  std::size_t max_workspace_bytes = std::numeric_limits<std::size_t>::max();

  bool operator==(const Options&) const = default;
};

}  // namespace stridon
