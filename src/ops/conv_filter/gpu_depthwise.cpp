#include "core/layouts.h"
#include "ops/conv/gpu_depthwise_forms.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv_filter/gpu_depthwise_kernel.h"
#include "ops/conv_filter/gpu_partials.h"

namespace stridon {
namespace {

constexpr int threads = 256;
constexpr int resident_blocks = 2;
constexpr int sum_registers = 56;

std::string objection(const ConvProblem& problem, const DeviceInfo& device) {
  if (widest_reach(problem) > 16) return "a tile's windows would share few loads";
  if (problem.y.elements() < std::int64_t{256} * device.processors)
    return "staged planes suit so few positions";
  const bool strided = problem.axes[1].stride * problem.axes[2].stride > 1;
  const bool last = is_channels_last(problem.y);
  if (problem.taps() > (last && strided ? 25 : 9)) return "staged planes suit a filter this large";
  if (!last && !strided) return "staged planes suit channels-first tensors";
  if (last && uses_matrix_tiles(problem, device) &&
      (problem.group_outputs() > 1 || (problem.axes[1].output > 1 && problem.y.shape[4] < 16)))
    return "staged planes suit small maps and multipliers";
  return {};
}

Recipe tiled(const TrimmedFilter& trimmed, TileSize size, const DeviceInfo& device) {
  const ConvProblem& problem = trimmed.forward;
  const std::int64_t all_vectors = problem.y.shape[1] / size.channels;
  const bool few = all_vectors <= 8 || !is_channels_last(problem.y);
  const int vectors = !is_channels_last(problem.y)
                          ? 1
                          : (few ? power_of_two(all_vectors) : even_tile(all_vectors, 64));
  const auto channel_groups = divide_up<std::int64_t>(all_vectors, vectors);
  const std::int64_t groups = channel_groups * problem.axes[0].window * problem.group_inputs();

  Layout one_channel = problem.y;
  one_channel.shape[1] = size.channels;
  kernel::FilterTileArgs args{.conv = conv_args(problem, size),
                              .vectors = kernel::Divisor::of(vectors),
                              .channel_groups = kernel::Divisor::of(channel_groups),
                              .planes = kernel::Divisor::of(problem.axes[0].window),
                              .inputs = kernel::Divisor::of(problem.group_inputs()),
                              .slots = threads / vectors,
                              .parts = 0};
  args.conv.order = tile_order(one_channel, size);
  args.parts = static_cast<int>(
      share_out({.steps = divide_up<std::int64_t>(args.conv.order.count, args.slots),
                 .groups = groups,
                 .places = std::int64_t{device.processors} * resident_blocks,
                 .most_parts = most_parts(problem),
                 .start = 2}));
  const kernel::FilterTile config{window_tile(problem.x, problem.y, problem.axes, size,
                                              static_cast<int>(problem.axes[1].window)),
                                  few ? vectors : 0};
  const Kernel kernel{"ops/conv_filter/gpu_depthwise_kernel.h", "conv_filter_depthwise",
                      template_arguments(problem.x.dtype, config, conv_index_type(problem)),
                      threads, resident_blocks};
  const Grid grid{groups * args.parts, 4 * threads * config.tile.window[1] * size.channels};
  return trimmed.recipe(size.text(), kernel, grid, args, args.parts);
}

}  // namespace

Proposal gpu_depthwise(const FilterProblem& whole, const DeviceInfo& device) {
  const TrimmedFilter trimmed(whole, device);
  const ConvProblem& problem = trimmed.forward;
  if (const std::string reason = depthwise_refusal(problem); !reason.empty())
    return {.objection = reason};
  const auto& [depth, down, across] = problem.axes;
  const bool unrolls = std::max(down.stride, across.stride) <= 4 && widest_reach(problem) < 64;
  const std::int64_t taps = down.window * across.window;
  if (!unrolls || taps > sum_registers || problem.w.elements() > 1 << 30)
    return refuse("the filter or the stride is too large to unroll");

  const Layout& y = problem.y;
  std::vector<TileSize> sizes;
  const auto offer = [&](int channels, int rows, int columns) {
    while (taps * channels > sum_registers) channels /= 2;
    const TileSize size{channels, even_tile(y.shape[3], rows), columns};
    if (!std::ranges::contains(sizes, size)) sizes.push_back(size);
  };
  if (is_channels_last(y)) {
    const int most = problem.group_outputs() * problem.group_inputs() == 1
                         ? std::min(shared_vector_width({&problem.x, &y}, 1), 4)
                         : 1;
    offer(most, 4, 2);
    offer(most, 2, 4);
  } else {
    offer(1, 4, 4);
  }
  Proposal proposal{.objection = objection(problem, device)};
  for (const TileSize size : sizes) proposal.recipes.push_back(tiled(trimmed, size, device));
  return proposal;
}

}  // namespace stridon
