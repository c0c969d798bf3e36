#pragma once

#include <array>

#include "core/axes.h"
#include "ops/operator.h"
#include "stridon/relayout.h"

namespace stridon {

struct RelayoutProblem {
  Layout src;
  Layout dst;
  /// One walk over both tensors, in the destination's memory order, with strides {src, dst} and
  /// the destination's positive. Empty if their shapes have no common refinement of up to 8 axes.
  JointAxes<2> axes;
  /// The elements at which that walk starts, in {src, dst}.
  std::array<std::int64_t, 2> origin{};

  bool empty() const { return dst.elements() == 0; }

  /// The addresses at which the joint walk starts. Only for elements of whole bytes.
  std::vector<Slot> origin_slots() const;
};

/// A tensor's elements in row-major order.
JointAxes<1> row_major_walk(const Layout& layout);

template <>
struct Operator<Relayout> {
  static constexpr std::string_view name = "relayout";
  static constexpr std::string_view inputs[] = {"src"};
  static constexpr std::string_view outputs[] = {"dst"};

  static void fields(auto& /*op*/, auto&& /*visit*/) {}
  static void check(Relayout& op, std::span<const Layout> in, std::span<Layout> out);
  static RelayoutProblem lower(const Relayout& op, std::span<const Layout> in,
                               std::span<const Layout> out);
};

std::vector<Offer> offers(const RelayoutProblem& problem, const DeviceInfo& device);

/// The best way to copy between two checked layouts, for other operators to append.
Recipe relayout_recipe(const Layout& src, const Layout& dst, const DeviceInfo& device);

}  // namespace stridon
