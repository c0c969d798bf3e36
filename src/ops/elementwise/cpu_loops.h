// A loop over dense buffers for each instruction.

#pragma once

#include <cstdint>

#include "ops/elementwise/instructions_kernel.h"

namespace stridon::tiles {

/// Touches `count` values of each operand and no more. `to` may be one of them.
using Loop = void (*)(const void* a, const void* b, const void* c, void* to, std::int64_t count);

/// For any instruction but an input or a constant, on the Highway target that is now chosen.
Loop loop_for(const kernel::Instruction& step);

/// For a formula on floats. Null if it has no vector form.
Loop vector_loop_for(kernel::Formula formula);

}  // namespace stridon::tiles
