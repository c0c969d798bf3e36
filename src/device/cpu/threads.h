#pragma once

#include <cstdint>
#include <functional>

namespace stridon {

/// Calls `body(first, last)` on disjoint ranges that cover [0, count), on the pool's threads.
/// `item_cost` is about the nanoseconds that one item takes: a small job stays on this thread, as
/// does one that finds the pool busy. A result must not depend on where the ranges split. The first
/// exception is thrown again here.
void parallel_for(std::int64_t count, double item_cost,
                  const std::function<void(std::int64_t, std::int64_t)>& body);

}  // namespace stridon
