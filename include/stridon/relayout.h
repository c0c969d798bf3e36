#pragma once

#include "stridon/options.h"
#include "stridon/tensor.h"

namespace stridon {

/// Copies one strided view to another. Inputs: src. Outputs: dst (contiguous if left out).
///
/// Both have one dtype and element count. Their shapes may differ: elements pair up in row-major
/// order. The source may broadcast, and either side may have negative strides. A nibble that is
/// not in a 4-bit destination keeps its value.
struct Relayout {
  bool operator==(const Relayout&) const = default;
};

STRIDON_API void relayout(const ConstTensor& src, const Tensor& dst, Stream stream = {},
                          const Options& options = {});

}  // namespace stridon
