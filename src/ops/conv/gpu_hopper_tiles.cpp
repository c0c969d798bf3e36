#include "ops/conv/gpu_hopper_tiles.h"

#include <cmath>
#include <numeric>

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
                                            {1, 2, 2},
                                            {1, 4, 2}});

/// The blocks of 16 x 16 elements that a wave reads for a batch.
int batch_reads(const kernel::HopperShape& shape) {
  int reads = 0;
  for (int i = 0; i < shape.batch_taps() * shape.own_tiles; ++i) {
    if (!shape.has_read(i / shape.own_tiles, i % shape.own_tiles)) reads += shape.depth / 16;
  }
  return reads;
}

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
  const int room = shared_bytes_for(tiles.resident_blocks, device);
  const int panel_bytes = tiles.panels.bytes + barrier_bytes;
  const int slot_bytes = tiles.slot_bytes() + barrier_bytes;
  const auto most_panels = static_cast<int>(std::min<std::int64_t>(
      divide_up(jobs, tiles.blocks) * tiles.panels.count, shape.halo.width == 0 ? 8 : 4));
  if (shape.resident_filter) {
    if (std::int64_t{tiles.panels.count} * tiles.batches() * slot_bytes > room) return false;
    tiles.filter_slots = tiles.panels.count * tiles.batches();
  } else {
    const auto panels_beside = [&](int slots) {
      return std::min(divide_up(slots, tiles.batches()) + (tiles.batches() > 1 ? 1 : 0),
                      most_panels);
    };
    tiles.filter_slots = 16;
    while (tiles.filter_slots * slot_bytes + panels_beside(tiles.filter_slots) * panel_bytes >
           room) {
      if (--tiles.filter_slots < 3) return false;
    }
  }
  tiles.panel_slots = std::min((room - tiles.filter_slots * slot_bytes) / panel_bytes, most_panels);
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
  const double batches = static_cast<double>(panels.count) * tiles.batches();
  const int batch_products = shape.batch_taps() * shape.depth / 16 * shape.own_tiles;
  const int reads = batch_reads(shape);
  const int groups = shape.crew.multipliers;
  const double reading =
      bank_cycles(shape.columns, panels.conflicts, static_cast<double>(reads) / batch_products);
  const double products = batches * batch_products * groups;
  const double filter_bytes = batches * tiles.slot_bytes();
  const double streamed = shape.resident_filter ? 0 : filter_bytes;
  const double results =
      128.0 * groups * shape.own_tiles * std::min<double>(shape.columns, tiles.form.outputs);
  const double piece_bytes = 2.0 * shape.piece *
                             (shape.channels_last() ? 4.0 * shape.piece / shape.run()
                                                    : 4.0 * shape.piece / shape.own_tiles);
  const double stores = results / piece_bytes;
  const double sums = shape.own_tiles * shape.columns / 2.0;
  const double finishing = K(9, 200) + sums * (K(10, 1.5) + shape.repairs + K(11, 2.9) / shape.piece);

  const double banks =
      products * reading + panels.count * panels.bank_cycles() + streamed / 128 + K(12, 1.7) * stores;
  const double issuing =
      K(13, 1.6) * (groups * (finishing + batches * (20 + 4 * reads + 2 * batch_products)) +
                    panels.count * panels.instructions() / 4);
  const double epilogue = K(14, 1.7) * finishing + K(15, 0.84) * stores;
  const double one_group = epilogue + batches * (batch_latency + K(16, 20) * reads +
                                                 batch_products * product_cycles(shape.columns));
  const double cache = panels.count * panels.cache_cycles() +
                       transfer_cycles(streamed, 2 * shape.depth) +
                       K(17, 1.3) * transfer_cycles(results, piece_bytes);
  // Groups that share a stream of the filter all finish at once.
  const double exposed =
      shape.resident_filter || sharing > 1 ? K(18, 0.064) * epilogue : K(19, 0.28) * epilogue;
  const double job = soft_max(
      sharing * (soft_max(products * product_cycles(shape.columns), banks, issuing) + exposed),
      one_group, sharing * cache, panels.count * panels.loading_cycles(shape.staging_waves()),
      panels.count * memory_latency / (tiles.panel_slots - 0.5),
      shape.resident_filter
          ? 0
          : batches * (K(33, 46) * shape.batch_taps() + K(34, 910) / (tiles.filter_slots - 1)));

  const double start = launch_cycles + K(35, 0.67) * panels.cache_cycles() +
                       K(37, 0.26) * panels.loading_cycles(shape.staging_waves()) +
                       (filter_bytes - streamed) * K(36, 0.03);
  const bool packs =
      !problem.constant_filter && !lines_in_place(problem, tiles.form, shape.depth, shape.weave());
  return start + (packs ? K(38, 4300) : 0) + soft_max(rounds * job, memory_cycles(problem, device));
}

