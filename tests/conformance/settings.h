#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "conformance/data.h"

namespace stridon::test {

/// The switches STRIDON_TEST_* that docs/testing.md describes.
struct Settings {
  std::vector<std::string> devices;  ///< All that are usable, if empty.
  std::string problem;
  std::string algorithm;
  std::vector<DataKind> data;  ///< Each case's own, if empty.
  std::uint64_t seed = 1;
  std::optional<int> random_cases;
  bool all_candidates = false;
  bool all_targets = false;
  bool alternate_targets = false;
  bool require_compilers = false;
  bool huge = false;
  bool verbose = false;
};

const Settings& settings();

}  // namespace stridon::test
