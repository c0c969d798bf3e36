// The search for the tiles of gpu_hopper_kernel.h.

#pragma once

#include <tuple>

#include "ops/conv/gpu_hopper_kernel.h"
#include "ops/conv/halo.h"

namespace stridon {

/// A problem as its tiles see it.
struct HopperWork {
  HopperWork(const ConvProblem& whole, bool splits);

  /// Of a spread input, its axes and y are those of the largest phase. If the sums are split, y is
  /// one part, in float32.
  ConvProblem problem;
  bool split;
  std::int64_t phases = 1;
  std::array<bool, 2> has_equal_phases{true,
                                       true};  ///< In their taps along the height and the width.
  /// Of the largest phase's, on average.
  double tap_share = 1;
  double panel_share = 1;
};

struct HopperTiles {
  FilterForm form;
  Panels panels;
  kernel::HopperShape shape;
  int resident_blocks;
  int parts;
  int panel_slots;
  int filter_slots;
  std::int64_t jobs;
  std::int64_t blocks;
  double cycles;  ///< An estimate of the whole time.

  std::int64_t column_tiles() const {
    return kernel::divide_up<std::int64_t>(form.outputs, shape.columns);
  }
  int part_panels() const { return kernel::divide_up(panels.count, parts); }
  std::int64_t block_panels() const { return kernel::divide_up(jobs, blocks) * part_panels(); }
  int batches() const { return panels.inner_taps() / shape.batch_taps(); }
  int slot_bytes() const { return shape.batch_taps() * shape.tap_bytes(); }
  /// Empty if the filter must be packed.
  std::optional<FilterLines> lines_in(const ConvProblem& problem) const {
    return shape.across ? lines_across(problem, shape.columns)
                        : lines_in_place(problem, form, shape.depth, shape.weave());
  }
  /// The blocks of 16 x 16 elements that a wave reads for a batch.
  int batch_reads() const;
  /// In a panel, from one of a wave's tiles to the next.
  int step_bytes() const;

  auto kind() const {
    return std::tuple(shape.columns, shape.crew.multipliers, shape.own_tiles, resident_blocks,
                      shape.split);
  }
  std::string text() const;
};

/// All that fit the device.
std::vector<HopperTiles> hopper_tiles(const ConvProblem& problem, const FilterForm& form,
                                      const DeviceInfo& device);

double estimate(const HopperTiles& tiles, const HopperWork& work, const DeviceInfo& device);

}  // namespace stridon
