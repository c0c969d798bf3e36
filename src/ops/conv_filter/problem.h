#pragma once

#include "ops/conv/problem.h"

namespace stridon {

/// The gradient of a convolution for its filter.
struct FilterProblem {
  /// The convolution, with the gradient that is given as its y, and the one to find as its w.
  ConvProblem forward;

  /// x, grad, dw.
  std::vector<Slot> slots() const { return {forward.slots[0], forward.slots[4], forward.slots[1]}; }
  bool empty() const { return forward.w.elements() == 0; }
};

template <>
struct Operator<ConvBackwardFilter> {
  static constexpr std::string_view name = "conv_backward_filter";
  static constexpr std::string_view inputs[] = {"grad", "x"};
  static constexpr std::string_view outputs[] = {"dw"};

  static void fields(auto& op, auto&& visit) { Operator<Conv>::fields(op.forward, visit); }
  static void check(ConvBackwardFilter& op, std::span<const Layout> in, std::span<Layout> out);
  static FilterProblem lower(const ConvBackwardFilter& op, std::span<const Layout> in,
                             std::span<const Layout> out);
};

std::vector<Offer> offers(const FilterProblem& problem, const DeviceInfo& device);

}  // namespace stridon
