#include "core/layouts.h"
#include "ops/pool/gpu_teams_kernel.h"
#include "ops/pool/gpu_windows.h"

namespace stridon {
namespace {

bool covers_axis(const WindowAxis& a) {
  return a.output == 1 && a.window == a.input && a.dilation == 1 && a.before == 0;
}

/// Joins to the width the axes that one window covers and that continue its rows in memory.
PoolProblem with_long_rows(PoolProblem problem) {
  WindowAxis& across = problem.axes[2];
  Layout& x = problem.x;
  for (int axis = 1; axis >= 0 && !problem.adaptive; --axis) {
    WindowAxis& outer = problem.axes[axis];
    const bool continues =
        outer.input == 1 || across.input == 1 || x.strides[2 + axis] == across.input * x.strides[4];
    if (!covers_axis(across) || !covers_axis(outer) || !continues) break;
    if (across.input == 1) x.strides[4] = x.strides[2 + axis];
    x.shape[4] = across.input = across.window = across.stride = across.input * outer.input;
    x.shape[2 + axis] = 1;
    outer = {};
  }
  return problem;
}

std::int64_t longest_window(const PoolProblem& problem, int axis) {
  const WindowAxis& a = problem.axes[axis];
  return problem.adaptive ? divide_up(a.input, a.output) : std::min(a.window, a.input);
}

/// With each window in about `parts` parts.
Recipe recipe_of(const PoolProblem& problem, kernel::PoolTeam team, int neighbours, int lanes,
                 std::int64_t parts, const DeviceInfo& device) {
  constexpr int threads = kernel::team_block_threads;
  const auto row_loads = divide_up<std::int64_t>(longest_window(problem, 2), team.width);
  const int column_lanes = std::min(lanes, power_of_two(row_loads));
  kernel::TeamArgs args{};
  args.pool = pool_args(problem, problem.x, tile_order(problem.y, {.channels = team.channels}));
  args.neighbour_bits = kernel::bit_width(neighbours / 2);
  args.column_bits = kernel::bit_width(column_lanes / 2);
  args.span_bits = kernel::bit_width(neighbours * lanes / 2);
  args.split_axis = 2;
  for (const int axis : {1, 0}) {
    if (longest_window(problem, axis) >= std::min(parts, longest_window(problem, args.split_axis)))
      args.split_axis = axis;
  }
  // An adaptive window can be one tap longer than most.
  const std::int64_t taps = longest_window(problem, args.split_axis) + (problem.adaptive ? 1 : 0);
  args.part_taps = round_up<std::int64_t>(divide_up(taps, parts), args.split_axis == 2 ? 16 : 1);
  args.parts = static_cast<int>(divide_up(taps, args.part_taps));

  const auto lane_loads = divide_up<std::int64_t>(row_loads, column_lanes);
  const bool wide_loads = team.width * team.channels * element_bytes(problem.x.dtype) >= 8;
  team.batch = lane_loads <= 4 ? 4 : (wide_loads ? 8 : 16);
  if (problem.y.shape[4] == 1 && args.parts == 1 && neighbours == 1 && lanes == 4 &&
      column_lanes == 4) {
    team.fixed_lanes = lanes;
    team.batch = even_tile(lane_loads, team.batch);
  }

  const DType index = pool_index_type(problem, problem.x);
  const int result_bytes = pooled_bytes(team.kind, problem.x.dtype, team.channels, index);
  const Kernel kernel{.file = "ops/pool/gpu_teams_kernel.h",
                      .function = "pool_teams",
                      .template_arguments = template_arguments(problem.x.dtype, team, index),
                      .threads = threads,
                      .resident_blocks = 3,
                      .starts_early = is_brief(problem.x.bytes().size(), device)};
  const std::int64_t windows = args.pool.order.count;
  args.part_blocks = kernel::Divisor::of(
      divide_up<std::int64_t>(round_up<std::int64_t>(windows, neighbours) * lanes, threads));
  Recipe recipe{formatted("{} x {} threads a window", lanes / column_lanes, column_lanes)};
  const Slot partial =
      args.parts > 1 ? recipe.reserve(windows * args.parts * result_bytes) : Slot{};
  recipe.launch(kernel,
                {args.part_blocks.value * args.parts,
                 neighbours * lanes > device.wave_size ? threads * result_bytes : 0},
                args, {Slot::input(0), Slot::output(0), Slot::output(1), partial});
  if (args.parts > 1) {
    recipe.summary += formatted(", in {} parts", args.parts);
    team.width = team.batch = 1;
    recipe.launch({.file = kernel.file,
                   .function = "pool_merge_parts",
                   .template_arguments = template_arguments(problem.x.dtype, team, index),
                   .threads = device.wave_size,
                   .starts_early = true},
                  {windows}, args, {partial, Slot::output(0), Slot::output(1)});
  }
  return recipe;
}

}  // namespace

Proposal gpu_teams(const PoolProblem& given, const DeviceInfo& device) {
  const PoolProblem problem = with_long_rows(given);
  const WindowAxis& across = problem.axes[2];
  kernel::PoolTeam team{};
  team.kind = kind_of(problem);
  team.channels_last = is_channels_last(problem.x);
  team.channels = team.channels_last ? channels_per_thread(problem, problem.x) : 1;
  const bool whole_vectors = !team.channels_last && !problem.adaptive && across.dilation == 1;
  team.width =
      whole_vectors
          ? lowest_bit(vector_width(problem.x, 4) | across.window | across.stride | across.before)
          : 1;

  const int neighbours =
      team.channels_last ? std::min(power_of_two(problem.x.shape[1] / team.channels), 8) : 1;
  const std::int64_t windows = problem.y.elements() / team.channels;
  const auto row_loads = divide_up<std::int64_t>(longest_window(problem, 2), team.width);
  const std::int64_t loads = row_loads * longest_window(problem, 1);
  // Enough lanes to fill the device, and in a channels-first tensor to read whole sectors.
  const std::int64_t filling = divide_up(std::int64_t{1024} * device.processors, windows);
  const std::int64_t coalescing =
      team.channels_last ? 1 : std::min<std::int64_t>(row_loads / (team.width > 1 ? 4 : 16), 32);
  const int most = std::min(power_of_two(loads / 4), kernel::team_block_threads / neighbours);
  const int usual = std::min(power_of_two(std::max(filling, coalescing)), most);

  Proposal proposal;
  // Parts are worth their second launch if whole blocks would be few, and each would work long.
  const auto blocks = divide_up<std::int64_t>(windows, neighbours);
  const std::int64_t parts = std::min(std::int64_t{4} * device.processors / blocks,
                                      loads * longest_window(problem, 0) * neighbours / 2048);
  if (parts >= 3)
    proposal.recipes.push_back(recipe_of(problem, team, neighbours, most, parts, device));
  for (const int lanes : {usual, usual / 2, usual * 2}) {
    if (lanes >= 1 && lanes <= most)
      proposal.recipes.push_back(recipe_of(problem, team, neighbours, lanes, 1, device));
  }
  if (loads * team.width < 16) proposal.objection = "the windows are small";
  return proposal;
}

}  // namespace stridon
