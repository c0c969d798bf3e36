// Depthwise convolution, and groups too narrow to fill a vector, with a lane for each output
// channel.
//
// A task stages what a tile of outputs reads (see cpu_lanes.h), and slides the filter along each
// row of it (see cpu_sweep.h and cpu_row_plan.h). It takes all phases of a spread input, so y is
// written once.

#include <algorithm>

#include "core/checked.h"
#include "device/cpu/threads.h"
#include "ops/conv/cpu_epilogue.h"
#include "ops/conv/cpu_sweep.h"

namespace stridon {
namespace tiles {
namespace {

/// Whether the strips can store straight to y, with nothing left to do.
bool sums_are_results(const ConvProblem& problem) {
  return problem.y.dtype == DType::float32 && problem.y.strides[1] == 1 &&
         !problem.residual.present() && problem.activation == Activation::none;
}

/// A result that the cache could not keep need not be read first, if each vector is a whole line.
bool pays_to_stream(const ConvProblem& problem, void* y) {
  const auto whole_lines = [&](int axis) {
    return problem.y.shape[axis] == 1 || problem.y.strides[axis] % max_lanes == 0;
  };
  return vector_lanes() == max_lanes && next_cache_line(y) == y &&
         std::ranges::all_of(std::array{0, 2, 3, 4}, whole_lines) && outgrows_cache(problem);
}

void convolve(const ConvProblem& problem, const Tiling& tasks, const ConvOperands& at) {
  const Layout w = outputs_as_channels(problem.w);
  const Tile filter = Tile::by_vector(at.packed, extents_of(w.shape));
  stage(w, at.w, box_of(w.shape), filter);
  float* const bias = at.packed + tile_words(extents_of(w.shape));
  stage_bias(problem, at, {0, w.shape[1]}, bias);

  const bool direct = sums_are_results(problem);
  const bool streams = direct && pays_to_stream(problem, at.y);
  const Extents& tile = tasks.tile();
  parallel_for(tasks.count(), lane_tile_cost(problem, tile), [&](i64 first, i64 last) {
    Sweep sweep(problem, Pass::forward, at.x, tile);
    const Scratch scratch{tile_words(tile), problem.residual.present() ? tile_words(tile) : 0};
    for (i64 task = first; task < last; ++task) {
      const Box box = tasks[task];
      const Tile sums = direct ? tile_in_place(problem.y, at.y, box)
                               : tile_for_results(problem.y, at.y, box, scratch.buffer(0));
      const Tile own{filter.floats() + box[1].first / vector_lanes() * filter.pitches[1],
                     filter.pitches};
      sweep.run(box, sums, own, bias + box[1].first, streams);
      if (!direct) finish_sums(problem, at, box, sums, scratch.buffer(1));
    }
    if (streams) finish_streaming();
  });
}

}  // namespace
}  // namespace tiles

Proposal cpu_depthwise(const ConvProblem& problem, const DeviceInfo& /*device*/) {
  using namespace tiles;
  const std::string reason = lane_refusal(problem);
  if (!reason.empty()) return refuse("{}", reason);
  const Tiling tasks(problem.y.shape, choose_lane_tile(problem), is_channels_last(problem.x));
  Recipe recipe{"a lane for each output channel"};
  const i64 words = checked_product(round_up<i64>(problem.w.shape[0], max_lanes),
                                    problem.group_inputs() * problem.taps() + 1);
  recipe.run_on_host(
      slots_with_packed_filter(problem, recipe, words),
      [problem, tasks](Addresses at) { convolve(problem, tasks, ConvOperands(at)); });
  const i64 inputs = problem.group_inputs();
  const i64 outputs = problem.group_outputs();
  const bool wide = std::max(inputs, outputs) >= max_lanes || inputs * outputs > 4 * i64{max_lanes};
  return {{recipe}, wide ? "a group's channels fill vectors, which suits a matrix product" : ""};
}

}  // namespace stridon
