#include "ops/conv/gpu_hopper_tiles.h"

#include <cmath>

#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/hopper_costs.h"
#include "ops/crew.h"

namespace stridon {
namespace {

struct Team {
  int multipliers;
  int own_tiles;
  int resident_blocks;
};

constexpr auto teams = std::to_array<Team>({{2, 1, 1},
                                            {3, 1, 1},
                                            {2, 2, 1},
                                            {3, 2, 1},
                                            {4, 1, 1},
                                            {4, 2, 1},
                                            {2, 4, 1},
                                            {3, 4, 1},
                                            {1, 1, 1},
                                            {2, 1, 2},
                                            {2, 2, 2},
                                            {1, 2, 2}});

int multiplier_registers(const kernel::HopperShape& shape) {
  return product_registers(shape.own_tiles * shape.columns / 2,
                           shape.own_tiles * shape.taps * shape.depth / 16) +
         2 * shape.own_tiles;
}

int batches(const HopperTiles& tiles) { return tiles.panels.inner_taps() / tiles.shape.taps; }

/// Sizes the rings and the grid. Returns false if they do not fit.
bool lay_out(HopperTiles& tiles, const ConvProblem& problem, const DeviceInfo& device) {
  const kernel::HopperShape& shape = tiles.shape;
  const std::int64_t kinds = tiles.column_tiles() * tiles.form.groups;
  const std::int64_t jobs = tiles.tiling.tiles(problem.y) * kinds;
  const std::int64_t places = std::int64_t{device.processors} * tiles.resident_blocks;
  if (jobs > 1 << 30) return false;
  tiles.blocks =
      std::min(jobs, shape.resident_filter ? std::max(places / kinds, 1L) * kinds : places);

  constexpr int barrier_bytes = 16;
  const int room = shared_bytes_for(tiles.resident_blocks, device) - 64;
  const int panel_bytes = tiles.panels.bytes + barrier_bytes;
  const int slot_bytes = shape.taps * shape.tap_bytes() + barrier_bytes;
  const auto most_panels = static_cast<int>(std::min<std::int64_t>(
      divide_up(jobs, tiles.blocks) * tiles.panels.count, shape.halo.width == 0 ? 8 : 4));
  if (shape.resident_filter) {
    if (std::int64_t{tiles.panels.count} * batches(tiles) * slot_bytes > room) return false;
    tiles.filter_slots = tiles.panels.count * batches(tiles);
  } else {
    const auto panels_beside = [&](int slots) {
      return std::min(divide_up(slots, batches(tiles)) + (batches(tiles) > 1 ? 1 : 0), most_panels);
    };
    tiles.filter_slots = 16;
    while (tiles.filter_slots * slot_bytes + panels_beside(tiles.filter_slots) * panel_bytes >
           room) {
      if (--tiles.filter_slots < 3) return false;
    }
  }
  tiles.panel_slots = std::min((room - tiles.filter_slots * slot_bytes) / panel_bytes, most_panels);
  tiles.staggers = shape.resident_filter && shape.crew.multipliers > 1 &&
                   tiles.panel_slots > shape.crew.multipliers && jobs >= 3 * tiles.blocks;
  return tiles.panel_slots >= std::min(most_panels, 2);
}

double estimate(const HopperTiles& tiles, const ConvProblem& problem, const DeviceInfo& device) {
  const kernel::HopperShape& shape = tiles.shape;
  const Panels& panels = tiles.panels;
  const auto jobs =
      static_cast<double>(tiles.tiling.tiles(problem.y) * tiles.column_tiles() * tiles.form.groups);
  const auto blocks = static_cast<double>(tiles.blocks);
  const double sharing =
      std::min<double>(tiles.resident_blocks, std::ceil(blocks / device.processors));
  const double rounds = std::ceil(jobs / blocks) * std::ceil(blocks / device.processors / sharing);

  // For one job.
  const double own_products =
      static_cast<double>(panels.count) * panels.inner_taps() * shape.depth / 16 * shape.own_tiles;
  const double products = own_products * shape.crew.multipliers;
  const double filter_bytes =
      static_cast<double>(panels.count) * panels.inner_taps() * shape.tap_bytes();
  const double streamed = shape.resident_filter ? 0 : filter_bytes;
  const double results =
      2.0 * shape.positions() * std::min<double>(shape.columns, tiles.form.outputs);
  const int piece_bytes = 2 * shape.piece.columns * shape.piece.channels;
  const double stores = results / std::min(piece_bytes * (shape.channels_last ? 4 : 8), 64);
  const double finishing = 200 + 120 * shape.own_tiles + 3.0 * shape.own_tiles * shape.columns / 2;
  const double banks = products * bank_cycles(shape.columns, panels.conflicts) +
                       panels.count * panels.bank_cycles() + streamed / 128 + stores;
  const double multiplying = soft_max(products * product_cycles(shape.columns), banks);
  const double epilogue = std::max(finishing, 1.5 * stores);
  const double one_group = panels.count * batches(tiles) * batch_latency + epilogue +
                           own_products * std::max(product_cycles(shape.columns),
                                                   bank_cycles(shape.columns, panels.conflicts));
  const double cache = panels.count * panels.cache_cycles() + (streamed + results) / 36;
  const bool overlaps = tiles.staggers || sharing > 1;
  const double job =
      soft_max(sharing * (multiplying + (overlaps ? 0 : epilogue)), one_group, sharing * cache,
               panels.count * panels.loading_cycles(shape.staging_waves()),
               panels.count * memory_latency / (tiles.panel_slots - 0.5));

  const double start = launch_cycles + panels.cache_cycles() + (filter_bytes - streamed) / 72;
  const bool packs =
      !problem.constant_filter && !lines_in_place(problem, tiles.form, shape.depth, tiles.weave());
  return start + (packs ? launch_cycles : 0) +
         soft_max(rounds * job, memory_cycles(problem, device));
}

/// Adds the ways to run `tiles`, which has all but its crew, its taps at once and its rings.
void add_pipelines(std::vector<HopperTiles>& found, HopperTiles tiles, const ConvProblem& problem,
                   const DeviceInfo& device) {
  kernel::HopperShape& shape = tiles.shape;
  const int multipliers = shape.crew.multipliers;
  const int across = tiles.panels.taps.inner[1];
  const bool short_batch = shape.own_tiles * shape.depth / 16 * product_cycles(shape.columns) < 256;
  shape.taps = short_batch && shape.own_tiles * across * shape.depth / 4 <= 48 ? across : 1;
  for (int loaders = 1; loaders <= (shape.halo.width == 0 ? 1 : 2); ++loaders) {
    const auto crew =
        fit_registers({multipliers, loaders, multiplier_registers(shape), tiles.panels.registers()},
                      tiles.resident_blocks, shape.columns);
    if (!crew) continue;
    shape.crew = *crew;
    for (const bool resident : {true, false}) {
      shape.resident_filter = resident;
      if (!lay_out(tiles, problem, device)) continue;
      tiles.cycles = estimate(tiles, problem, device);
      found.push_back(tiles);
    }
  }
}

/// Sets what a thread stores at once.
void choose_pieces(kernel::HopperShape& shape, const ConvProblem& problem, const FilterForm& form) {
  const Layout& y = problem.y;
  TileSize piece;
  if (shape.channels_last) {
    piece.channels =
        lowest_bit(shared_vector_width({&y, &problem.residual}, 1) | form.outputs | shape.run());
  } else {
    piece.columns = std::min(vector_width(y, 4), 2 * shape.own_tiles);
  }
  shape.epilogue = epilogue_of(problem, piece);
  shape.piece = row_shape(y, piece.channels, piece.columns, piece.columns);
  shape.whole_columns =
      form.outputs % shape.columns == 0 && form.groups * form.outputs == y.shape[1];
}

}  // namespace

std::string HopperTiles::text() const {
  return fmt::format(
      "{} x {} x {} x {}{} in strips of {}, {} inner taps, {}+{} groups{}, the filter {}{} [{} {} "
      "{} {:.1f}]",
      shape.crew.multipliers, shape.own_tiles, shape.columns, shape.depth,
      shape.halo.width ? " gathered" : "", tiling.strip_width, panels.inner_taps(),
      shape.crew.multipliers, shape.crew.loaders, resident_blocks > 1 ? " twice" : "",
      shape.resident_filter ? "resident" : "streamed", staggers ? ", staggered" : "", form.inputs,
      panel_slots, filter_slots, cycles / 1755);
}

std::vector<HopperTiles> hopper_tiles(const ConvProblem& problem, const FilterForm& form,
                                      const DeviceInfo& device) {
  std::vector<HopperTiles> found;
  HopperTiles tiles{};
  tiles.form = form;
  kernel::HopperShape& shape = tiles.shape;
  shape.channels_last = is_channels_last(problem.y);
  const std::vector<int> depths = panel_depths(form);
  const std::vector<int> inner_counts = inner_axis_counts(problem.axes, form);
  for (const int columns : useful_columns(form.outputs)) {
    for (const Team& team : teams) {
      if (team.own_tiles * columns > 256) continue;
      shape.columns = columns;
      shape.crew.multipliers = team.multipliers;
      shape.own_tiles = team.own_tiles;
      tiles.resident_blocks = team.resident_blocks;
      choose_pieces(shape, problem, form);
      for (const int width : strip_widths(problem.y.shape[4], shape.piece.columns)) {
        tiles.tiling = {width, shape.positions()};
        for (const int depth : depths) {
          for (const int inner : inner_counts) {
            const PanelChoice choice{depth, inner, shape.channels_last ? 1 : 2 * team.own_tiles};
            const auto panels = stage(problem.x, problem.axes, form, tiles.tiling, choice);
            if (!panels) continue;
            tiles.panels = *panels;
            shape.halo = panels->shape;
            shape.depth = depth;
            shape.repairs = form.has_zeros || (form.groups > 1 && form.inputs % depth != 0);
            add_pipelines(found, tiles, problem, device);
          }
        }
      }
    }
  }
  return found;
}

}  // namespace stridon
