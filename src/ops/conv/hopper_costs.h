// What the searches for Hopper's tiles share. Costs are in the cycles of one processor.

#pragma once

#include <cmath>

#include "ops/conv/problem.h"
#include "ops/crew.h"

namespace stridon {

#ifndef K
inline std::vector<double>* recorded;
inline double knobs[100];
inline double knob_defaults[100];
#define K(i, v) (knob_defaults[i] = (v), knobs[i] != 0 ? knobs[i] : (v))
#endif
/// From one batch of a group's products to its next.
#define batch_latency K(0, 210)
#define memory_latency K(1, 1300)
#define launch_cycles K(2, 3800)

inline double product_cycles(int columns) { return std::max(columns * K(3, 0.52), 13.0); }

/// Reading a product's operands from shared memory, of which a share goes through registers.
inline double bank_cycles(int columns, double conflicts, double share = 1) {
  return (K(4, 2.3) + 16 * conflicts) * share + columns * K(5, 0.16);
}

/// To or from the second-level cache, in contiguous pieces.
inline double transfer_cycles(double bytes, double piece_bytes) {
  return bytes * (K(6, 0.0073) + K(7, 1.2) / std::min(piece_bytes, 128.0));
}

inline double memory_cycles(const ConvProblem& problem, const DeviceInfo& device) {
  const double bytes_a_cycle = K(8, 12);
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
  if (recorded) {
    for (const Tiles& t : all) recorded->push_back(t.cycles);
    throw 1;
  }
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
  if (knob) {
    std::size_t near = 0;
    while (near < sorted.size() && sorted[near]->cycles < 1.5 * sorted[0]->cycles) ++near;
    for (std::size_t i = 1; near > 0 && i <= count / 3; ++i) {
      const Tiles* t = sorted[(i * 2654435761U >> 8) % near];
      if (std::ranges::find(best, t) == best.end()) best.push_back(t);
    }
  }
  return best;
}

}  // namespace stridon
