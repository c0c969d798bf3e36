#include "core/layouts.h"
#include "ops/pool/gpu_separable_kernel.h"
#include "ops/pool/gpu_windows.h"

namespace stridon {
namespace {

constexpr int max_stride = 4;

/// The longest run, up to `most`, whose windows all share a core.
int run_length(const WindowAxis& a, std::int64_t outputs, int most) {
  return even_tile(outputs, std::min(power_of_two(a.window / a.stride + 2) / 2, most));
}

/// For a backward pass, `x` is dx and the tiles are of it.
Proposal separate(const PoolProblem& problem, const Layout& x, bool backward,
                  const std::vector<Slot>& slots, const DeviceInfo& device) {
  if (problem.adaptive) return refuse("adaptive windows vary in size");
  for (const WindowAxis& a : problem.axes) {
    if (a.dilation != 1) return refuse("dilated windows share no core");
    if (backward && a.stride != 1) return refuse("the stride is not 1");
  }
  const WindowAxis& down = problem.axes[1];
  const WindowAxis& across = problem.axes[2];
  if (down.stride > max_stride || across.stride > max_stride)
    return refuse("the stride is over {}", max_stride);

  const Layout& read = backward ? problem.y : x;
  const Layout& written = backward ? x : problem.y;
  const DType index = pool_index_type(problem, x);
  kernel::SeparableShape shape{};
  shape.kind = kind_of(problem);
  shape.backward = backward;
  shape.channels_last = is_channels_last(written);
  shape.stride[0] = static_cast<int>(down.stride);
  shape.stride[1] = static_cast<int>(across.stride);
  const int bytes = element_bytes(x.dtype);
  const int channels = shape.channels_last
                           ? std::min(channels_per_thread(problem, x),
                                      std::max(8 / pooled_bytes(shape.kind, x.dtype, 1, index), 1))
                           : 1;
  const std::int64_t vectors = written.shape[1] / channels;
  shape.channel_lanes =
      shape.channels_last
          ? std::min(power_of_two(vectors), std::max(kernel::sector_bytes / (channels * bytes), 1))
          : 1;
  shape.run_rows = run_length(down, written.shape[3], 16);
  // In a channels-first tensor, a run is stored as one vector.
  const int run = run_length(across, shape.channels_last ? written.shape[4] : 8,
                             shape.channels_last ? 8 : std::clamp(16 / bytes, 4, 8));
  shape.output = row_shape(written, channels, run, run);
  shape.indices = row_shape(problem.indices, channels, run, run);
  const int cell_bytes = pooled_bytes(shape.kind, x.dtype, channels, index) * shape.channel_lanes;

  // Threads, and bytes of shared memory. A cell of many channels needs more of both.
  std::array blocks{std::pair{128, 16 << 10}, std::pair{256, 40 << 10}};
  if (shape.channels_last && written.shape[4] > 32) std::swap(blocks[0], blocks[1]);
  Proposal proposal;
  for (const auto& [threads, budget] : blocks) {
    // As wide as fits, since tiles that lie side by side repeat the first pass where they overlap.
    const std::int64_t room = std::max<std::int64_t>(
        budget / cell_bytes / shape.run_rows * 8 / 9 - across.window, across.window);
    const auto all_runs = divide_up<std::int64_t>(written.shape[4], run);
    const int runs = even_tile(
        all_runs, static_cast<int>(std::clamp<std::int64_t>(room / across.stride / run, 1, 1024)));
    const std::int64_t columns =
        std::min((std::int64_t{runs} * run - 1) * across.stride + across.window, read.shape[4]);
    if (columns > 1 << 14) return refuse("the window is too wide for shared memory");
    const auto pitch = static_cast<int>(kernel::SeparableShape::place_of(columns)) | 1;
    const int run_bytes = shape.run_rows * pitch * cell_bytes;
    Layout tiled = written;
    tiled.shape[1] = divide_up<std::int64_t>(vectors, shape.channel_lanes);
    // As tall as fits, while each processor still gets a few tiles.
    const std::int64_t share =
        tile_order(tiled, {1, shape.run_rows, runs * run}).count / (4 * device.processors);
    const auto most_runs = static_cast<int>(std::min<std::int64_t>(budget / run_bytes, share));
    const int rows =
        shape.run_rows * even_tile(divide_up<std::int64_t>(written.shape[3], shape.run_rows),
                                   std::max(most_runs, 1));
    const kernel::SeparableArgs args{
        pool_args(problem, x, tile_order(tiled, {1, rows, runs * run})),
        kernel::Divisor::of(columns), kernel::Divisor::of(runs), rows, pitch};
    const int busy = columns * shape.channel_lanes * rows / shape.run_rows <= 64 ? 64 : threads;
    proposal.recipes
        .emplace_back(formatted("{} x {} a block, in runs of {} and {}", rows, runs * run,
                                shape.run_rows, run))
        .launch({"ops/pool/gpu_separable_kernel.h", "pool_separable",
                 template_arguments(x.dtype, shape, index), busy, 768 / busy},
                {args.pool.order.count, rows * pitch * cell_bytes}, args, slots);
  }
  if (down.window * across.window < 4 * down.stride * across.stride ||
      written.shape[3] * written.shape[4] < 16) {
    proposal.objection = "the windows overlap little";
  }
  return proposal;
}

}  // namespace

Proposal gpu_separable(const PoolProblem& problem, const DeviceInfo& device) {
  return separate(problem, problem.x, false, pool_slots, device);
}

Proposal gpu_separable(const PoolBackwardProblem& problem, const DeviceInfo& device) {
  if (problem.forward.mode == PoolMode::max)
    return refuse("a maximum's gradient is no sum over windows");
  return separate(problem.forward, problem.dx, true, {Slot::input(0), Slot::output(0), {}}, device);
}

}  // namespace stridon
