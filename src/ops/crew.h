// The host's side of kernel/pipeline.h.

#pragma once

#include <optional>

#include "kernel/pipeline.h"
#include "ops/launch.h"

namespace stridon {

/// For sums, and blocks of 16 x 16 elements. Products cannot use a thread's first 24 registers, nor
/// its last 2.
inline int product_registers(int sums, int blocks) { return sums + 4 * blocks + 26; }

/// Shares a processor's registers out among `blocks` blocks. `wanted` has the least registers that
/// each role needs, for products of `columns`.
inline std::optional<kernel::Crew> fit_registers(kernel::Crew wanted, int blocks, int columns) {
  constexpr int file = 65536 / kernel::group_threads;
  constexpr int most = 240;
  const int groups = wanted.multipliers + wanted.loaders;
  const int start = std::min(file / (groups * blocks) / 8 * 8, most);
  // The compiler holds each single instruction to what a thread starts with.
  if (product_registers(columns / 2, 1) > start) return std::nullopt;
  if (std::max(wanted.multiplier_registers, wanted.loader_registers) <= start) {
    return kernel::Crew{wanted.multipliers, wanted.loaders, 0, 0};
  }
  const int left = (start * groups - wanted.loaders * wanted.loader_registers) / wanted.multipliers;
  const int raised = std::min(left / 8 * 8, most);
  if (wanted.loader_registers > start || raised < wanted.multiplier_registers) return std::nullopt;
  wanted.multiplier_registers = raised;
  return wanted;
}

/// The same, with as many of the wanted loaders as fit.
inline std::optional<kernel::Crew> fit_crew(kernel::Crew wanted, int blocks, int columns) {
  for (; wanted.loaders > 0; --wanted.loaders) {
    if (const auto crew = fit_registers(wanted, blocks, columns)) return crew;
  }
  return std::nullopt;
}

/// The most shared memory that each of `blocks` blocks on a processor can have.
inline int shared_bytes_for(int blocks, const DeviceInfo& device) {
  return (device.max_shared_bytes + shared_reserve) / blocks - shared_reserve;
}

inline std::string crew_text(const kernel::Crew& crew, int blocks) {
  return formatted("{}{} loading and {} multiplying groups", blocks > 1 ? "twice " : "",
                   crew.loaders, crew.multipliers);
}

/// In elements.
struct MapAxis {
  std::int64_t extent = 1;
  std::int64_t stride = 8;
  std::int64_t box = 1;
  int step = 1;
};

/// Of the launch's pointer `slot`.
inline kernel::TensorMap tensor_map(const std::array<MapAxis, 5>& axes, int slot) {
  kernel::TensorMap map{};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    map.extents[i] = axes[i].extent;
    // The stride of a lone position may be unaligned.
    if (i > 0) map.strides[i - 1] = 2 * round_up<std::int64_t>(axes[i].stride, 8);
    map.box[i] = axes[i].box;
    map.steps[i] = axes[i].step;
  }
  map.slot = slot;
  return map;
}

/// The widths that kernel::start_wide_product takes.
inline constexpr std::array wide_columns{256, 192, 160, 128, 96, 64, 32, 16, 8};

}  // namespace stridon
