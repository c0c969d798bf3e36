// The search for the tiles of gpu_hopper_kernel.h.

#pragma once

#include <tuple>

#include "ops/conv/halo.h"
#include "ops/conv_filter/gpu_hopper_kernel.h"

namespace stridon {

struct HopperFilterTiles {
  FilterForm form;
  Panels x;
  Panels grad;
  kernel::HopperFilterShape shape;
  int resident_blocks;
  int panels;  ///< Of x, for a block.
  int stages;
  int parts;
  double cycles;  ///< An estimate of the whole time.

  int panel_sets() const { return kernel::divide_up(x.count, panels); }
  std::int64_t column_tiles() const {
    return kernel::divide_up<std::int64_t>(form.outputs, shape.columns);
  }
  /// Blocks for each part.
  std::int64_t jobs() const { return panel_sets() * column_tiles() * form.groups; }
  int stage_bytes() const {
    return kernel::round_up(shape.grad_panels() * grad.bytes + panels * x.bytes, 1024);
  }
  auto kind() const {
    return std::tuple(shape.columns, shape.crew.multipliers, shape.own_units, resident_blocks);
  }
  std::string text() const;
};

/// All that fit the device.
std::vector<HopperFilterTiles> hopper_filter_tiles(const ConvProblem& problem,
                                                   const FilterForm& form,
                                                   const DeviceInfo& device);

}  // namespace stridon
