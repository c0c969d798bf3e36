// The search for the tiles of gpu_hopper_kernel.h.

#pragma once

#include "ops/conv/gpu_hopper_kernel.h"
#include "ops/conv/halo.h"

namespace stridon {

struct HopperTiles {
  FilterForm form;
  Tiling tiling;
  Panels panels;
  kernel::HopperShape shape;
  int resident_blocks;
  int panel_slots;
  int filter_slots;
  bool staggers;
  std::int64_t blocks;
  double cycles;  ///< An estimate of the whole time.

  std::int64_t column_tiles() const {
    return kernel::divide_up<std::int64_t>(form.outputs, shape.columns);
  }
  /// Lines of the filter that must come in whole bundles.
  int weave() const { return shape.run() == 2 ? 1 : 4 * shape.run(); }
  std::string text() const;
};

/// All that fit the device.
std::vector<HopperTiles> hopper_tiles(const ConvProblem& problem, const FilterForm& form,
                                      const DeviceInfo& device);

}  // namespace stridon
