// Reductions, and the statistics of normalizations, in one or two passes.

#pragma once

#include <cstdlib>

#include "ops/joint_walk.h"
#include "ops/reduce/tally_kernel.h"
#include "plan/algorithm.h"

namespace stridon {

using kernel::Statistic;

inline constexpr int largest_tally_bytes = sizeof(kernel::Tally<Statistic::moments, float>);

/// The axes of x in its memory order, parted into those that are reduced and those that are kept.
/// The first operand is x.
template <std::size_t Operands>
struct PartedAxes {
  JointAxes<Operands> kept;
  JointAxes<Operands> reduced;

  static PartedAxes of(const Layout& x, const Dims& reduced_axes,
                       const std::array<Dims, Operands>& strides) {
    std::array<Dims, 2> orders;
    for (const std::int64_t axis : memory_order(x)) {
      orders[!std::ranges::contains(reduced_axes, axis) ? 0 : 1].push_back(axis);
    }
    return {joint_axes(x.shape, orders[0], strides), joint_axes(x.shape, orders[1], strides)};
  }

  /// Whether neighbours in memory are reduced together. If not, they go to neighbouring results.
  bool along_rows() const {
    return kept.back().extent == 1 ||
           (reduced.back().extent > 1 &&
            std::abs(reduced.back().strides[0]) < std::abs(kept.back().strides[0]));
  }

  /// All the axes, with that of the vectors last.
  JointAxes<Operands> vector_last() const {
    JointAxes<Operands> all = along_rows() ? kept : reduced;
    for (const JointAxis<Operands>& axis : along_rows() ? reduced : kept) all.push_back(axis);
    return all;
  }

  PartedAxes by_vectors(int width) const {
    return along_rows() ? PartedAxes{kept, stridon::by_vectors(reduced, width)}
                        : PartedAxes{stridon::by_vectors(kept, width), reduced};
  }
};

/// One sweep over x, or over an earlier pass's tallies. Nothing is empty.
struct ReductionPass {
  Statistic statistic = Statistic::sum;
  Layout x{};            ///< Only its dtype, alignment and size matter.
  PartedAxes<2> axes{};  ///< With strides {from, to}.
  kernel::TallyResults results{};
  bool narrow = true;  ///< Whether offsets fit in 32 bits.
  bool from_tallies = false;
  bool to_tallies = false;
  /// The reduced elements are cut into this many parts, whose tallies lie a whole `kept` apart.
  std::int64_t parts = 1;
};

/// Appends the passes that take `whole` from x to y.
void append_reduction(Recipe& recipe, const ReductionPass& whole, Slot x, Slot y,
                      const DeviceInfo& device);

// Each device says how many parts keep it busy, and appends a pass.

std::int64_t parts_for_cpu(const ReductionPass& pass);
std::int64_t parts_for_gpu(const ReductionPass& pass, const DeviceInfo& device);
void reduce_on_cpu(Recipe& recipe, const ReductionPass& pass, Slot from, Slot to);
void reduce_on_gpu(Recipe& recipe, const ReductionPass& pass, Slot from, Slot to,
                   const DeviceInfo& device);

}  // namespace stridon
