#pragma once

#include "core/axes.h"
#include "ops/operator.h"
#include "stridon/topk_backward.h"

namespace stridon {

/// Rows of `k` gradients, each to be scattered over a row of `n`.
struct TopKBackwardProblem {
  /// Places in `layouts`, `slots()` and every axis's strides.
  enum Operand : std::uint8_t { grad, indices, dx };
  static constexpr std::size_t operands = 3;

  std::array<Layout, operands> layouts{};
  int axis = 0;

  std::int64_t n() const { return layouts[dx].shape[axis]; }
  std::int64_t k() const { return layouts[grad].shape[axis]; }
  std::int64_t count() const { return layouts[grad].elements(); }
  std::int64_t dx_step() const { return layouts[dx].strides[axis]; }
  bool empty() const { return layouts[dx].elements() == 0; }
  static std::vector<Slot> slots() { return {Slot::input(0), Slot::input(1), Slot::output(0)}; }

  /// Visits each gradient, its index and the start of its row of dx: one row after another, or else
  /// in grad's memory order.
  JointAxes<operands> walk(bool by_rows) const;

  /// A recipe that starts by clearing dx.
  Recipe cleared(std::string summary, const DeviceInfo& device) const;
};

template <>
struct Operator<TopKBackward> {
  static constexpr std::string_view name = "topk_backward";
  static constexpr std::string_view inputs[] = {"grad", "indices"};
  static constexpr std::string_view outputs[] = {"dx"};

  static void fields(auto& op, auto&& visit) { visit("axis", op.axis); }
  static void check(TopKBackward& op, std::span<const Layout> in, std::span<Layout> out);
  static TopKBackwardProblem lower(const TopKBackward& op, std::span<const Layout> in,
                                   std::span<const Layout> out);
};

std::vector<Offer> offers(const TopKBackwardProblem& problem, const DeviceInfo& device);

}  // namespace stridon
