#pragma once

#include <vector>

#include "plan/recipe.h"

namespace stridon::test {

/// With no driver to run its code, any NVRTC up to this major version will do.
inline constexpr int newest_nvrtc = 15;

inline std::vector<KernelLaunch> launches_of(const Recipe& recipe) {
  std::vector<KernelLaunch> launches;
  for (const Step& step : recipe.steps) {
    if (const auto* launch = std::get_if<KernelLaunch>(&step.work)) launches.push_back(*launch);
  }
  return launches;
}

}  // namespace stridon::test
