#include "core/layouts.h"
#include "ops/pool/gpu_routed_kernel.h"
#include "ops/pool/gpu_windows.h"

namespace stridon {

Proposal gpu_routed(const PoolBackwardProblem& problem, const DeviceInfo& device) {
  if (problem.forward.mode != PoolMode::max) return refuse("an average has no indices");
  const Layout& dx = problem.dx;
  const bool channels_last = is_channels_last(dx);
  Proposal proposal;
  std::array sizes{std::pair{10, 8}, std::pair{4, 8}, std::pair{20, 4}};
  // Large tiles would leave processors idle.
  if (dx.elements() < std::int64_t{80} * 256 * device.processors) std::swap(sizes[0], sizes[1]);
  for (const auto& [rows, columns] : sizes) {
    const int width = channels_last ? 1 : vector_width(dx, 4);
    const TileSize size{1, even_tile(dx.shape[3], rows),
                        std::min(round_up(even_tile(dx.shape[4], columns), width), 8)};
    const auto gather = [&](Recipe& recipe, const PoolProblem& forward, std::vector<Slot> slots) {
      const kernel::RoutedTile tile{kind_of(forward), channels_last, 64, size.rows,
                                    row_shape(dx, 1, size.columns, size.columns)};
      const auto extent =
          forward.index_kind == PoolIndices::flat ? &WindowAxis::input : &WindowAxis::window;
      const kernel::RoutedArgs args{pool_args(forward, dx, tile_order(dx, size)),
                                    {kernel::Divisor::of(forward.axes[1].*extent),
                                     kernel::Divisor::of(forward.axes[2].*extent)}};
      recipe.summary = size.text();
      recipe.launch(
          {"ops/pool/gpu_routed_kernel.h", "pool_backward_routed",
           template_arguments(dx.dtype, tile, pool_index_type(forward, dx)), tile.threads},
          {divide_up<std::int64_t>(args.pool.order.count, tile.threads), tile.shared_bytes()}, args,
          std::move(slots));
    };
    proposal.recipes.push_back(backward_recipe(problem, device, gather));
  }
  return proposal;
}

}  // namespace stridon
