// Planning for any Backend, including those that no Device names.

#pragma once

#include "device/backend.h"
#include "plan/choice.h"
#include "stridon/plan.h"

namespace stridon {

/// Every algorithm's answer, in order of preference.
std::vector<Offer> offers(const Problem& problem, const DeviceInfo& device);

/// Lists every candidate, unless one algorithm is forced. Compiles nothing, so it needs only a
/// description of the device.
Choice choose(const Problem& problem, const DeviceInfo& device, const Options& options = {});

/// Whether its plan must be given the filter, input 1, by Plan::pack.
bool has_constant_filter(const Problem& problem);

/// Compiles a choice that was made for this backend. Throws if nothing was chosen.
Plan plan(Backend& backend, const Problem& problem, Choice choice);

}  // namespace stridon
