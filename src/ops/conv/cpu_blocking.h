// How cpu_implicit_gemm cuts a convolution into tasks, chunks and panels.

#pragma once

#include <algorithm>
#include <vector>

#include "core/checked.h"
#include "ops/conv/cpu_product.h"
#include "ops/conv/cpu_regions.h"

namespace stridon::tiles {

/// A panel, the next one, what they meet of x and a tile of sums fit in the second-level cache.
inline constexpr i64 max_chunk_terms = 576;

/// The filter's input-channel and spatial axes, as a panel's terms run through them.
struct TermOrder {
  std::array<int, 4> axes;  ///< Outermost first.
  std::array<bool, 5> reversed{};

  /// Each tap's channels are together, unless packing that order would slow down every call.
  explicit TermOrder(const ConvProblem& problem);
  bool by_tap() const { return axes[3] == 1; }
};

/// No field depends on the target or on the threads.
struct Blocking {
  ConvProblem problem;
  TermOrder order;
  i64 chunk;     ///< Input channels.
  i64 panel;     ///< Output channels, if the target's vectors can hold them.
  Extents tile;  ///< Of one group's outputs.
  /// If there are any, x is read where it lies. Else tasks stage patches of it.
  std::vector<Region> regions{};

  static Blocking of(const ConvProblem& problem);

  bool in_place() const { return !regions.empty(); }
  /// Whether the whole filter stays in the second-level cache from task to task.
  bool keeps_filter() const { return problem.w.elements() <= 64 << 10; }
  i64 terms() const { return problem.terms(); }
  i64 panel_width() const { return std::min<i64>(panel, panel_channels()); }
  /// The input channels in a term: 2 for multiply_by_pairs, on the target that is now chosen.
  i64 term_channels() const;
  i64 packed_group_words() const {
    return checked_product(round_up<i64>(problem.group_outputs(), max_lanes), terms());
  }
  Extents patch_tile() const { return {tile[0], chunk, tile[2], tile[3], tile[4]}; }
  Range chunk_at(i64 first) const {
    return {first, std::min(chunk, problem.group_inputs() - first)};
  }
  /// One group's tasks, made smaller if they would not share out evenly. No sum changes with that.
  Tiling tasks_for(i64 threads) const;
};

}  // namespace stridon::tiles
