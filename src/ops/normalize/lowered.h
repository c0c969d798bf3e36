#pragma once

#include <optional>

#include "ops/normalize/problem.h"
#include "ops/reduce/pass.h"

namespace stridon {

/// A checked NormalizeProblem that is not empty.
struct LoweredNormalization {
  enum Operand : std::uint8_t { x, scale, bias, y, operand_count };

  Statistic statistic = Statistic::moments;
  float epsilon = 0;
  Activation activation = Activation::none;
  float negative_slope = 0;
  std::array<Layout, operand_count> operands{};
  PartedAxes<operand_count> axes{};
  std::vector<Slot> slots{};
};

// Each of these reads x from memory once, and gives nothing if it cannot hold a result's elements.

std::optional<Recipe> normalize_in_cache(const LoweredNormalization& lowered);
std::optional<Recipe> normalize_in_registers(const LoweredNormalization& lowered,
                                             const DeviceInfo& device);

}  // namespace stridon
