// The host's side of operands_kernel.h.

#pragma once

#include "ops/conv/operands_kernel.h"
#include "ops/conv/problem.h"

namespace stridon {

/// Empty if the kernels take the problem.
std::string gemm_refusal(const ConvProblem& problem);

/// Gives `layout` contiguous channels, in `groups` groups of whole vectors of `width`. Unless it
/// has them, that adds steps which copy it to the workspace, with zeros to fill each group.
void vectorize_channels(Recipe& recipe, Layout& layout, Slot& slot, std::int64_t groups, int width,
                        const DeviceInfo& device, bool constant_filter = false);

/// The vectors of input channels: 16 bytes, or 8 if those hold a group.
int input_width(const ConvProblem& problem);

kernel::GemmShape gemm_shape(const ConvProblem& problem, const kernel::ProductShape& product);

/// For vectorized operands, and tiles of `channels` output channels.
kernel::GemmArgs gemm_args(const ConvProblem& problem, int channels);

}  // namespace stridon
