#include "ops/conv_filter/gpu_hopper_tiles.h"

#include <numeric>

#include "core/layouts.h"
#include "ops/conv/hopper_costs.h"
#include "ops/crew.h"

namespace stridon {
namespace {

using Tiles = HopperFilterTiles;

constexpr std::int64_t most_partial_bytes = 32'000'000;

struct Team {
  int multipliers;
  int resident_blocks;
};

constexpr auto teams = std::to_array<Team>({{2, 1}, {3, 1}, {1, 2}, {2, 2}});

int panel_units(const Tiles& tiles) { return tiles.x.inner_taps() * tiles.shape.depth / 16; }

int multiplier_registers(const kernel::HopperFilterShape& shape) {
  return product_registers(shape.own_units * shape.columns / 2, shape.own_units * shape.steps);
}

/// Chooses the parts, and estimates the time.
void share_work(Tiles& tiles, const ConvProblem& problem, const DeviceInfo& device) {
  const kernel::HopperFilterShape& shape = tiles.shape;
  const std::int64_t count = tiles.x.tiling.tiles(problem.y);
  const std::int64_t places = std::int64_t{device.processors} * tiles.resident_blocks;
  const std::int64_t part_bytes = 4 * problem.w.elements();
  const int waves = shape.crew.loaders * kernel::group_waves;

  // For one tile.
  const double steps = tiles.x.tiling.positions / 16.0;
  const double own_products = steps * shape.own_units;
  const double products = own_products * shape.crew.multipliers;
  const auto staging = [&](const auto& cost) {
    return tiles.panels * cost(tiles.x) + shape.grad_panels() * cost(tiles.grad);
  };
  const double reading = bank_cycles(shape.columns, tiles.x.conflicts);
  const double banks = products * reading + staging(std::mem_fn(&Panels::bank_cycles));
  const double one_group =
      210 + steps / shape.steps * 100 + own_products * (product_cycles(shape.columns) + 17);
  const double issuing = 1.6 * (shape.crew.multipliers * (92 + steps * (24 + 6 * shape.own_units)) +
                                staging(std::mem_fn(&Panels::instructions)) / 4);
  const double sharing = tiles.resident_blocks;
  const double tile =
      soft_max(sharing * soft_max(products * product_cycles(shape.columns), banks, issuing),
               one_group, sharing * staging(std::mem_fn(&Panels::cache_cycles)),
               staging([&](const Panels& panels) { return panels.loading_cycles(waves); }),
               (memory_latency + 0.016 * tiles.stage_bytes()) / (tiles.stages - 1));

  const double start = 1400 + tiles.stage_bytes() * 0.025 +
                       shape.crew.multipliers * shape.own_units * shape.columns * 5.7;
  const auto time = [&](std::int64_t parts) {
    const auto rounds = static_cast<double>(divide_up(tiles.jobs() * parts, places));
    return rounds * start +
           soft_max(rounds * static_cast<double>(divide_up(count, parts)) * tile,
                    memory_cycles(problem.operand_bytes(), device)) +
           static_cast<double>(parts * part_bytes) * 0.12 / device.processors;
  };
  const std::int64_t most = std::clamp<std::int64_t>(most_partial_bytes / part_bytes, 1, count);
  std::int64_t best = 1;
  for (const int quarters : {1, 2, 3, 4, 8, 12}) {
    const auto parts = std::clamp<std::int64_t>(quarters * places / 4 / tiles.jobs(), 1, most);
    if (time(parts) < time(best)) best = parts;
  }
  tiles.parts = static_cast<int>(best);
  tiles.cycles = 2 * launch_cycles + time(best);
}

/// Adds the ways to share out the units of `tiles`, which has its panels and its columns.
void add_teams(Shortlist<Tiles>& found, Tiles tiles, const ConvProblem& problem,
               const DeviceInfo& device) {
  kernel::HopperFilterShape& shape = tiles.shape;
  const bool gathers = shape.x.width != 0 || shape.grad.width != 0;
  for (const Team& team : teams) {
    const int waves = team.multipliers * kernel::group_waves;
    tiles.resident_blocks = team.resident_blocks;
    int last_panels = 0;
    for (int own = 1; own <= std::min(288 / shape.columns, 8); ++own) {
      const int most = own * waves / panel_units(tiles);
      if (most == 0) continue;
      tiles.panels = divide_up(tiles.x.count, divide_up(tiles.x.count, most));
      if (std::exchange(last_panels, tiles.panels) == tiles.panels) continue;
      shape.own_units = own;
      shape.steps = 1;
      while (shape.steps * own * product_cycles(shape.columns) < 192 &&
             2 * shape.steps * own <= 10 && tiles.x.tiling.positions % (32 * shape.steps) == 0) {
        shape.steps *= 2;
      }
      tiles.stages =
          std::min(shared_bytes_for(team.resident_blocks, device) / (tiles.stage_bytes() + 16),
                   gathers ? 3 : 6);
      if (tiles.stages < 2) break;
      const auto crew = fit_crew({team.multipliers, gathers ? 2 : 1, multiplier_registers(shape),
                                  std::max(tiles.x.registers(), tiles.grad.registers())},
                                 team.resident_blocks, shape.columns);
      if (!crew) break;
      shape.crew = *crew;
      share_work(tiles, problem, device);
      found.add(tiles);
    }
  }
}

/// Of whole rows, and of over half of `most` positions.
std::vector<Tiling> tilings_of(const Layout& grad, int line_bytes, int most) {
  std::vector<Tiling> found;
  // Rows of the gradient must follow each other with no gaps.
  for (const int width : strip_widths(grad.shape[4], 128 / line_bytes)) {
    const int least = std::lcm(width, 16);
    const Tiling tiling{width, most / least * least};
    if (tiling.positions > most / 2) found.push_back(tiling);
  }
  return found;
}

}  // namespace

std::string HopperFilterTiles::text() const {
  return formatted("{} of {} x {} x {}, {} panels of {} in {}, {} parts{}",
                   crew_text(shape.crew, resident_blocks), 64 * shape.own_units, shape.columns,
                   x.tiling.positions, panels, shape.depth, x.text(), parts, form.text());
}

std::vector<Tiles> hopper_filter_tiles(const ConvProblem& problem, const FilterForm& form,
                                       const DeviceInfo& device) {
  WindowAxes own_axes;
  for (int axis = 0; axis < 3; ++axis) {
    own_axes[axis].input = own_axes[axis].output = problem.axes[axis].output;
  }
  const FilterForm own_form{form.groups, form.outputs, form.outputs};
  const std::vector<int> depths = panel_depths(form);
  const std::vector<int> inner_counts = inner_axis_counts(problem.axes, form);

  Shortlist<Tiles> found;
  Tiles tiles{};
  tiles.form = form;
  for (const int columns : useful_columns(form.outputs, 16)) {
    const int channels = std::min(lowest_bit(columns), 64);
    for (const int most : {64, 128, 256, 512}) {
      const std::vector<Tiling> tilings = tilings_of(problem.y, 2 * channels, most);
      for (const int depth : depths) {
        for (const int inner : inner_counts) {
          for (const Panels& x : stage_best(problem, form, tilings, {depth, inner, 1})) {
            const auto grad = stage(problem.y, own_axes, own_form,
                                    {x.tiling.strip_width, x.tiling.positions}, {channels, 1, 1});
            if (!grad) continue;
            tiles.x = x;
            tiles.grad = *grad;
            tiles.shape = {{}, x.shape, grad->shape, 0, columns, depth, 0};
            add_teams(found, tiles, problem, device);
          }
        }
      }
    }
  }
  return found.best;
}

}  // namespace stridon
