// The host's side of planes_kernel.h: which tiles suit a problem, and how blocks share them.

#pragma once

#include "ops/conv/planes_kernel.h"
#include "ops/conv/problem.h"

namespace stridon {

enum class PlanePass : std::uint8_t { forward, filter };

struct PlaneTiles {
  kernel::PlaneShape shape{};
  int threads = 0;
  int shared_bytes = 0;
  int resident_blocks = 0;
  double cost = 0;  ///< An estimate of a processor's cycles.

  std::string text() const;
};

/// Empty if the kernels take the problem.
std::string plane_refusal(const ConvProblem& problem);

/// A few that fit the device, best first.
std::vector<PlaneTiles> plane_tiles(const ConvProblem& problem, PlanePass pass,
                                    const DeviceInfo& device);

struct PlaneLaunch {
  kernel::PlaneArgs args;
  Grid grid;
  int parts;  ///< The blocks that share out each channel's tiles.
};

PlaneLaunch plane_launch(const ConvProblem& problem, PlanePass pass, const PlaneTiles& tiles,
                         const DeviceInfo& device, std::int64_t most_parts);

}  // namespace stridon
