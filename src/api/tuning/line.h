// One line of a tuning file.

#pragma once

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

  /// One line gives several if files were joined with no newline between them. It gives none if it
  /// is blank, in a later format, or cut short by a killed writer. Throws a ValueError.
  static std::vector<TuningLine> parse(std::string_view text);

  std::string text() const;
};

}  // namespace stridon