/// Makes a batch of all the inner taps of the axis along which a wave's tiles lie.
void widen_batch(HopperTiles& tiles) {
  kernel::HopperShape& shape = tiles.shape;
  const kernel::Taps& taps = tiles.panels.taps;
  const int axis = shape.step == kernel::TileStep::row && taps.inner[0] > 1 ? 0 : 1;
  shape.taps[axis] = taps.inner[axis];
  if (shape.own_tiles == 1 || taps.inner[axis] == 1 ||
      (axis == 0) != (shape.step == kernel::TileStep::row))
    return;
  const int common = std::gcd(tiles.step_bytes(), taps.inner_bytes[axis]);
  const int shared_tiles = taps.inner_bytes[axis] / common;
  const int shared_taps = tiles.step_bytes() / common;
  if (shared_tiles >= shape.own_tiles || shared_taps >= taps.inner[axis]) return;
  shape.shared_tiles = shared_tiles;
  shape.shared_taps = shared_taps;
}

/// Adds the ways to run `tiles`, which has all but its loaders and its rings.
void add_pipelines(std::vector<HopperTiles>& found, HopperTiles tiles, const ConvProblem& problem,
                   const DeviceInfo& device) {
  kernel::HopperShape& shape = tiles.shape;
  const int multipliers = shape.crew.multipliers;
  const int registers = product_registers(shape.own_tiles * shape.columns / 2, batch_reads(shape));
  for (int loaders = 1; loaders <= (shape.halo.width == 0 ? 1 : 2); ++loaders) {
    const auto crew = fit_registers({multipliers, loaders, registers, tiles.panels.registers()},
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

/// Adds the ways to stage the input of `tiles`, which has its waves' shares.
void add_panels(std::vector<HopperTiles>& found, const HopperTiles& given,
                const ConvProblem& problem, const DeviceInfo& device) {
  const kernel::HopperShape& own = given.shape;
  const FilterForm& form = given.form;
  const int rows = own.step == kernel::TileStep::row ? own.own_tiles : 1;
  const int multiple = std::max({own.own_tiles > 1 ? own.own_tiles * own.step_columns() : 1,
                                 own.channels_last() ? 1 : own.piece, 1});
  for (const int width : strip_widths(problem.y.shape[4], multiple)) {
    for (const int depth : panel_depths(form)) {
      for (const int inner : inner_axis_counts(problem.axes, form)) {
        HopperTiles tiles = given;
        tiles.tiling = {width, own.positions(), rows};
        const PanelChoice choice{depth, inner, own.channels_last() ? 1 : 2 * own.own_tiles};
        const auto panels = stage(problem.x, problem.axes, form, tiles.tiling, choice);
        if (!panels) continue;
        tiles.panels = *panels;
        tiles.shape.halo = panels->shape;
        tiles.shape.depth = depth;
        tiles.shape.repairs = form.has_zeros || (form.groups > 1 && form.inputs % depth != 0);
        tiles.shape.taps[0] = tiles.shape.taps[1] = 1;
        add_pipelines(found, tiles, problem, device);
        if (std::max(panels->taps.inner[0], panels->taps.inner[1]) > 11) continue;
        widen_batch(tiles);
        if (tiles.shape.batch_taps() > 1) add_pipelines(found, tiles, problem, device);
      }
    }
  }
}

/// Sets what a thread stores at once.
void choose_pieces(kernel::HopperShape& shape, const ConvProblem& problem, const FilterForm& form) {
  const Layout& y = problem.y;
  shape.piece =
      shape.channels_last()
          ? lowest_bit(shared_vector_width({&y, &problem.residual}, 1) | form.outputs | shape.run())
          : std::min(shared_vector_width({&y, &problem.residual}, 4), 2 * shape.own_tiles);
  shape.epilogue = epilogue_of(problem, {});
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
      shape.resident_filter ? "resident" : "streamed",
      fmt::format(" t{} s{}", shape.batch_taps(), int(shape.step)), form.inputs, panel_slots,
      filter_slots, cycles / 1755);
}

std::vector<HopperTiles> hopper_tiles(const ConvProblem& problem, const FilterForm& form,
                                      const DeviceInfo& device) {
  std::vector<HopperTiles> found;
  HopperTiles tiles{};
  tiles.form = form;
  kernel::HopperShape& shape = tiles.shape;
  shape.step = !is_channels_last(problem.y) ? kernel::TileStep::column
               : problem.y.shape[3] > 1     ? kernel::TileStep::row
                                            : kernel::TileStep::wide_column;
  for (const int columns : useful_columns(form.outputs)) {
    for (const Team& team : teams) {
      if (team.own_tiles * columns > 256) continue;
      shape.columns = columns;
      shape.crew.multipliers = team.multipliers;
      shape.own_tiles = team.own_tiles;
      tiles.resident_blocks = team.resident_blocks;
      choose_pieces(shape, problem, form);
      add_panels(found, tiles, problem, device);
    }
  }
  return found;
}

}  // namespace stridon
