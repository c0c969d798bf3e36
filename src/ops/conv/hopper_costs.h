// What the searches for Hopper's tiles share. Costs are in the cycles of one processor.

#pragma once

#include <cmath>

#include "ops/conv/problem.h"
#include "ops/crew.h"

namespace stridon {

inline constexpr double memory_latency = 770;
inline constexpr double launch_cycles = 3500;

inline double product_cycles(int columns) { return std::max(columns * 0.51, 13.0); }

/// Reading a product's operands from shared memory, of which a share goes through registers.
inline double bank_cycles(int columns, double conflicts, double share = 1) {
  return (1.8 + 16 * conflicts) * share + columns * 0.17;
}

/// To or from the second-level cache, in contiguous pieces.
inline double transfer_cycles(double bytes, double piece_bytes) {
  return bytes * (0.0072 + 1.4 / std::min(piece_bytes, 128.0));
}

inline double memory_cycles(std::int64_t bytes, const DeviceInfo& device) {
  return static_cast<double>(bytes) / 12 / device.processors;
}

/// Launches that write `bytes` in all, and read as many.
inline double copy_cycles(std::size_t launches, std::size_t bytes, const DeviceInfo& device) {
  return 7900 * static_cast<double>(launches) +
         0.11 * static_cast<double>(bytes) / device.processors;
}

/// The time of work that overlaps, though never perfectly.
template <class... Times>
double soft_max(Times... times) {
  return std::sqrt(std::sqrt(((times * times * times * times) + ...)));
}

/// The cheapest tiles of each kind. Estimates err more between kinds than within one.
template <class Tiles>
struct Shortlist {
  std::vector<Tiles> best;

  void add(const Tiles& tiles) {
    const auto rival = std::ranges::find(best, tiles.kind(), &Tiles::kind);
    if (rival == best.end()) {
      best.push_back(tiles);
    } else if (tiles.cycles < rival->cycles) {
      *rival = tiles;
    }
  }
};

/// The widths of product that waste little on `outputs` channels.
inline std::vector<int> useful_columns(std::int64_t outputs, int least = 8) {
  std::vector<int> found;
  for (const int columns : wide_columns) {
    // Narrow ones serve to fill the device, so they may waste more.
    const std::int64_t waste =
        std::max<std::int64_t>(outputs / 2, least) + (columns <= 64 ? outputs / 2 : 0);
    if (columns >= least && round_up<std::int64_t>(outputs, columns) < outputs + waste)
      found.push_back(columns);
  }
  return found;
}

}  // namespace stridon
