// One line of a tuning file.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stridon/explanation.h"

namespace stridon {

/// All that a measurement depends on.
struct TuningKey {
  std::string library;
  std::string device;
  std::string problem;

  auto operator<=>(const TuningKey&) const = default;
};

struct TuningLine {
  TuningKey key;
  std::vector<Candidate> measured;

  /// Gives nothing for a blank line, or for one in a later format. Throws a ValueError.
  static std::optional<TuningLine> parse(std::string_view text);
  /// Whether `text` is the start of a line whose writer did not finish.
  static bool is_cut_short(std::string_view text);

  std::string text() const;
};

}  // namespace stridon
