#pragma once

#include "plan/algorithm.h"
#include "stridon/layout.h"

namespace stridon {

/// Clears the elements of output 0 and nothing between them, for other operators to append.
/// `layout` is checked, and not empty.
Recipe zero_fill_recipe(const Layout& layout, const DeviceInfo& device);

}  // namespace stridon
