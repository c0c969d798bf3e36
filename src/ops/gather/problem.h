#pragma once

#include "plan/algorithm.h"
#include "stridon/layout.h"

namespace stridon {

/// Picks elements of x along an axis. A negative index counts from the end, and one that is out of
/// range gives zero.
struct GatherProblem {
  int axis = 0;  ///< Counted from 0.
  /// If not, as ONNX's Gather: y has x's axes, with those of the indices in place of `axis`.
  /// If so, as GatherElements: the indices have x's rank, and y has their shape.
  bool by_element = false;
  Layout x{};        ///< Of any real dtype with whole bytes.
  Layout indices{};  ///< int32 or int64.
  Layout y{};
};

/// Inputs 0 and 1 are x and the indices, and output 0 is y. Throws if the problem is not well
/// formed.
Recipe gather_recipe(const GatherProblem& problem, const DeviceInfo& device);

}  // namespace stridon
