#pragma once

#include "core/axes.h"
#include "ops/elementwise/instructions_kernel.h"
#include "ops/elementwise/problem.h"

namespace stridon {

/// A checked ElementwiseProblem that is not empty.
struct LoweredExpression {
  static constexpr std::size_t output = max_expression_inputs;  ///< y's place among the operands.
  static constexpr std::size_t operand_count = output + 1;

  /// Only what the result needs. The last gives it, in the type that y is computed as.
  std::vector<kernel::Instruction> code;
  /// An integer's value, or a float's bits.
  std::vector<std::int64_t> constants;
  /// Absent if unused.
  std::array<Layout, operand_count> operands;
  JointAxes<operand_count> axes;  ///< In y's memory order.
  std::vector<Slot> slots;
};

/// Throws for a dtype that expressions do not take.
kernel::Element element_of(DType dtype);

Recipe elementwise_on_cpu(const LoweredExpression& lowered);
Recipe elementwise_on_gpu(const LoweredExpression& lowered, const DeviceInfo& device);

}  // namespace stridon
