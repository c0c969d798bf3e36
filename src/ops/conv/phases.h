// Outputs that lie `spread` apart meet a spread input with the same taps. Each such phase is a
// convolution of the input itself with some of the filter.

#pragma once

#include <functional>

#include "ops/conv/problem.h"

namespace stridon {

struct Phase {
  std::int64_t output;  ///< Its first.
  std::int64_t tap;     ///< Its first.
  std::int64_t tap_step;
  WindowAxis axis;  ///< Not spread. It counts the phase's own outputs and taps, which may be none.

  /// The phase that starts at `output`. Without spread, it holds all the outputs from there on.
  static Phase from(const WindowAxis& a, std::int64_t output);
};

/// Serves any problem with an algorithm that takes no spread input.
Proposal by_phases(const ConvProblem& problem, const DeviceInfo& device,
                   const std::function<Proposal(const ConvProblem&)>& propose);

}  // namespace stridon
