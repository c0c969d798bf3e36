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

/// Unlike a plan, this also takes operands on two devices. It then takes no options, copies after
/// the work on `stream`, and waits. The stream is the GPU's; between two GPUs it is the source's,
/// and the destination uses its default stream. A side with gaps, or a GPU side in another order
/// than the host's, is staged 32 MiB at a time, or whole if the shapes have no axes in common.
STRIDON_API void relayout(const ConstTensor& src, const Tensor& dst, Stream stream = {},
                          const Options& options = {});

}  // namespace stridon
