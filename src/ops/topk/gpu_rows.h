// The host's side of rows_kernel.h.

#pragma once

#include "ops/launch.h"
#include "ops/topk/problem.h"
#include "ops/topk/rows_kernel.h"

namespace stridon {

/// A top-k problem in the terms of its kernels.
struct GpuRows {
  explicit GpuRows(const TopKProblem& problem);

  /// The slots of STRIDON_ROW_PARAMETERS, and then `others`.
  std::vector<Slot> slots(std::initializer_list<Slot> others = {}) const;

  const TopKProblem& problem;
  kernel::Rows args{};
  kernel::RowFormat format{};
  int element_bytes;
  int width = 1;             ///< The most elements of a row that can load as one vector.
  bool across_rows = false;  ///< Whether neighbouring rows lie closer than a row's elements.
  bool sorted;               ///< Whether the results need a sort.
};

}  // namespace stridon
