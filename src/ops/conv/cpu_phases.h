// Outputs that lie `spread` apart meet a spread input with the same taps. Each such phase is a
// convolution of the input itself with some of the filter.

#pragma once

#include "ops/conv/problem.h"
#include "ops/cpu_tiles.h"

namespace stridon::tiles {

struct Phase {
  i64 output;  ///< Its first.
  i64 tap;     ///< Its first.
  i64 tap_step;
  WindowAxis axis;  ///< Not spread. It counts the phase's own outputs and taps, which may be none.

  /// The phase that starts at `output`. Without spread, it holds all the outputs from there on.
  static Phase from(const WindowAxis& a, i64 output);
};

/// Serves any problem with an algorithm that takes no spread input, and can do without workspace.
Proposal by_phases(const ConvProblem& problem, const DeviceInfo& device,
                   Proposal (*propose)(const ConvProblem&));

}  // namespace stridon::tiles
