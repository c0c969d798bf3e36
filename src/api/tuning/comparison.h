#pragma once

#include <string>
#include <vector>

#include "api/tuning/sample.h"

namespace stridon {

/// Says which output differs from the trusted one by more than two right algorithms can, if any.
std::string find_difference(const Problem& problem, const std::vector<Snapshot>& trusted,
                            const std::vector<Snapshot>& results);

}  // namespace stridon
