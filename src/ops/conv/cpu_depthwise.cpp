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
#include "stridon/device.h"

namespace stridon {
namespace tiles {
namespace {

constexpr std::size_t max_packed_bytes = 12 << 20;

enum : std::uint8_t { sums_buffer, residual_buffer, filter_buffer, bias_buffer };

/// Whether the strips can store straight to y, with nothing left to do.
bool sums_are_results(const ConvProblem& problem) {
  return problem.y.dtype == DType::float32 && problem.y.strides[1] == 1 &&
         !problem.residual.present() && is_rectifier(problem.activation);
}

/// A result that the cache could not keep need not be read first, if each vector is a whole line.
bool pays_to_stream(const ConvProblem& problem, void* y) {
  const auto whole_lines = [&](int axis) {
    return problem.y.shape[axis] == 1 || problem.y.strides[axis] % max_lanes == 0;
  };
  return vector_lanes() == max_lanes && next_cache_line(y) == y &&
         std::ranges::all_of(std::array{0, 2, 3, 4}, whole_lines) && outgrows_cache(problem);
}

/// The filter of some output channels, by vector.
struct PackedFilter {
  Box box;
  Tile w;

  PackedFilter(const ConvProblem& problem, Range channels, float* memory)
      : box(box_of(outputs_as_channels(problem.w).shape)) {
    box[1] = channels;
    w = Tile::by_vector(memory, extents_of(box));
  }

  static i64 words(const ConvProblem& problem, i64 channels) {
    return checked_product(round_up<i64>(channels, max_lanes), problem.terms());
  }

  void fill(const ConvProblem& problem, const void* filter) const {
    stage(outputs_as_channels(problem.w), filter, box, w);
  }
};

void convolve(const ConvProblem& problem, const Extents& tile, const ConvOperands& at) {
  const bool ahead = at.packed != nullptr;
  const bool direct = sums_are_results(problem);
  const bool streams = direct && pays_to_stream(problem, at.y);
  const Tiling tasks = sweep_tasks(problem, tile, thread_count());
  parallel_for(tasks.count(), lane_tile_cost(problem, tasks.tile()), [&](i64 first, i64 last) {
    Sweep sweep(problem, Pass::forward, at.x, tile);
    const Scratch scratch{tile_words(tile), problem.residual.present() ? tile_words(tile) : 0,
                          ahead ? 0 : PackedFilter::words(problem, tile[1]), tile[1]};
    PackedFilter filter(problem, {0, ahead ? problem.w.shape[0] : 0}, at.packed);
    for (i64 task = first; task < last; ++task) {
      const Box box = tasks[task];
      const Tile sums = direct
                            ? tile_in_place(problem.y, at.y, box)
                            : tile_for_results(problem.y, at.y, box, scratch.buffer(sums_buffer));
      if (!ahead && filter.box[1] != box[1]) {
        filter = {problem, box[1], scratch.buffer(filter_buffer)};
        filter.fill(problem, at.w);
      }
      stage_bias(problem, at, box[1], scratch.buffer(bias_buffer));
      const i64 skipped = box[1].first - filter.box[1].first;
      const Tile w{filter.w.floats() + skipped / vector_lanes() * filter.w.pitches[1],
                   filter.w.pitches};
      Epilogue epilogue(problem, at, box, sums, scratch.buffer(residual_buffer));
      sweep.run(box, sums, w, {scratch.buffer(bias_buffer), epilogue.take_rectifier(), streams});
      if (!direct) epilogue.finish();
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
  const HostTask task = [problem, tile = choose_lane_tile(problem)](Addresses at) {
    convolve(problem, tile, ConvOperands(at));
  };
  const i64 channels = problem.w.shape[0];
  const auto pack = [=](const void* w, float* packed) {
    PackedFilter(problem, {0, channels}, packed).fill(problem, w);
  };
  const Recipe ahead =
      with_packed_filter(problem, PackedFilter::words(problem, channels), pack, task);
  Recipe by_task{"the filter packed by each task"};
  by_task.run_on_host(problem.slots, task);

  const bool small = ahead.workspace_bytes <= max_packed_bytes;
  return {small ? std::vector{ahead, by_task} : std::vector{by_task, ahead},
          lane_objection(problem)};
}

}  // namespace stridon
