#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_hopper_tiles.h"
#include "ops/conv/gpu_operands.h"
#include "ops/conv/hopper_costs.h"
#include "ops/conv/phases.h"
#include "ops/conv/pointwise.h"

namespace stridon {
namespace {

using kernel::Divisor;

constexpr int lines_slot = 5;

/// A box is one tap of a tile's lines, in the order that makes each thread's channels neighbours.
kernel::TensorMap filter_map(const FilterLines& lines, const HopperTiles& tiles) {
  const kernel::HopperShape& shape = tiles.shape;
  const int weave = shape.weave();
  const int run = shape.run();
  const bool woven = weave > 1;
  const std::array<std::int64_t, 4> extents{woven ? 2 : 1, woven ? 4 : 1, run / 2,
                                            tiles.form.groups * lines.group_lines / weave};
  const std::array steps{1, run, 2, weave};
  kernel::TensorMap map{};
  map.extents[0] = lines.length;
  map.box[0] = shape.depth;
  for (int axis = 1; axis < 5; ++axis) {
    map.extents[axis] = extents[axis - 1];
    map.strides[axis - 1] = 2 * steps[axis - 1] * lines.pitch;
    map.box[axis] = axis < 4 ? extents[axis - 1] : shape.columns / weave;
  }
  std::ranges::fill(map.steps, 1);
  map.slot = lines_slot;
  return map;
}

void add_launch(Recipe& recipe, const ConvProblem& problem, const HopperTiles& tiles) {
  const kernel::HopperShape& shape = tiles.shape;
  const FilterForm& form = tiles.form;
  const std::optional<FilterLines> in_place =
      lines_in_place(problem, form, shape.depth, shape.weave());
  const FilterLines lines =
      in_place ? *in_place : pack_lines(recipe, problem, form, shape.depth, shape.weave());

  const int slot_bytes = tiles.slot_bytes();
  const int first_panel = tiles.filter_slots * slot_bytes;
  const kernel::RingPlace panels{first_panel, tiles.panels.bytes, tiles.panel_slots,
                                 first_panel + tiles.panel_slots * tiles.panels.bytes};
  const kernel::RingPlace filter{0, slot_bytes, tiles.filter_slots, panels.barriers_end()};
  const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
  const kernel::HopperArgs args{
      .x = tiles.panels.map(problem.x, 0),
      .w = filter_map(lines, tiles),
      .conv = conv_args(problem, {}),
      .strips = tiles.tiling.strips(problem.y),
      .halo = tiles.panels.halo,
      .taps = tiles.panels.taps,
      .panels = panels,
      .filter = filter,
      .column_tiles = Divisor::of(tiles.column_tiles()),
      .groups = Divisor::of(form.groups),
      .jobs = narrow(tiles.tiling.tiles(problem.y) * tiles.column_tiles() * form.groups),
      .batches = tiles.batches(),
      .step_bytes = tiles.step_bytes(),
      .group_outputs = narrow(form.outputs),
      .group_lines = narrow(lines.group_lines),
      .filter_origin = narrow(lines.origin),
      .tap_strides = {narrow(lines.tap_strides[0]), narrow(lines.tap_strides[1]),
                      narrow(lines.tap_strides[2])}};
  const Kernel kernel{"ops/conv/gpu_hopper_kernel.h",
                      "conv_hopper",
                      template_arguments(problem.x.dtype, shape, conv_index_type(problem)),
                      shape.crew.threads(),
                      tiles.resident_blocks,
                      2,
                      true};
  std::vector<Slot> slots = problem.slots;
  slots.push_back(lines.slot);
  recipe.launch(kernel, {tiles.blocks, filter.barriers_end()}, args, slots);
}

Proposal propose_unspread(const ConvProblem& whole, Channels channels, const DeviceInfo& device) {
  const ConvProblem given = channels == Channels::few ? whole : as_pointwise(whole).value_or(whole);
  Proposal proposal{.objection = hopper_refusal(given, channels, device)};
  if (!proposal.objection.empty()) return proposal;

  // What threads would have to gather may be quicker to copy first.
  ConvProblem copied = given;
  Recipe copying;
  if (channels != Channels::few)
    vectorize_channels(copying, copied.x, copied.slots[0], 1, 8, device);
  struct Way : HopperTiles {
    bool copies;
  };
  std::vector<Way> ways;
  for (const FilterForm& form : filter_forms(given, channels)) {
    for (const HopperTiles& tiles : hopper_tiles(given, form, device))
      ways.push_back({tiles, false});
    if (copying.steps.empty()) continue;
    for (HopperTiles& tiles : hopper_tiles(copied, form, device)) {
      tiles.cycles += K(39, 6700) * copying.steps.size() +
                      K(40, 0.14) * copying.workspace_bytes / device.processors;
      ways.push_back({tiles, true});
    }
  }
  const auto key = [](const Way& way) {
    const kernel::HopperShape& shape = way.shape;
    return std::tuple(way.copies, shape.columns, shape.crew.multipliers, shape.crew.loaders,
                      shape.own_tiles, way.resident_blocks);
  };
  for (const Way* way : best_tiles(ways, key)) {
    Recipe& recipe = proposal.recipes.emplace_back(way->copies ? copying : Recipe{});
    recipe.summary = way->text() + fmt::format(" @{}", way - ways.data()) +
                     (way->copies ? ", on a copy of x" : "");
    add_launch(recipe, way->copies ? copied : given, *way);
  }
  return proposal.recipes.empty() ? refuse("no tile fits on a processor") : proposal;
}

Proposal propose(const ConvProblem& problem, Channels channels, const DeviceInfo& device) {
  if (const std::string reason = hopper_refusal(problem, channels, device); !reason.empty()) {
    return {.objection = reason};
  }
  return by_phases(problem, device, [&](const ConvProblem& phase) {
    const bool stays = hopper_refusal(phase, channels, device).empty();
    return propose_unspread(phase, stays ? channels : Channels::as_given, device);
  });
}

}  // namespace

Proposal gpu_few_channels(const ConvProblem& problem, const DeviceInfo& device) {
  return propose(problem, Channels::few, device);
}

Proposal gpu_narrow_groups(const ConvProblem& problem, const DeviceInfo& device) {
  return propose(problem, Channels::narrow_groups, device);
}

Proposal gpu_hopper(const ConvProblem& problem, const DeviceInfo& device) {
  return propose(problem, Channels::as_given, device);
}

}  // namespace stridon
