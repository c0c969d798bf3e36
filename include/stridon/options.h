#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

namespace stridon {

enum class Search : std::uint8_t {
  heuristic,  ///< Times nothing.
  measure,    ///< Checks and times the candidates that the tuning file lacks, and adds them to it.
};

struct Options {
  /// Forces an algorithm by the name that explain() shows; "name#2" takes its third recipe.
  std::string algorithm{};
  /// Recipes that need more workspace than this are passed over.
  std::size_t max_workspace_bytes = std::numeric_limits<std::size_t>::max();
  Search search = Search::heuristic;
  /// Measurements to choose by. If it is empty, Search::measure keeps them in the user's cache, and
  /// Search::heuristic uses none.
  std::string tuning_file{};
  /// Passes over the recipes whose bits may differ from run to run.
  bool reproducible = true;

  bool operator==(const Options&) const = default;
};

}  // namespace stridon
