// The host's side of partials_kernel.h and gpu_general_kernel.h.

#pragma once

#include "ops/conv_filter/gpu_general_kernel.h"
#include "ops/conv_filter/problem.h"

namespace stridon {

kernel::FilterArgs filter_args(const ConvProblem& forward);

/// A problem in the form that the depthwise kernels take: see batch_as_rows() and trim_filter().
struct TrimmedFilter {
  TrimmedFilter(const FilterProblem& whole, const DeviceInfo& device);

  /// What fits in the workspace that depthwise convolution promises.
  std::int64_t most_parts() const;

  /// A recipe in which `kernel`, which takes x, grad and the workspace, leaves `parts` parts.
  template <class Args>
  Recipe recipe(std::string summary, const Kernel& kernel, Grid grid, const Args& args,
                int parts) const {
    Recipe steps = clearing;
    steps.summary = std::move(summary);
    const Slot partials = steps.reserve(4 * forward.w.elements() * parts);
    steps.launch(kernel, grid, args, {forward.slots[0], forward.slots[4], partials});
    add_total(steps, partials, parts);
    return steps;
  }

  ConvProblem forward;
  Recipe clearing;  ///< Of the whole filter, if taps were dropped.

 private:
  void add_total(Recipe& recipe, Slot partials, int parts) const;
};

}  // namespace stridon
