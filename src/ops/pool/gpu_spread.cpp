// The gradient of averages that tile the input, as global ones do, is a broadcast of each window's
// share.

#include "ops/pool/gpu_spread_kernel.h"
#include "ops/pool/gpu_windows.h"
#include "ops/relayout/problem.h"

namespace stridon {

Proposal gpu_spread(const PoolBackwardProblem& problem, const DeviceInfo& device) {
  const PoolProblem& forward = problem.forward;
  if (forward.mode != PoolMode::average) return refuse("a maximum's gradient is no broadcast");
  const Layout shares = problem.dx.dense_like(problem.dx.dtype, forward.y.shape);
  Layout broadcast{
      shares.dtype, {shares.shape[0], shares.shape[1]}, {shares.strides[0], shares.strides[1]}};
  for (int axis = 0; axis < 3; ++axis) {
    const WindowAxis& a = forward.axes[axis];
    if (forward.adaptive || a.before != 0 || a.dilation != 1 || a.output * a.window != a.input ||
        (a.output > 1 && a.stride != a.window)) {
      return refuse("the windows do not tile the input");
    }
    broadcast.shape.push_back(a.output);
    broadcast.strides.push_back(shares.strides[2 + axis]);
    broadcast.shape.push_back(a.window);
    broadcast.strides.push_back(0);
  }

  Recipe recipe{"divides, then broadcasts"};
  const Slot slot = recipe.reserve(shares.bytes().size());
  const kernel::PoolArgs args = pool_args(forward, shares, order_of(shares.shape));
  const Kernel kernel{
      "ops/pool/gpu_spread_kernel.h", "pool_share",
      template_arguments(shares.dtype, kind_of(forward), int{is_channels_last(shares)},
                         pool_index_type(forward, problem.dx))};
  recipe.launch(kernel, {blocks_for(args.order.count, kernel.threads)}, args,
                {Slot::input(0), slot});
  recipe.append(relayout_recipe(broadcast, problem.dx, device), {slot}, {Slot::output(0)});
  const bool small = problem.dx.elements() < std::int64_t{768} * device.processors;
  return {{recipe}, small ? "one launch is quicker on so little" : ""};
}

}  // namespace stridon
