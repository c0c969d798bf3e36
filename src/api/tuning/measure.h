#pragma once

#include <vector>

#include "device/backend.h"
#include "plan/choice.h"
#include "stridon/plan.h"

namespace stridon {

/// Checks each choice's result against that of `trusted`, and times those that agree. Returns
/// the candidates of those that could be compiled, each with a time or a fault.
std::vector<Candidate> measure(Backend& backend, const Problem& problem, Choice trusted,
                               std::vector<Choice> choices, const TuningProgress& progress);

}  // namespace stridon
