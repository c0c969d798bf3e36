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
  std::int64_t blocks;
  double cycles;  ///< An estimate of the whole time.

  std::int64_t column_tiles() const {
    return kernel::divide_up<std::int64_t>(form.outputs, shape.columns);
  }
  int batches() const { return panels.inner_taps() / shape.batch_taps(); }
  int slot_bytes() const { return shape.batch_taps() * shape.tap_bytes(); }
  /// In a panel, from one of a wave's tiles to the next.
  int step_bytes() const {
    const kernel::Halo& halo = panels.halo;
    return shape.step == kernel::TileStep::row
               ? halo.output_step[0] / shape.own_tiles * halo.pitch
               : shape.step_columns() * halo.output_step[1] * 2 * shape.halo.channels;
  }
  std::string text() const;
};

/// All that fit the device.
std::vector<HopperTiles> hopper_tiles(const ConvProblem& problem, const FilterForm& form,
                                      const DeviceInfo& device);

}  // namespace stridon
