#include "ops/conv/gpu_gemm_phases.h"

#include <algorithm>

#include "ops/conv/phases.h"

namespace stridon {

GemmPhases::GemmPhases(const ConvProblem& problem) : largest(problem) {
  std::int64_t entries = 0;
  for (const WindowAxis& a : problem.axes) {
    if (a.spread > a.output) return;
    if (a.spread > 1) entries += a.spread;
  }
  if (entries > kernel::most_gemm_phases) return;

  for (int axis = 0; axis < 3; ++axis) {
    const WindowAxis& whole = problem.axes[axis];
    if (whole.spread == 1) continue;
    const std::int64_t tap_stride = problem.w.strides[2 + axis];
    WindowAxis& a = largest.axes[axis] = Phase::from(whole, 0).axis;
    a.window = 1;
    for (std::int64_t output = 0; output < whole.spread; ++output) {
      const Phase phase = Phase::from(whole, output);
      table.push_back(
          {kernel::Divisor::of(phase.axis.window), phase.axis.before, phase.tap * tap_stride});
      if (phase.axis.window <= a.window) continue;
      a.window = phase.axis.window;
      a.dilation = phase.axis.dilation;
      largest.w.strides[2 + axis] = tap_stride * phase.tap_step;
    }
    largest.w.shape[2 + axis] = a.window;
    largest.y.shape[2 + axis] = a.output;
    counts[axis] = static_cast<int>(whole.spread);
  }
}

}  // namespace stridon
