// The host's side of halo_kernel.h.

#pragma once

#include "ops/conv/filter_form.h"
#include "ops/conv/halo_kernel.h"

namespace stridon {

/// How y's positions are cut up.
struct Tiling {
  int strip_width;
  int positions;              ///< In a tile.
  int rows = 1;               ///< Of outputs, for which one position stands.
  bool spreads_rows = false;  ///< Whether gaps make the banks run on from one row to the next.
  double edge_cycles = 0;  ///< What the strips' edges cost in stores, on all processors together.

  kernel::Strips strips(const Layout& y) const;
  std::int64_t tiles(const Layout& y) const;
};

/// The widths of strip that are worth trying, each a multiple of `multiple`. Some may also be
/// whole sectors of columns.
std::vector<int> strip_widths(std::int64_t extent, int multiple, bool sectors = false);

struct PanelChoice {
  int depth;
  int inner_axes;       ///< Those with a halo: none, the width, or the width and the height.
  int lane_step;        ///< The positions between the rows of a block that a wave reads.
  bool phased = false;  ///< Whether jobs differ in their padding.
};

/// The counts of inner axes that differ for this window.
std::vector<int> inner_axis_counts(const WindowAxes& axes, const FilterForm& form);

/// Whether the copy engine can stage it, given where its groups start.
bool is_boxable(const Layout& tensor, std::int64_t groups, std::int64_t group_channels);

struct Panels {
  Tiling tiling;
  kernel::HaloShape shape;
  kernel::Halo halo;
  kernel::Taps taps;
  int bytes;         ///< Of the largest.
  int count;         ///< For a tile.
  double rows;       ///< Of an average one.
  double conflicts;  ///< Passes over the banks for a read of 8 rows.

  int inner_taps() const { return taps.inner[0] * taps.inner[1]; }
  double moved_bytes() const { return rows * halo.columns * 2 * shape.channels; }
  /// For the threads that gather.
  double items() const {
    return rows * static_cast<double>(halo.row_pieces.value) * shape.channels / 8;
  }
  /// What a loading thread needs.
  int registers() const;
  /// Estimates for one panel, in a processor's cycles.
  double instructions() const;
  double loading_cycles(int waves) const;
  double bank_cycles() const;
  double cache_cycles() const;

  std::string text() const;
  kernel::TensorMap map(const Layout& tensor, int slot) const;
};

/// Empty if a panel would be larger than any shared memory.
std::optional<Panels> stage(const Layout& tensor, const WindowAxes& axes, const FilterForm& form,
                            const Tiling& tiling, const PanelChoice& choice);

/// The panels of x for the two most promising of tilings that differ in their strips.
std::vector<Panels> stage_best(const ConvProblem& problem, const FilterForm& form,
                               std::span<const Tiling> tilings, const PanelChoice& choice);

}  // namespace stridon
