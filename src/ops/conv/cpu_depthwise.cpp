// Depthwise convolution, and groups too narrow to fill a vector, with a lane for each output
// channel.
//
// A task stages what a tile of outputs reads (see cpu_lanes.h), and slides the filter along each
// row of it (see cpu_row_plan.h). It takes all phases of a spread input, so y is written once.

#include "core/checked.h"
#include "device/cpu/threads.h"
#include "ops/conv/cpu_epilogue.h"
#include "ops/conv/cpu_lanes.h"

namespace stridon {
namespace tiles {
namespace {

void convolve(const ConvProblem& problem, const Tiling& tasks, const ConvOperands& at) {
  const Layout w = outputs_as_channels(problem.w);
  const Tile filter = Tile::by_vector(at.packed, extents_of(w.shape));
  stage(w, at.w, box_of(w.shape), filter);
  float* const bias = at.packed + tile_words(extents_of(w.shape));
  stage_bias(problem, at, {0, w.shape[1]}, bias);

  const Extents& tile = tasks.tile();
  parallel_for(tasks.count(), lane_tile_cost(problem, tile), [&](i64 first, i64 last) {
    LaneSweep sweep(problem, Pass::forward, at.x, tile);
    const Scratch scratch{tile_words(tile), problem.residual.present() ? tile_words(tile) : 0};
    for (i64 task = first; task < last; ++task) {
      const Box box = tasks[task];
      const Tile sums = tile_for_results(problem.y, at.y, box, scratch.buffer(0));
      std::array<Lookahead, 2> ahead;
      const bool in_place = sums.data != scratch.buffer(0);
      if (!in_place) ahead[1] = {problem.y, at.y, box};
      if (task + 1 < last) {
        const Box next = tasks[task + 1];
        ahead[0] = {problem.x, at.x, sweep.source_of(next)};
        if (in_place) ahead[1] = {problem.y, at.y, next};
      }
      const Tile own{filter.floats() + box[1].first / vector_lanes() * filter.pitches[1],
                     filter.pitches};
      sweep.run(box, sums, own, bias + box[1].first, ahead);
      finish_sums(problem, at, box, sums, scratch.buffer(1));
    }
  });
}

}  // namespace
}  // namespace tiles

Proposal cpu_depthwise(const ConvProblem& problem, const DeviceInfo& /*device*/) {
  using namespace tiles;
  if (const std::string reason = lane_refusal(problem); !reason.empty())
    return refuse("{}", reason);
  const Tiling tasks(problem.y.shape, choose_lane_tile(problem), is_channels_last(problem.x));
  Recipe recipe{"a lane for each output channel"};
  const i64 words = checked_product(round_up<i64>(problem.w.shape[0], max_lanes),
                                    problem.group_inputs() * problem.taps() + 1);
  recipe.run_on_host(
      slots_with_packed_filter(problem, recipe, words),
      [problem, tasks](Addresses at) { convolve(problem, tasks, ConvOperands(at)); });
  return {{recipe}, lane_objection(problem)};
}

}  // namespace stridon
