#include "core/layouts.h"
#include "ops/pool/gpu_tiles_kernel.h"
#include "ops/pool/gpu_windows.h"

namespace stridon {
namespace {

constexpr const char* kernel_file = "ops/pool/gpu_tiles_kernel.h";
constexpr int threads = 128;

/// Empty if the window is small enough to unroll.
std::string unrolling_obstacle(const PoolProblem& problem, int widest) {
  if (problem.adaptive) return "adaptive windows vary in size";
  for (int axis = 1; axis < 3; ++axis) {
    const WindowAxis& a = problem.axes[axis];
    if (a.window > widest || a.stride > 8 || (a.window - 1) * a.dilation > 32) {
      return "the window or the stride is too large to unroll";
    }
  }
  return problem.axes[0].window > 1 << 16 ? "the window is too deep" : "";
}

/// Shapes of tile to offer, best first, for results that take `registers` registers each.
std::vector<TileSize> tile_sizes(const Layout& written, int channels, int width, bool overlapping) {
  std::vector<TileSize> sizes;
  const auto offer = [&](int tile_channels, int rows, int columns) {
    const TileSize size{std::max(tile_channels, 1), even_tile(written.shape[3], rows),
                        width > 1 ? columns : even_tile(written.shape[4], columns)};
    if (std::ranges::find(sizes, size) == sizes.end()) sizes.push_back(size);
  };
  if (is_channels_last(written)) {
    if (overlapping) offer(channels, 2, 2);
    offer(channels, 1, 1);
    offer(channels, 2, 1);
    offer(channels, 4, 1);
    offer(channels / 2, 4, 2);
    offer(channels / 2, 4, 4);
    offer(channels / 2, 2, 2);
    offer(channels / 4, 5, 5);
  } else {
    if (overlapping) offer(1, width >= 4 ? 4 : 8, width);
    offer(1, width >= 4 ? 2 : 4, width);
    offer(1, 1, width);
    offer(1, 8, width);
    offer(1, 4, std::max(width / 2, 1));
    offer(1, 2, std::max(width / 2, 1));
    if (width <= 2) offer(1, 12, width);
    if (width <= 2) offer(1, 6, 3 - width + 1);
  }
  return sizes;
}

bool windows_overlap(const WindowAxes& axes) {
  return axes[1].window > axes[1].stride || axes[2].window > axes[2].stride;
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

Proposal gpu_tiles(const PoolProblem& problem, const DeviceInfo& /*device*/) {
  if (std::string obstacle = unrolling_obstacle(problem, 7); !obstacle.empty())
    return refuse("{}", obstacle);
  if (problem.y.shape[3] * problem.y.shape[4] == 1 &&
      problem.axes[1].window * problem.axes[2].window >= 16) {
    return refuse("a plane has only one window");
  }
  const int channels = channels_per_thread(problem, problem.x);
  const int width = std::min(std::max<int>(vector_width(problem.y, 4),
                                           vector_width(problem.x, 4) / problem.axes[2].stride),
                             8);
  Proposal proposal;
  for (const TileSize size :
       tile_sizes(problem.y, channels, width, windows_overlap(problem.axes))) {
    const kernel::PoolTile config{
        kind_of(problem),
        window_tile(problem.x, problem.y, problem.axes, size,
                    static_cast<int>(problem.axes[1].window)),
        row_shape(problem.indices, size.channels, size.columns, size.columns)};
    const Kernel kernel{
        kernel_file, "pool_tiles",
        template_arguments(problem.x.dtype, config, pool_index_type(problem, problem.x)), threads};
    const kernel::PoolArgs args = pool_args(problem, problem.x, tile_order(problem.y, size));
    proposal.recipes.emplace_back(size.text())
        .launch(kernel, {divide_up<std::int64_t>(args.order.count, threads)}, args, pool_slots);
  }
  return proposal;
}

Proposal gpu_tiles(const PoolBackwardProblem& problem, const DeviceInfo& device) {
  if (std::string obstacle = unrolling_obstacle(problem.forward, 5); !obstacle.empty())
    return refuse("{}", obstacle);
  const Layout& dx = problem.dx;
  const WindowAxes& axes = problem.forward.axes;
  if (axes[1].stride * axes[2].stride > 16) return refuse("a stride spans too many inputs");
  const int channels = channels_per_thread(problem.forward, dx);
  Proposal proposal;
  std::vector<TileSize> sizes;
  for (TileSize size :
       tile_sizes(dx, channels, std::min(vector_width(dx, 4), 8), windows_overlap(axes))) {
    size.rows = round_up<int>(size.rows, static_cast<int>(axes[1].stride));
    size.columns = round_up<int>(size.columns, static_cast<int>(axes[2].stride));
    while (size.channels > 1 && size.channels * size.rows * size.columns > 72) size.channels /= 2;
    if (std::ranges::find(sizes, size) != sizes.end()) continue;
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
