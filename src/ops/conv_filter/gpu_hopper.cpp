#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_operands.h"
#include "ops/conv/hopper_offers.h"
#include "ops/conv_filter/gpu_hopper_tiles.h"
#include "ops/conv_filter/gpu_partials.h"

namespace stridon {
namespace {

using kernel::Divisor;

void add_launch(Recipe& recipe, const ConvProblem& problem, const HopperFilterTiles& tiles,
                Slot sums, DType dtype) {
  const kernel::RingPlace stages{0, tiles.stage_bytes(), tiles.stages,
                                 tiles.stages * tiles.stage_bytes()};
  const kernel::HopperFilterArgs args{
      .x_map = tiles.x.map(problem.x, 0),
      .grad_map = tiles.grad.map(problem.y, 1),
      .form = tiles.form.on(Layout::channels_last(DType::float32, problem.w.shape), problem),
      .strips = tiles.x.tiling.strips(problem.y),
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
      .positions = tiles.x.tiling.positions,
      .tiles = static_cast<int>(tiles.x.tiling.tiles(problem.y)),
      .parts = tiles.parts};
  const Kernel kernel{.file = "ops/conv_filter/gpu_hopper_kernel.h",
                      .function = "conv_filter_hopper",
                      .template_arguments = template_arguments(problem.x.dtype, dtype, tiles.shape,
                                                               conv_index_type(problem)),
                      .threads = tiles.shape.crew.threads(),
                      .resident_blocks = tiles.resident_blocks,
                      .tensor_maps = 2,
                      .starts_early = true};
  recipe.launch(kernel, {tiles.jobs() * tiles.parts, stages.barriers_end()}, args,
                {problem.slots[0], problem.slots[4], sums});
}

struct FilterGradient {
  using Tiles = HopperFilterTiles;
  static constexpr auto tiles = hopper_filter_tiles;

  static void copy_y(CopiedOperands& operands, const DeviceInfo& device) {
    vectorize_channels(operands.before, operands.problem.y, operands.problem.slots[4], 1, 8,
                       device);
  }

  static void add_steps(Recipe& recipe, const ConvProblem& problem, const Tiles& tiles,
                        const DeviceInfo& device) {
    sum_in_parts(recipe, problem, tiles.parts, device,
                 [&](Slot sums, DType dtype) { add_launch(recipe, problem, tiles, sums, dtype); });
  }
};

}  // namespace

Proposal gpu_few_channels(const FilterProblem& problem, const DeviceInfo& device) {
  return offer_tiles<FilterGradient>(problem.forward, Channels::few, device);
}

Proposal gpu_narrow_groups(const FilterProblem& problem, const DeviceInfo& device) {
  return offer_tiles<FilterGradient>(problem.forward, Channels::narrow_groups, device);
}

Proposal gpu_hopper(const FilterProblem& problem, const DeviceInfo& device) {
  return offer_tiles<FilterGradient>(problem.forward, Channels::as_given, device);
}

}  // namespace stridon
