#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_operands.h"
#include "ops/conv/hopper_costs.h"
#include "ops/conv/pointwise.h"
#include "ops/conv_filter/gpu_hopper_tiles.h"
#include "ops/conv_filter/gpu_partials.h"

namespace stridon {
namespace {

using kernel::Divisor;

void add_launch(Recipe& recipe, const ConvProblem& problem, const HopperFilterTiles& tiles,
                const Partials& partials) {
  const kernel::RingPlace stages{0, tiles.stage_bytes(), tiles.stages,
                                 tiles.stages * tiles.stage_bytes()};
  const kernel::HopperFilterArgs args{
      .x_map = tiles.x.map(problem.x, 0),
      .grad_map = tiles.grad.map(problem.y, 1),
      .form = tiles.form.on(Layout::channels_last(DType::float32, problem.w.shape), problem),
      .strips = tiles.tiling.strips(problem.y),
      .x = tiles.x.halo,
      .grad = tiles.grad.halo,
      .taps = tiles.x.taps,
      .stages = stages,
      .inner = {Divisor::of(tiles.x.taps.inner[0]), Divisor::of(tiles.x.taps.inner[1])},
      .panel_sets = Divisor::of(tiles.panel_sets()),
      .column_tiles = Divisor::of(tiles.column_tiles()),
      .groups = Divisor::of(tiles.form.groups),
      .all_panels = tiles.x.count,
      .panels = tiles.panels,
      .panel_bytes = tiles.x.bytes,
      .positions = tiles.tiling.positions,
      .tiles = static_cast<int>(tiles.tiling.tiles(problem.y)),
      .parts = tiles.parts};
  const Kernel kernel{"ops/conv_filter/gpu_hopper_kernel.h",
                      "conv_filter_hopper",
                      template_arguments(problem.x.dtype, tiles.shape, conv_index_type(problem)),
                      tiles.shape.crew.threads(),
                      tiles.resident_blocks,
                      2,
                      true};
  recipe.launch(kernel, {tiles.jobs() * tiles.parts, stages.barriers_end()}, args,
                {problem.slots[0], problem.slots[4], partials.slot});
}

Proposal propose(const ConvProblem& whole, Channels channels, const DeviceInfo& device) {
  const ConvProblem given = channels == Channels::few ? whole : as_pointwise(whole).value_or(whole);
  Proposal proposal{.objection = hopper_refusal(given, channels, device)};
  if (!proposal.objection.empty()) return proposal;

  // What threads would have to gather may be quicker to copy first.
  ConvProblem copied = given;
  Recipe copying;
  if (channels != Channels::few)
    vectorize_channels(copying, copied.x, copied.slots[0], 1, 8, device);
  vectorize_channels(copying, copied.y, copied.slots[4], 1, 8, device);
  struct Way : HopperFilterTiles {
    bool copies;
  };
  std::vector<Way> ways;
  for (const FilterForm& form : filter_forms(given, channels)) {
    for (const HopperFilterTiles& tiles : hopper_filter_tiles(given, form, device))
      ways.push_back({tiles, false});
    if (copying.steps.empty()) continue;
    for (HopperFilterTiles& tiles : hopper_filter_tiles(copied, form, device)) {
      tiles.cycles += K(39, 6700) * copying.steps.size() +
                      K(40, 0.14) * copying.workspace_bytes / device.processors;
      ways.push_back({tiles, true});
    }
  }
  const auto key = [](const Way& way) {
    const kernel::HopperFilterShape& shape = way.shape;
    return std::tuple(way.copies, shape.columns, shape.crew.multipliers, shape.crew.loaders,
                      shape.own_units, way.resident_blocks);
  };
  for (const Way* way : best_tiles(ways, key)) {
    Recipe& recipe = proposal.recipes.emplace_back(way->copies ? copying : Recipe{});
    recipe.summary =
        way->text() + fmt::format(" @{}", way - ways.data()) + (way->copies ? ", on copies" : "");
    const Partials partials = reserve_partials(recipe, given, way->parts, true);
    add_launch(recipe, way->copies ? copied : given, *way, partials);
    add_total(recipe, given, partials);
  }
  return proposal.recipes.empty() ? refuse("no tile fits on a processor") : proposal;
}

}  // namespace

Proposal gpu_few_channels(const FilterProblem& problem, const DeviceInfo& device) {
  return propose(problem.forward, Channels::few, device);
}

Proposal gpu_narrow_groups(const FilterProblem& problem, const DeviceInfo& device) {
  return propose(problem.forward, Channels::narrow_groups, device);
}

Proposal gpu_hopper(const FilterProblem& problem, const DeviceInfo& device) {
  return propose(problem.forward, Channels::as_given, device);
}

}  // namespace stridon
