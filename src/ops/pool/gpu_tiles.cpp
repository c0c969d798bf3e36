#include "core/layouts.h"
#include "ops/pool/gpu_tiles_kernel.h"
#include "ops/pool/gpu_windows.h"

namespace stridon {
namespace {

constexpr const char* kernel_file = "ops/pool/gpu_tiles_kernel.h";
constexpr int threads = 128;

/// Empty if the window is small enough to unroll.
std::string unrolling_obstacle(const PoolProblem& problem) {
  if (problem.adaptive) return "adaptive windows vary in size";
  for (int axis = 1; axis < 3; ++axis) {
    const WindowAxis& a = problem.axes[axis];
    if (a.window > 6 || a.stride > 8 || (a.window - 1) * a.dilation > 32) {
      return "the window or the stride is too large to unroll";
    }
  }
  return problem.axes[0].window > 1 << 16 ? "the window is too deep" : "";
}

/// Shapes of tile to offer, best first. A tile is larger the more its windows share.
std::vector<TileSize> tile_sizes(const Layout& written, const WindowAxes& axes, int channels,
                                 int width, bool backward, bool indexed) {
  std::vector<TileSize> sizes;
  const auto offer = [&](int tile_channels, int rows, int columns) {
    const TileSize size{std::min(tile_channels, channels), even_tile(written.shape[3], rows),
                        width > 1 ? columns : even_tile(written.shape[4], columns)};
    if (!std::ranges::contains(sizes, size)) sizes.push_back(size);
  };
  const bool dense = axes[1].window >= 2 * axes[1].stride || axes[2].window >= 2 * axes[2].stride;
  const bool overlapping = axes[1].window > axes[1].stride || axes[2].window > axes[2].stride;
  if (is_channels_last(written)) {
    if (dense) offer(4, 4, channels >= 4 ? 2 : 4);
    if (overlapping && !backward && axes[0].window * axes[1].window * axes[2].window <= 27)
      offer(4, 2, 2);
    if (channels < 4 && axes[0].window * axes[1].window * axes[2].window < 9)
      offer(2, 4, 3 - channels);
    offer(8, 1, 1);
    offer(4, 2, 2);
    offer(8, 2, 2);
  } else {
    // Indices take so many instructions that a wider tile would only be slower to compile.
    if (dense && indexed) width = std::min(width, 4);
    if (dense && backward && width <= 2) offer(1, 6, 4 - width % 2);

    if (written.shape[3] == 1 && width < 4) offer(1, 1, 4);
    if (dense && width == 1 && axes[2].window > 3) offer(1, 8, 2);
    if (dense || width < 4) offer(1, 4, width);
    offer(1, 2, width);
    offer(1, 8, width);
    offer(1, 4, std::min(2 * width, 8));
  }
  return sizes;
}

kernel::GatherAxis gather_axis(const WindowAxis& a, int tile_extent) {
  const std::int64_t earliest = a.before - (a.window - 1) * a.dilation;
  const std::int64_t first = earliest > 0 ? divide_up(earliest, a.stride) : earliest / a.stride;
  const std::int64_t last = (tile_extent - 1 + a.before) / a.stride;
  return {static_cast<int>(a.window),   static_cast<int>(a.stride),
          static_cast<int>(a.dilation), static_cast<int>(a.before),
          static_cast<int>(first),      static_cast<int>(last - first + 1)};
}

}  // namespace

Proposal gpu_tiles(const PoolProblem& problem, const DeviceInfo& device) {
  if (std::string obstacle = unrolling_obstacle(problem); !obstacle.empty())
    return refuse("{}", obstacle);
  if (problem.y.shape[3] * problem.y.shape[4] == 1 &&
      problem.axes[1].window * problem.axes[2].window >= 16) {
    return refuse("a plane has only one window");
  }
  const int channels = channels_per_thread(problem, problem.x);
  const int width =
      std::min(std::max(vector_width(problem.y, 4),
                        vector_width(problem.x, 4) / static_cast<int>(problem.axes[2].stride)),
               8);
  Proposal proposal;
  for (const TileSize size :
       tile_sizes(problem.y, problem.axes, channels, width, false, problem.indices.present())) {
    const kernel::PoolTile config{
        kind_of(problem),
        window_tile(problem.x, problem.y, problem.axes, size,
                    static_cast<int>(problem.axes[1].window)),
        row_shape(problem.indices, size.channels, size.columns, size.columns)};
    const Kernel kernel{.file = kernel_file,
                        .function = "pool_tiles",
                        .template_arguments = template_arguments(
                            problem.x.dtype, config, pool_index_type(problem, problem.x)),
                        .threads = threads,
                        .starts_early = is_brief(problem.x.bytes().size(), device)};
    const kernel::PoolArgs args = pool_args(problem, problem.x, tile_order(problem.y, size));
    proposal.recipes.emplace_back(size.text())
        .launch(kernel, {divide_up<std::int64_t>(args.order.count, threads)}, args, pool_slots);
  }
  return proposal;
}

Proposal gpu_tiles(const PoolBackwardProblem& problem, const DeviceInfo& device) {
  if (std::string obstacle = unrolling_obstacle(problem.forward); !obstacle.empty())
    return refuse("{}", obstacle);
  const Layout& dx = problem.dx;
  const WindowAxes& axes = problem.forward.axes;
  if (problem.forward.mode == PoolMode::max && is_channels_last(dx) &&
      axes[1].window * axes[2].window > 16 * axes[1].stride * axes[2].stride) {
    return refuse("each element lies in too many windows");
  }
  if (axes[1].stride * axes[2].stride > 16) return refuse("a stride spans too many inputs");
  const int channels = channels_per_thread(problem.forward, dx);
  Proposal proposal;
  std::vector<TileSize> sizes;
  for (TileSize size : tile_sizes(dx, axes, channels, std::min(vector_width(dx, 4), 8), true,
                                  problem.forward.mode == PoolMode::max)) {
    size.rows = round_up<int>(size.rows, static_cast<int>(axes[1].stride));
    size.columns = round_up<int>(size.columns, static_cast<int>(axes[2].stride));
    while (size.channels > 1 && size.channels * size.rows * size.columns > 72) size.channels /= 2;
    if (std::ranges::contains(sizes, size)) continue;
    sizes.push_back(size);
    const auto gather = [&](Recipe& recipe, const PoolProblem& forward, std::vector<Slot> slots) {
      const kernel::GatherAxis across = gather_axis(axes[2], size.columns);
      const auto outputs_of = [&](const Layout& layout) {
        return row_shape(layout, size.channels, across.outputs, size.columns / across.stride,
                         across.first_output);
      };
      const kernel::PoolBackwardTile config{
          kind_of(forward),
          is_channels_last(dx),
          size.rows,
          gather_axis(axes[1], size.rows),
          across,
          outputs_of(forward.y),
          outputs_of(forward.indices),
          row_shape(dx, size.channels, size.columns, size.columns)};
      const Kernel kernel{kernel_file, "pool_backward_tiles",
                          template_arguments(dx.dtype, config, pool_index_type(forward, dx)),
                          threads};
      const kernel::PoolArgs args = pool_args(forward, dx, tile_order(dx, size));
      recipe.summary = size.text();
      recipe.launch(kernel, {divide_up<std::int64_t>(args.order.count, threads)}, args,
                    std::move(slots));
    };
    proposal.recipes.push_back(backward_recipe(problem, device, gather));
  }
  return proposal;
}

}  // namespace stridon
