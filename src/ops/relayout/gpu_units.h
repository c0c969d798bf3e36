#pragma once

#include <array>
#include <string>

#include "ops/relayout/problem.h"

namespace stridon {

/// Axes of a walk, innermost first.
using AxisOrder = std::vector<std::size_t>;

/// A relayout's joint walk over units: the widest aligned pieces, up to 16 bytes, that both tensors
/// hold in the same order.
struct UnitCopy {
  explicit UnitCopy(const RelayoutProblem& problem);

  /// If not empty, why the problem has no such walk. The other members then mean nothing.
  std::string obstacle;
  int unit_bits = 0;
  JointAxes<2> axes;
  std::vector<Slot> slots;  ///< Where the walk starts, in {src, dst}.
  bool fits_32_bits = false;
  bool dense_source = false;  ///< Whether all between the source's first and last bytes is its own.

  /// How many units the address at `offset` from the walk's start is known to be a multiple of.
  int aligned_units(int operand, std::int64_t offset) const;

  /// The most units, up to 16 bytes, that `operand` can move as aligned vectors along an axis on
  /// which its stride is 1 or -1.
  int vector_units(int operand, std::size_t axis) const;

  /// Whether it takes one launch's time whatever it does, so that the lightest kernel wins.
  bool is_tiny(const DeviceInfo& device) const;

  /// Whether even scattered accesses would end sooner than staging in shared memory does.
  bool is_small(const DeviceInfo& device) const;

  /// The axes on which the source moves, from its smallest stride to its largest.
  AxisOrder source_order() const;
  AxisOrder destination_order() const;

 private:
  std::array<std::int64_t, 2>
      start_bits_{};  // From an address that is a multiple of aligned_bits_.
  std::array<int, 2> aligned_bits_{};
};

}  // namespace stridon
