#include "ops/pool/gpu_general_kernel.h"
#include "ops/pool/gpu_windows.h"

namespace stridon {
namespace {

/// Launches a thread for each point of `written`, which is y or x.
void launch_points(Recipe& recipe, const char* function, const PoolProblem& problem,
                   const Layout& x, const Layout& written, std::vector<Slot> slots) {
  const bool channels_last = is_channels_last(written);
  const int channels = channels_last ? channels_per_thread(problem, x) : 1;
  const Kernel kernel{
      "ops/pool/gpu_general_kernel.h", function,
      template_arguments(x.dtype, kernel::PoolPoint{kind_of(problem), channels, channels_last},
                         pool_index_type(problem, x))};
  const kernel::PoolArgs args = pool_args(problem, x, tile_order(written, {.channels = channels}));
  recipe.summary = formatted("a thread for each {} results", channels);
  recipe.launch(kernel, {blocks_for(args.order.count, kernel.threads)}, args, std::move(slots));
}

}  // namespace

Proposal gpu_general(const PoolProblem& problem, const DeviceInfo& /*device*/) {
  Recipe recipe;
  launch_points(recipe, "pool_general", problem, problem.x, problem.y, pool_slots);
  return {{recipe}};
}

Proposal gpu_general(const PoolBackwardProblem& problem, const DeviceInfo& device) {
  return {{backward_recipe(
      problem, device, [&](Recipe& recipe, const PoolProblem& forward, std::vector<Slot> slots) {
        launch_points(recipe, "pool_backward_general", forward, problem.dx, problem.dx,
                      std::move(slots));
      })}};
}

}  // namespace stridon
