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
Recipe recipe_of(const PoolProblem& problem, kernel::PoolTeam team, int lanes, std::int64_t parts,
                 const DeviceInfo& device) {
  kernel::TeamArgs args{
      pool_args(problem, problem.x, tile_order(problem.y, {.channels = team.channels})),
      {},
      0,
      2,
      1};
  for (const int axis : {1, 0}) {
    if (longest_window(problem, axis) >= std::min(parts, longest_window(problem, args.split_axis)))
      args.split_axis = axis;
  }
  // An adaptive window can be one tap longer than most.
  const std::int64_t taps = longest_window(problem, args.split_axis) + (problem.adaptive ? 1 : 0);
  args.part_taps = round_up<std::int64_t>(divide_up(taps, parts), args.split_axis == 2 ? 16 : 1);
  args.parts = static_cast<int>(divide_up(taps, args.part_taps));
  team.in_parts = args.parts > 1;

  const std::int64_t row_loads = divide_up<std::int64_t>(longest_window(problem, 2), team.width);
  team.column_lanes = std::min(lanes, power_of_two(row_loads));
  team.row_lanes = lanes / team.column_lanes;
  const bool wide_loads = team.width * team.channels * element_bytes(problem.x.dtype) >= 8;
  const int most_in_flight = team.span() > 512 ? 4 : (wide_loads ? 8 : 16);
  const auto lane_loads = divide_up<std::int64_t>(row_loads, team.column_lanes);
  team.batch = lanes >= 32 || lane_loads > 2 * most_in_flight
                   ? most_in_flight
                   : even_tile(lane_loads, most_in_flight);

  const DType index = pool_index_type(problem, problem.x);
  const int result_bytes = pooled_bytes(team.kind, problem.x.dtype, team.channels, index);
  Kernel kernel{"ops/pool/gpu_teams_kernel.h", "pool_teams",
                template_arguments(problem.x.dtype, team, index), std::max(team.span(), 128)};
  const std::int64_t windows = args.pool.order.count;
  args.part_blocks = kernel::Divisor::of(divide_up<std::int64_t>(
      round_up<std::int64_t>(windows, team.neighbours) * lanes, kernel.threads));
  Recipe recipe{fmt::format("{} x {} threads a window", team.row_lanes, team.column_lanes)};
  const Slot partial = team.in_parts ? recipe.reserve(windows * args.parts * result_bytes) : Slot{};
  recipe.launch(kernel,
                {args.part_blocks.value * args.parts,
                 team.span() > device.wave_size ? kernel.threads * result_bytes : 0},
                args, {Slot::input(0), Slot::output(0), Slot::output(1), partial});
  if (team.in_parts) {
    recipe.summary += fmt::format(", in {} parts", args.parts);
    kernel.function = "pool_merge_parts";
    kernel.threads = device.wave_size;
    recipe.launch(kernel, {windows}, args, {partial, Slot::output(0), Slot::output(1)});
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
  team.neighbours =
      team.channels_last ? std::min(power_of_two(problem.x.shape[1] / team.channels), 8) : 1;
  const bool whole_vectors = !team.channels_last && !problem.adaptive && across.dilation == 1;
  team.width =
      whole_vectors
          ? lowest_bit(vector_width(problem.x, 4) | across.window | across.stride | across.before)
          : 1;

  const std::int64_t windows = problem.y.elements() / team.channels;
  const std::int64_t row_loads = divide_up<std::int64_t>(longest_window(problem, 2), team.width);
  const std::int64_t loads = row_loads * longest_window(problem, 1);
  // Enough lanes to fill the device, and in a channels-first tensor to read whole sectors.
  const std::int64_t filling = divide_up(std::int64_t{1024} * device.processors, windows);
  const std::int64_t coalescing =
      team.channels_last ? 1 : std::min<std::int64_t>(row_loads / (team.width > 1 ? 4 : 16), 32);
  const int most = std::min(power_of_two(loads / 4), device.max_threads / team.neighbours);
  // Teams that span waves come in few sizes, as each is a kernel to compile.
  int usual = power_of_two(std::max(filling, coalescing));
  if (usual * team.neighbours > 32)
    usual = (usual * team.neighbours > 256 ? 1024 : 256) / team.neighbours;
  usual = std::min(usual, most);

  Proposal proposal;
  // Parts are worth their second launch if whole blocks would be few, and each would work long.
  const std::int64_t blocks = divide_up<std::int64_t>(windows, team.neighbours);
  const std::int64_t parts = std::min(std::int64_t{4} * device.processors / blocks,
                                      loads * longest_window(problem, 0) * team.neighbours / 2048);
  if (parts >= 8)
    proposal.recipes.push_back(recipe_of(problem, team, 256 / team.neighbours, parts, device));
  for (const int lanes : {usual, usual / 2, usual * 2}) {
    if (lanes >= 1 && lanes <= most)
      proposal.recipes.push_back(recipe_of(problem, team, lanes, 1, device));
  }
  if (loads * team.width < 16) proposal.objection = "the windows are small";
  return proposal;
}

}  // namespace stridon
