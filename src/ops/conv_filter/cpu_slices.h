// How the CPU shares out a filter's gradient, with the same bits for any number of threads.
//
// A task sums one block of dw over one slice of the gradient's tiles. The slices depend on the
// problem alone, and their sums are added in order.

#pragma once

#include <functional>

#include "ops/conv_filter/problem.h"
#include "ops/cpu_staging.h"

namespace stridon::tiles {

struct FilterBlocks {
  Extents block;  ///< Of outputs_as_channels.
  i64 groups;     ///< No block spans two of this many equal parts of the outputs.
  Tile (*lay_out)(void*, const Extents&);  ///< A block's sums.
  Extents tile;                            ///< Of the gradient. Its channels are a block's.
  double cost;                             ///< Nanoseconds, for a tile and a block.
};

struct FilterOperands {
  const void* x;
  const void* grad;
};

/// Adds to the sums of a block, which start as zeros, the terms from the gradient's tiles with
/// these numbers.
using AddTiles =
    std::function<void(const Box& block, const Tile& sums, const Tiling& tiles, Range numbers)>;
/// Makes one for a thread.
using MakeAdder = AddTiles (*)(const ConvProblem&, const FilterBlocks&, FilterOperands);

/// Recipes with many slices, then with one, which needs no workspace.
std::vector<Recipe> sum_by_slices(const FilterProblem& problem, const FilterBlocks& blocks,
                                  MakeAdder make_adder);

}  // namespace stridon::tiles
