#pragma once

#include <vector>

#include "ops/relayout/gpu_units.h"

namespace stridon {

/// A box's extent on each axis of a copy.
using Box = std::vector<std::int64_t>;

/// The box of at most `units` that best trades long runs in both tensors against the work that is
/// done twice where the last boxes on an axis overlap.
Box choose_box(const UnitCopy& copy, std::int64_t units);

}  // namespace stridon
