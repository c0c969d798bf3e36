#include "core/layouts.h"
#include "ops/pool/gpu_sliding_kernel.h"
#include "ops/pool/gpu_windows.h"

namespace stridon {
namespace {

constexpr int threads = 128;
constexpr int max_stride = 4;

/// For a backward pass, `x` is dx and the tiles are of it.
Proposal slide_tiles(const PoolProblem& problem, const Layout& x, bool backward,
                     const std::vector<Slot>& slots) {
  if (problem.adaptive) return refuse("adaptive windows vary in size");
  for (const WindowAxis& a : problem.axes) {
    if (a.dilation != 1) return refuse("dilated windows share no core");
    if (backward && a.stride != 1) return refuse("the stride is not 1");
  }
  const WindowAxis& down = problem.axes[1];
  const WindowAxis& across = problem.axes[2];
  if (down.stride > max_stride || across.stride > max_stride)
    return refuse("the stride is over {}", max_stride);

  const Layout& written = backward ? x : problem.y;
  const kernel::PoolKind kind = kind_of(problem);
  const int word_channels = std::max(4 / element_bytes(x.dtype), 1);
  Proposal proposal;
  std::vector<TileSize> sizes;
  for (const auto& [words, most_rows, most_columns] : {std::array{4, 4, 4}, {2, 5, 6}, {1, 8, 8}}) {
    const int channels = is_channels_last(written)
                             ? std::min(channels_per_thread(problem, x), words * word_channels)
                             : 1;
    // All of a tile's windows must share their core.
    const auto extent = [](const WindowAxis& a, std::int64_t outputs, int most) {
      return even_tile(outputs,
                       static_cast<int>(std::min<std::int64_t>(a.window / a.stride + 1, most)));
    };
    TileSize size{channels, extent(down, written.shape[3], most_rows),
                  extent(across, written.shape[4], most_columns)};
    const int registers = kind.reduction == kernel::Reduction::max
                              ? divide_up(channels, word_channels)
                              : channels * (kind.reduction == kernel::Reduction::sum ? 1 : 2);
    while (size.rows > 1 && size.rows * size.columns * registers > 80)
      size.rows = even_tile(written.shape[3], size.rows - 1);
    if (std::ranges::find(sizes, size) != sizes.end()) continue;
    sizes.push_back(size);

    const kernel::SlidingTile tile{
        kind,
        backward,
        is_channels_last(written),
        size.rows,
        {static_cast<int>(down.stride), static_cast<int>(across.stride)},
        row_shape(written, channels, size.columns, size.columns),
        row_shape(problem.indices, channels, size.columns, size.columns)};
    const kernel::PoolArgs args = pool_args(problem, x, tile_order(written, size));
    proposal.recipes.emplace_back(size.text())
        .launch({"ops/pool/gpu_sliding_kernel.h", "pool_sliding",
                 template_arguments(x.dtype, tile, pool_index_type(problem, x)), threads, 4},
                {divide_up<std::int64_t>(args.order.count, threads)}, args, slots);
  }
  if (sizes[0].rows * sizes[0].columns < 4) proposal.objection = "the windows overlap little";
  return proposal;
}

}  // namespace

Proposal gpu_sliding(const PoolProblem& problem, const DeviceInfo& /*device*/) {
  return slide_tiles(problem, problem.x, false, pool_slots);
}

Proposal gpu_sliding(const PoolBackwardProblem& problem, const DeviceInfo& /*device*/) {
  if (problem.forward.mode == PoolMode::max)
    return refuse("a maximum's gradient is no sum over windows");
  return slide_tiles(problem.forward, problem.dx, true, {Slot::input(0), Slot::output(0), {}});
}

}  // namespace stridon
