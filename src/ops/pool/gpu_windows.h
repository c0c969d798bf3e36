// The host's side of windows_kernel.h.

#pragma once

#include <functional>

#include "ops/launch.h"
#include "ops/pool/problem.h"
#include "ops/pool/windows_kernel.h"
#include "ops/window_tiles.h"

namespace stridon {

kernel::PoolKind kind_of(const PoolProblem& problem);

/// For a backward pass, `x` is dx.
kernel::PoolArgs pool_args(const PoolProblem& problem, const Layout& x,
                           const kernel::VolumeOrder& order);

DType pool_index_type(const PoolProblem& problem, const Layout& x);

/// The size of a kernel::Pooled.
int pooled_bytes(kernel::PoolKind kind, DType dtype, int channels, DType index);

/// The most channels that a thread can take as one vector of each operand.
int channels_per_thread(const PoolProblem& problem, const Layout& x);

/// x, y and the indices.
inline const std::vector<Slot> pool_slots{Slot::input(0), Slot::output(0), Slot::output(1)};

/// Makes a backward pass's recipe. `gather(recipe, forward, slots)` adds a launch that takes the
/// gradient, the indices and dx. A max with no indices first finds them, in the workspace.
Recipe backward_recipe(
    const PoolBackwardProblem& problem, const DeviceInfo& device,
    const std::function<void(Recipe&, const PoolProblem&, std::vector<Slot>)>& gather);

}  // namespace stridon
