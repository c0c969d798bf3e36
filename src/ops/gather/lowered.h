#pragma once

#include "core/axes.h"
#include "ops/gather/gpu_gather_kernel.h"
#include "ops/gather/problem.h"

namespace stridon {

/// A checked GatherProblem in which nothing is empty.
struct LoweredGather {
  Layout x;  ///< Its dtype is an unsigned integer.
  Layout indices;
  Layout y;
  JointAxes<3> axes;  ///< Those of y in its memory order, with strides {x, indices, y}.
  kernel::GatheredAxis gathered;

  static std::vector<Slot> slots() { return {Slot::input(0), Slot::input(1), Slot::output(0)}; }
};

Recipe gather_on_cpu(const LoweredGather& lowered);
Recipe gather_on_gpu(const LoweredGather& lowered);

}  // namespace stridon
