// The host's side of filter_form_kernel.h.

#pragma once

#include <optional>

#include "ops/conv/filter_form_kernel.h"
#include "ops/conv/problem.h"

namespace stridon {

/// How a problem's channels and taps make the terms of Hopper's products. Each has its algorithm.
enum class Channels : std::uint8_t { as_given, few, narrow_groups };

struct FilterForm {
  std::int64_t groups;   ///< After merging.
  std::int64_t inputs;   ///< Elements for each tap of a group, without padding at the end.
  std::int64_t outputs;  ///< Of a group.
  int folded = 0;        ///< The padded channels, if a row of taps counts as one.
  bool has_zeros = false;

  /// The extents of the filter's taps.
  std::array<std::int64_t, 3> window(const ConvProblem& problem) const {
    return {problem.w.shape[2], problem.w.shape[3], folded != 0 ? 1 : problem.w.shape[4]};
  }
  /// What tells it from the algorithm's other forms.
  std::string text() const {
    return has_zeros && folded == 0 ? formatted(", {} merged channels", inputs) : "";
  }
  kernel::FilterForm on(const Layout& w, const ConvProblem& problem) const;
};

/// Why Hopper's kernels cannot take the problem in this way, or empty.
std::string hopper_refusal(const ConvProblem& problem, Channels channels, const DeviceInfo& device);

std::vector<FilterForm> filter_forms(const ConvProblem& problem, Channels channels);

/// The depths of a panel that are worth trying.
std::vector<int> panel_depths(const FilterForm& form);

/// A filter whose output channels, or else its input channels, are evenly spaced lines.
struct FilterLines {
  Slot slot;
  std::int64_t group_lines;
  std::int64_t pitch;   ///< In elements, as are the rest.
  std::int64_t length;  ///< What a line spans.
  std::int64_t origin;
  std::array<std::int64_t, 3> tap_strides;
};

/// The filter itself, if it has whole chunks of `depth` elements and whole bundles of `weave`
/// lines.
std::optional<FilterLines> lines_in_place(const ConvProblem& problem, const FilterForm& form,
                                          int depth, int weave);

/// The filter itself, if its output channels are contiguous, and whole tiles of `columns`.
std::optional<FilterLines> lines_across(const ConvProblem& problem, int columns);

/// Adds the step that packs it as lines_in_place() would find it.
FilterLines pack_lines(Recipe& recipe, const ConvProblem& problem, const FilterForm& form,
                       int depth, int weave);

}  // namespace stridon
