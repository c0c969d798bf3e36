#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "stridon/export.h"

namespace stridon {

/// One way to run a problem.
struct Candidate {
  std::string name;  ///< What Options::algorithm takes to force it.
  std::string summary;
  std::size_t workspace_bytes = 0;
  double seconds = 0;   ///< For one run, if the tuner has timed it.
  std::string fault{};  ///< Why the tuner rejected it, if it did.
  bool reproducible = true;

  bool measured() const { return seconds > 0 || !fault.empty(); }
};

struct Verdict {
  std::string algorithm;
  bool reference = false;
  bool chosen = false;
  std::string reason;                 ///< Why it refused or lost.
  std::vector<Candidate> candidates;  ///< Best first; empty if it refused.
  /// False if a plan did not ask for candidates that could not win. explain() always asks.
  bool listed = true;
};

struct STRIDON_API Explanation {
  std::string problem;
  std::string device;
  Candidate choice;               ///< Has no name if nothing can run the problem.
  Candidate untuned;              ///< What the choice would be without the times.
  std::vector<Verdict> verdicts;  ///< The device's algorithms, in order of preference.

  std::string text() const;
};

}  // namespace stridon
