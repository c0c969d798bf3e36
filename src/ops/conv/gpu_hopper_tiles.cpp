#include "ops/conv/gpu_hopper_tiles.h"

#include <numeric>

#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_parts.h"
#include "ops/conv/hopper_costs.h"
#include "ops/crew.h"

namespace stridon {
namespace {

struct Team {
  int multipliers;
  int own_tiles;
  int resident_blocks;
};

// clang-format off
constexpr auto teams = std::to_array<Team>({
    {1, 1, 1}, {2, 1, 1}, {3, 1, 1}, {2, 2, 1}, {3, 2, 1}, {2, 4, 1}, {3, 4, 1}, {1, 2, 2}, {1, 4, 2}});
// clang-format on

constexpr int longest_batch = 11;

/// Sizes the rings and the grid. Returns false if they do not fit.
bool lay_out(HopperTiles& tiles, const HopperWork& work, const DeviceInfo& device) {
  const kernel::HopperShape& shape = tiles.shape;
  const std::int64_t kinds = tiles.column_tiles() * tiles.form.groups;
  const std::int64_t places = std::int64_t{device.processors} * tiles.resident_blocks;
  const std::int64_t whole_jobs = tiles.panels.tiling.tiles(work.problem.y) * kinds * work.phases;
  if (work.split) {
    const auto most =
        static_cast<int>(std::min<std::int64_t>(places / whole_jobs, tiles.panels.count));
    if (most < 2) return false;
    tiles.parts = divide_up(tiles.panels.count, divide_up(tiles.panels.count, most));
  }
  const std::int64_t jobs = tiles.jobs = whole_jobs * tiles.parts;
  if (jobs > 1 << 30) return false;
  tiles.blocks =
      std::min(jobs, shape.resident_filter ? std::max(places / kinds, 1L) * kinds : places);

  constexpr int barrier_bytes = 16;
  const int room = shared_bytes_for(tiles.resident_blocks, device);
  const int panel_bytes = tiles.panels.bytes + barrier_bytes;
  const int slot_bytes = tiles.slot_bytes() + barrier_bytes;
  const auto most_panels =
      static_cast<int>(std::min<std::int64_t>(tiles.block_panels(), shape.halo.width == 0 ? 8 : 4));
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

/// Makes a batch of all the inner taps of the axis along which a wave's tiles lie.
void widen_batch(HopperTiles& tiles, const HopperWork& work) {
  kernel::HopperShape& shape = tiles.shape;
  const kernel::Taps& taps = tiles.panels.taps;
  const int axis =
      (shape.step == kernel::TileStep::row || taps.inner[1] == 1) && taps.inner[0] > 1 ? 0 : 1;
  if (taps.inner[axis] > longest_batch || !work.has_equal_phases[axis]) return;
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
void add_pipelines(Shortlist<HopperTiles>& found, HopperTiles tiles, const HopperWork& work,
                   const DeviceInfo& device) {
  kernel::HopperShape& shape = tiles.shape;
  const int multipliers = shape.crew.multipliers;
  const int registers = product_registers(shape.own_tiles * shape.columns / 2, tiles.batch_reads());
  const bool gathers = shape.halo.width != 0;
  // A third group would take the registers of those that gather.
  if (gathers && multipliers > 2) return;
  const auto crew = fit_crew({multipliers, gathers ? 2 : 1, registers, tiles.panels.registers()},
                             tiles.resident_blocks, shape.columns);
  // Folding takes more instructions than one group of loaders on a processor can issue.
  if (!crew || (gathers && shape.halo.folded != 0 && crew->loaders * tiles.resident_blocks == 1))
    return;
  shape.crew = *crew;
  // A block keeps the filter only if all its jobs have the same taps.
  shape.resident_filter = !shape.phased && !shape.split;
  for (;; shape.resident_filter = 0) {
    if (lay_out(tiles, work, device)) {
      tiles.cycles = estimate(tiles, work, device);
      found.add(tiles);
      if (tiles.panel_slots > 2 || tiles.panel_slots == tiles.block_panels()) return;
    }
    if (!shape.resident_filter) return;
  }
}

bool leaves_cache(const Layout& y) { return y.elements() > 1 << 23; }

constexpr double shared_sector_cycles = 12;

/// Tiles of channels that meet within a sector, as strips may in edge_cycles().
double seam_cycles(const HopperTiles& tiles, const HopperWork& work) {
  const Layout& y = work.problem.y;
  const std::int64_t pixels = y.elements() / y.shape[1] * work.phases;
  const bool whole_sectors = 2 * (tiles.shape.columns | y.strides[4]) % kernel::sector_bytes == 0;
  if (!tiles.shape.channels_last() || whole_sectors || !leaves_cache(y)) return 0;
  return static_cast<double>(pixels * (tiles.column_tiles() - 1)) * shared_sector_cycles;
}

/// Adds the widths of product for `given`, which has its waves' shares and its panels.
void add_columns(Shortlist<HopperTiles>& found, const HopperTiles& given,
                 std::span<const int> widths, const HopperWork& work, const DeviceInfo& device) {
  const FilterForm& form = given.form;
  for (const int columns : widths) {
    if (given.shape.own_tiles * columns > 256) continue;
    // Here a depth of 32 does as well, so changing shapes need not compile both.
    if (given.shape.halo.width != 0 && given.shape.halo.channels == 64 &&
        given.panels.inner_taps() > 1 && columns <= 64)
      continue;
    HopperTiles tiles = given;
    kernel::HopperShape& shape = tiles.shape;
    shape.columns = columns;
    shape.whole_columns =
        form.outputs % columns == 0 && form.groups * form.outputs == work.problem.y.shape[1];
    if (shape.channels_last()) shape.piece = lowest_bit(shape.piece | form.outputs | shape.run());
    tiles.panels.tiling.edge_cycles += seam_cycles(tiles, work);
    const bool may_cross = !form.has_zeros && lines_across(work.problem, columns);
    for (shape.across = 0; shape.across <= int{may_cross}; ++shape.across) {
      add_pipelines(found, tiles, work, device);
      HopperTiles wide = tiles;
      widen_batch(wide, work);
      if (wide.shape.batch_taps() > 1) add_pipelines(found, wide, work, device);
    }
  }
}

/// Strips that meet within a sector write its parts at different times, which is slow once y has
/// left the cache.
double edge_cycles(const Layout& y, int strip_width) {
  const std::int64_t pixel_bytes = 2 * y.strides[4];
  const std::int64_t row_bytes = y.shape[3] > 1 ? 2 * y.strides[3] : 0;
  if (!leaves_cache(y) || ((strip_width * pixel_bytes) | row_bytes) % kernel::sector_bytes == 0)
    return 0;
  const std::int64_t rows = y.elements() / y.shape[4] / (is_channels_last(y) ? y.shape[1] : 1);
  const std::int64_t edges = rows * (divide_up<std::int64_t>(y.shape[4], strip_width) - 1);
  return static_cast<double>(edges) * shared_sector_cycles;
}

/// Adds the ways to stage the input of `tiles`, which has its waves' shares.
void add_panels(Shortlist<HopperTiles>& found, HopperTiles tiles, const HopperWork& work,
                const DeviceInfo& device) {
  const ConvProblem& problem = work.problem;
  const FilterForm& form = tiles.form;
  kernel::HopperShape& shape = tiles.shape;
  const int spanned = shape.own_tiles > 1 ? std::max(shape.own_tiles * shape.step_columns(), 1) : 1;
  std::vector<Tiling> tilings;
  for (const int width : strip_widths(
           problem.y.shape[4], shape.channels_last() ? spanned : std::max(spanned, shape.piece),
           leaves_cache(problem.y))) {
    tilings.push_back(
        {width, shape.positions(), shape.step == kernel::TileStep::row ? shape.own_tiles : 1});
    tilings.back().edge_cycles = edge_cycles(problem.y, width);
  }
  std::vector<int> inner_counts = inner_axis_counts(problem.axes, form);
  const bool small_halo = std::ranges::all_of(
      std::span(problem.axes).subspan(1),
      [](const WindowAxis& a) { return a.stride == 1 && (a.window - 1) * a.dilation < 5; });
  if (shape.phased || small_halo) inner_counts.resize(1);
  const std::vector<int> widths = useful_columns(form.outputs);
  for (const int depth : panel_depths(form)) {
    shape.depth = depth;
    shape.repairs = form.has_zeros || (form.groups > 1 && form.inputs % depth != 0);
    if (shape.repairs && work.split) continue;
    for (const int inner : inner_counts) {
      const PanelChoice choice{depth, inner, shape.channels_last() ? 1 : 2 * shape.own_tiles,
                               shape.phased != 0};
      for (const Panels& panels : stage_best(problem, form, tilings, choice)) {
        tiles.panels = panels;
        shape.halo = panels.shape;
        add_columns(found, tiles, widths, work, device);
      }
    }
  }
}

void add_teams(Shortlist<HopperTiles>& found, const HopperWork& work, const FilterForm& form,
               const DeviceInfo& device) {
  const Layout& y = work.problem.y;
  HopperTiles tiles{};
  tiles.form = form;
  tiles.parts = 1;
  kernel::HopperShape& shape = tiles.shape;
  shape.taps[0] = shape.taps[1] = 1;
  shape.phased = work.phases > 1;
  shape.split = work.split;
  shape.step = !is_channels_last(y) ? kernel::TileStep::column
               : y.shape[3] > 1     ? kernel::TileStep::row
                                    : kernel::TileStep::wide_column;
  shape.epilogue = epilogue_of(work.problem, {});
  const int vector =
      shared_vector_width({&y, &work.problem.residual}, shape.channels_last() ? 1 : 4);
  for (const Team& team : teams) {
    if (work.split && (team.own_tiles > 2 || team.resident_blocks > 1)) continue;
    shape.crew.multipliers = team.multipliers;
    shape.own_tiles = team.own_tiles;
    shape.piece = shape.channels_last() ? vector : std::min(vector, 2 * team.own_tiles);
    tiles.resident_blocks = team.resident_blocks;
    add_panels(found, tiles, work, device);
  }
}

}  // namespace

HopperWork::HopperWork(const ConvProblem& whole, bool splits) : problem(whole), split(splits) {
  for (int axis = 0; axis < 3; ++axis) phases *= whole.axes[axis].spread;
  for (int axis = 0; axis < 3 && phases > 1; ++axis) {
    const WindowAxis given = whole.axes[axis];
    WindowAxis& a = problem.axes[axis];
    a.output = divide_up(given.output, given.spread);
    a.window = divide_up(given.window, given.spread);
    // Low enough that what each phase adds to it is never negative.
    a.before = -divide_up(std::max(given.spread - given.before, 0L), given.spread);
    a.spread = 1;
    for (Layout* layout : {&problem.y, &problem.residual}) {
      if (!layout->present()) continue;
      layout->shape[2 + axis] = a.output;
      layout->strides[2 + axis] *= given.spread;
      // Other phases start at these offsets.
      if (given.spread > 1)
        layout->alignment =
            lowest_bit(layout->alignment | 2 * layout->strides[2 + axis] / given.spread);
    }
    if (axis > 0) has_equal_phases[axis - 1] = given.window % given.spread == 0;
    const double share =
        static_cast<double>(given.window) / static_cast<double>(a.window * given.spread);
    tap_share *= share;
    if (axis == 0 || a.window == 1) panel_share *= share;
  }
  if (split) problem = partial_sums(problem);
}

int HopperTiles::batch_reads() const {
  int reads = 0;
  for (int i = 0; i < shape.batch_taps() * shape.own_tiles; ++i) {
    if (!shape.has_read(i / shape.own_tiles, i % shape.own_tiles)) reads += shape.depth / 16;
  }
  return reads;
}

int HopperTiles::step_bytes() const {
  const kernel::Halo& halo = panels.halo;
  return shape.step == kernel::TileStep::row
             ? halo.output_step[0] / shape.own_tiles * halo.pitch
             : shape.step_columns() * halo.output_step[1] * 2 * shape.halo.channels;
}

std::string HopperTiles::text() const {
  return formatted("{} of {} x {} x {}, {}, {} at once, the filter {}{}{}{}",
                   crew_text(shape.crew, resident_blocks), 64 * shape.own_tiles, shape.columns,
                   shape.depth, panels.text(), shape.batch_taps(),
                   shape.resident_filter ? "resident" : "streamed", shape.across ? " across" : "",
                   parts > 1 ? formatted(", {} parts", parts) : "", form.text());
}

std::vector<HopperTiles> hopper_tiles(const ConvProblem& problem, const FilterForm& form,
                                      const DeviceInfo& device) {
  Shortlist<HopperTiles> found;
  const HopperWork whole(problem, false);
  add_teams(found, whole, form, device);
  // Few outputs leave processors idle, unless they share each sum.
  if (whole.phases == 1 && problem.y.elements() <= std::int64_t{4096} * device.processors) {
    add_teams(found, {problem, true}, form, device);
  }
  return found.best;
}

}  // namespace stridon
