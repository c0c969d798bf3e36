// The host's side of partials_kernel.h and gpu_general_kernel.h.

#pragma once

#include "ops/conv_filter/gpu_general_kernel.h"
#include "ops/conv_filter/problem.h"

namespace stridon {

kernel::FilterArgs filter_args(const ConvProblem& forward);

struct Partials {
  Slot slot;
  int parts;
  bool channels_last;
};

/// What fits in the workspace that the filter's gradient promises.
std::int64_t most_parts(const ConvProblem& forward);

Partials reserve_partials(Recipe& recipe, const ConvProblem& forward, int parts,
                          bool channels_last);

/// Adds the launch that sums the parts into dw.
void add_total(Recipe& recipe, const ConvProblem& forward, const Partials& partials);

/// Adds the launch that sums again each NaN of a dense and aligned dw.
void add_repair(Recipe& recipe, const ConvProblem& forward);

/// Adds the steps around `add_sums(slot, dtype)`, whose launch leaves `parts` channels-last parts
/// of that dtype. A lone part may be dw itself.
void sum_in_parts(Recipe& recipe, const ConvProblem& forward, int parts, const DeviceInfo& device,
                  const std::function<void(Slot, DType)>& add_sums);

/// A problem in the form that the depthwise kernels take: see batch_as_rows() and trim_filter().
struct TrimmedFilter {
  TrimmedFilter(const FilterProblem& whole, const DeviceInfo& device);

  /// A recipe in which `kernel`, which takes x, grad and the workspace, leaves `parts` parts.
  template <class Args>
  Recipe recipe(const std::string& summary, const Kernel& kernel, Grid grid, const Args& args,
                int parts) const {
    Recipe steps = clearing;
    steps.summary = summary;
    const Partials partials = reserve_partials(steps, forward, parts, false);
    steps.launch(kernel, grid, args, {forward.slots[0], forward.slots[4], partials.slot});
    add_total(steps, forward, partials);
    return steps;
  }

  ConvProblem forward;
  Recipe clearing;  ///< Of the whole filter, if taps were dropped.
};

}  // namespace stridon
