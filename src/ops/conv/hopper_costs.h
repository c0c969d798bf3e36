// What the searches for Hopper's tiles share. Costs are in the cycles of one processor.

#pragma once

#include <cmath>

#include "ops/conv/problem.h"
#include "ops/crew.h"

namespace stridon {

/// From one batch of a group's products to its next.
inline constexpr double batch_latency = 150;
inline constexpr double memory_latency = 1200;
inline constexpr double launch_cycles = 3000;

inline double product_cycles(int columns) { return std::max(columns / 2, 16); }

/// Reading a product's operands from shared memory.
inline double bank_cycles(int columns, double conflicts) { return 16 * conflicts + columns / 4.0; }

inline double memory_cycles(const ConvProblem& problem, const DeviceInfo& device) {
  constexpr double bytes_a_cycle = 13;
  return 2 *
         static_cast<double>(problem.x.elements() + problem.w.elements() + problem.y.elements()) /
         bytes_a_cycle / device.processors;
}

/// The time of work that overlaps, though never perfectly.
template <class... Times>
double soft_max(Times... times) {
  return std::sqrt(std::sqrt(((times * times * times * times) + ...)));
}

/// The widths of product that waste little on `outputs` channels.
inline std::vector<int> useful_columns(std::int64_t outputs, int least = 8) {
  std::vector<int> found;
  for (const int columns : wide_columns) {
    const auto covered = round_up<std::int64_t>(outputs, columns);
    if (columns >= least && covered < std::max<std::int64_t>(outputs * 3 / 2, outputs + least) +
                                          (columns <= 64 ? outputs / 2 : 0))
      found.push_back(columns);
  }
  return found;
}

/// Keeps the cheapest of those with the same `key`, and then the `count` cheapest.
template <class Tiles, class Key>
std::vector<const Tiles*> best_tiles(const std::vector<Tiles>& all, const Key& key) {
  std::vector<const Tiles*> sorted;
  for (const Tiles& tiles : all) sorted.push_back(&tiles);
  std::ranges::stable_sort(sorted, {}, &Tiles::cycles);
  std::vector<const Tiles*> best;
  const char* knob = std::getenv("OFFERED");
  const std::size_t count = knob ? atoi(knob) : 6;
  for (const Tiles* tiles : sorted) {
    if (best.size() == count) break;
    if (std::ranges::count_if(
            best, [&](const Tiles* other) { return key(*other) == key(*tiles); }) < (knob ? 2 : 1))
      best.push_back(tiles);
  }
  return best;
}

}  // namespace stridon
