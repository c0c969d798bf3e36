#pragma once

#include <array>

#include "core/axes.h"
#include "ops/operator.h"
#include "stridon/topk.h"

namespace stridon {

/// Top-k over rows of `n` keys. A sort is the case k = n.
struct TopKProblem {
  /// Places in `layouts`, `slots`, `steps` and the strides of `rows`.
  enum Operand : std::uint8_t { x, lengths, labels, values, indices };
  static constexpr std::size_t operands = 5;

  std::int64_t n = 0;
  std::int64_t k = 0;
  bool largest = true;
  TopKMode mode = TopKMode::sorted;
  std::array<Layout, operands> layouts{};
  std::vector<Slot> slots{};
  /// Strides along a row.
  std::array<std::int64_t, operands> steps{};
  /// The other axes, in x's memory order.
  JointAxes<operands> rows{};

  DType dtype(Operand operand = x) const { return layouts[operand].dtype; }
  bool has(Operand operand) const { return layouts[operand].present(); }
  std::int64_t row_count() const { return count_positions(rows); }
  bool empty() const { return layouts[values].elements() == 0; }
};

template <>
inline const Names enum_names<TopKMode>{"sorted", "unsorted", "kth"};

template <>
struct Operator<TopK> {
  static constexpr std::string_view name = "topk";
  static constexpr std::string_view inputs[] = {"x", "lengths", "labels"};
  static constexpr std::string_view outputs[] = {"values", "indices"};

  static void fields(auto& op, auto&& visit) {
    visit("k", op.k);
    visit("axis", op.axis);
    visit("largest", op.largest);
    visit("mode", op.mode);
    visit("index_dtype", op.index_dtype);
  }
  static void check(TopK& op, std::span<const Layout> in, std::span<Layout> out);
  static TopKProblem lower(const TopK& op, std::span<const Layout> in, std::span<const Layout> out);
};

template <>
struct Operator<Sort> {
  static constexpr std::string_view name = "sort";
  static constexpr std::string_view inputs[] = {"x", "labels"};
  static constexpr std::string_view outputs[] = {"values", "indices"};

  static void fields(auto& op, auto&& visit) {
    visit("axis", op.axis);
    visit("descending", op.descending);
    visit("index_dtype", op.index_dtype);
  }
  static void check(Sort& op, std::span<const Layout> in, std::span<Layout> out);
  static TopKProblem lower(const Sort& op, std::span<const Layout> in, std::span<const Layout> out);
};

std::vector<Offer> offers(const TopKProblem& problem, const DeviceInfo& device);

}  // namespace stridon
