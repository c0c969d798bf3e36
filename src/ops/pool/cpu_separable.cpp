// Pooling one axis at a time, so that a window costs the sum of its sides and not their product
// (see cpu_pooler.h). A task is one tile of outputs. An average's gradient is the same thing with
// the windows transposed: each input sums the shares of the outputs that cover it.

#include "device/cpu/threads.h"
#include "ops/pool/cpu_pooler.h"

namespace stridon {
namespace tiles {
namespace {

/// The slots are the source, the values and their indices.
Proposal pool_in_tiles(const Pooling& pooling, const Layout& values, const Layout& indices,
                       std::vector<Slot> slots) {
  const Layout& larger = pooling.backward ? values : pooling.source;
  Extents outputs = extents_of(values.shape);
  outputs[1] = channels_in_tile(larger);
  const Tiling tasks(values.shape, pooling.choose_tile(outputs), is_channels_last(larger));
  const double cost = pooling.cost(tasks.tile());

  Recipe recipe{"one axis at a time, a lane for each channel"};
  recipe.run_on_host(std::move(slots), [=](Addresses at) {
    parallel_for(tasks.count(), cost, [&](i64 first, i64 last) {
      Pooler pooler(pooling, at[0], tasks.tile());
      for (i64 task = first; task < last; ++task) {
        const Box box = tasks[task];
        pooler.pool(box);
        if (pooling.rule == FoldRule::sum && !pooling.backward) pooler.divide_sums(box);
        unstage(Tile::by_pixel(pooler.values(), extents_of(box)), values, at[1], box);
        if (!pooling.indexed) continue;
        unstage(Tile::by_pixel(pooler.codes(), extents_of(box)), indices, at[2], box);
      }
    });
  });
  return {{recipe}};
}

}  // namespace
}  // namespace tiles

Proposal cpu_separable(const PoolProblem& problem, const DeviceInfo& /*device*/) {
  if (problem.x.dtype == DType::int64) return refuse("its lanes have 32 bits, and x is int64");
  if (!tiles::codes_fit(problem, problem.index_kind)) return refuse("indices pass 2^31");
  const PoolProblem merged = tiles::with_merged_axes(problem);
  return tiles::pool_in_tiles(tiles::Pooling::forward(merged, merged.index_kind), merged.y,
                              merged.indices, {Slot::input(0), Slot::output(0), Slot::output(1)});
}

Proposal cpu_separable(const PoolBackwardProblem& problem, const DeviceInfo& /*device*/) {
  if (problem.forward.mode == PoolMode::max) return refuse("a max's gradient is not separable");
  Layout dx = problem.dx;
  const PoolProblem merged = tiles::with_merged_axes(problem.forward, &dx);
  return tiles::pool_in_tiles(tiles::Pooling::average_backward(merged), dx, {},
                              {Slot::input(0), Slot::output(0)});
}

}  // namespace stridon
