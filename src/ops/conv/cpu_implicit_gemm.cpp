// Any convolution, as a matrix product of pixels by output channels.
//
// A task sums one tile of pixels for some of a group's output channels. It takes the input channels
// a chunk at a time: it stages their patch of x once, and multiplies it by each panel of the
// filter. Tables of offsets stand in for im2col, so every tap reads the same patch. A panel is the
// filter transposed to put output channels along vectors; its terms keep the order that they have
// in w. Panels are packed ahead of the tasks, or by each task if few tasks would share them.

#include <algorithm>
#include <utility>
#include <vector>

#include "core/checked.h"
#include "device/cpu/threads.h"
#include "ops/conv/cpu_epilogue.h"
#include "ops/conv/cpu_patch.h"
#include "ops/conv/cpu_product.h"
#include "ops/conv/phases.h"
#include "stridon/device.h"

namespace stridon {
namespace tiles {
namespace {

// A panel, a patch and a tile of sums fit in the second-level cache together.
constexpr i64 max_chunk_terms = 576;
constexpr double max_patch_words = 48 << 10;
constexpr i64 max_task_channels = 256;

/// The filter's input-channel and spatial axes, as a panel's terms run through them.
struct TermOrder {
  std::array<int, 4> axes;  ///< Outermost first.
  std::array<bool, 5> reversed{};

  explicit TermOrder(const Layout& w)
      : axes(is_channels_last(w) ? std::array{2, 3, 4, 1} : std::array{1, 2, 3, 4}) {
    for (int axis = 2; axis < 5; ++axis) reversed[axis] = w.strides[axis] < 0;
  }
};

struct Blocking {
  ConvProblem problem;
  TermOrder order;
  i64 chunk;     ///< Input channels.
  Extents tile;  ///< Of one group's outputs.

  i64 terms() const { return problem.group_inputs() * problem.taps(); }
  i64 packed_group_words() const {
    return checked_product(round_up<i64>(problem.group_outputs(), max_lanes), terms());
  }
  Extents patch_tile() const { return {tile[0], chunk, tile[2], tile[3], tile[4]}; }
  Range chunk_at(i64 first) const {
    return {first, std::min(chunk, problem.group_inputs() - first)};
  }
};

Blocking choose_blocking(const ConvProblem& problem) {
  const i64 inputs = std::max<i64>(problem.group_inputs(), 1);
  // Thin slices of channels-last pixels are slow to stage, so those chunks may be longer.
  const i64 thickest = is_channels_last(problem.x) ? 4 * max_chunk_terms / problem.taps() : 1;
  const i64 fitting =
      std::max(max_chunk_terms / problem.taps(), std::clamp<i64>(thickest, 1, max_lanes));
  // Whole vectors of channels stage fastest.
  const i64 unit = fitting >= max_lanes ? max_lanes : 1;
  const i64 chunk = std::min(inputs, even_part(inputs, fitting / unit * unit, unit));

  Extents tile = extents_of(problem.y.shape);
  tile[1] = std::min(round_up<i64>(problem.group_outputs(), max_lanes),
                     even_part(problem.group_outputs(), max_task_channels, max_panel_channels));
  tile = Patch::fit_tile(problem, tile, chunk, max_patch_words);
  return {problem, TermOrder(problem.w), chunk, tile};
}

void pack_panel(const Blocking& blocking, const void* w, Range outputs, Range inputs,
                float* panel) {
  const Layout& layout = blocking.problem.w;
  const i64 lanes = vector_lanes();
  Transfer transfer{
      .dtype = layout.dtype,
      .tensor_offset = outputs.first * layout.strides[0] + inputs.first * layout.strides[1],
      .along_lanes = {outputs.count, layout.strides[0], lanes}};
  i64 pitch = round_up(outputs.count, lanes);
  for (int place = 3; place >= 0; --place) {
    const int axis = blocking.order.axes[place];
    const i64 count = axis == 1 ? inputs.count : layout.shape[axis];
    i64 stride = layout.strides[axis];
    if (blocking.order.reversed[axis]) {
      transfer.tensor_offset += (count - 1) * stride;
      stride = -stride;
    }
    transfer.outer[place] = {count, stride, pitch};
    pitch *= count;
  }
  stage(transfer, w, panel);
}

/// `outputs` counts from the group's first channel.
float* packed_panel(const Blocking& blocking, float* packed, i64 group, Range outputs,
                    Range inputs) {
  return packed + group * blocking.packed_group_words() + outputs.first * blocking.terms() +
         inputs.first * blocking.problem.taps() * round_up<i64>(outputs.count, vector_lanes());
}

void pack_filter(const Blocking& blocking, const void* w, float* packed) {
  const ConvProblem& problem = blocking.problem;
  const i64 width = panel_channels();
  const Tiling panels(Dims{problem.groups, problem.group_outputs(), problem.group_inputs(), 1, 1},
                      {1, width, blocking.chunk, 1, 1}, false);
  const double cost = 0.2 * static_cast<double>(width * blocking.chunk * problem.taps());
  parallel_for(panels.count(), cost, [&](i64 first, i64 last) {
    for (i64 number = first; number < last; ++number) {
      const auto [group, outputs, inputs, unused_height, unused_width] = panels[number];
      pack_panel(blocking, w,
                 {group.first * problem.group_outputs() + outputs.first, outputs.count}, inputs,
                 packed_panel(blocking, packed, group.first, outputs, inputs));
    }
  });
}

/// One thread's buffers and tables.
class Worker {
 public:
  Worker(const Blocking& blocking, const ConvOperands& at)
      : blocking_(blocking),
        problem_(blocking.problem),
        at_(at),
        patch_(problem_, blocking.patch_tile(), Patch::Channels::as_in_x),
        scratch_{patch_.words(), tile_words(blocking.tile),
                 problem_.residual.present() ? tile_words(blocking.tile) : 0, blocking.tile[1],
                 at.packed != nullptr ? 0
                                      : std::min<i64>(blocking.tile[1], max_panel_channels) *
                                            blocking.chunk * problem_.taps()} {}

  /// `box` counts channels from the group's first.
  void convolve(i64 group, Box box) {
    const Range outputs = box[1];
    box[1].first += group * problem_.group_outputs();
    const Tile sums = tile_for_results(problem_.y, at_.y, box, scratch_.buffer(sums_buffer));
    stage_bias(problem_, at_, box[1], scratch_.buffer(bias_buffer));
    // With no input channels, one empty chunk still leaves the bias in the sums.
    i64 first = 0;
    do {
      add_chunk(group, box, outputs, blocking_.chunk_at(first), sums);
      first += blocking_.chunk;
    } while (first < problem_.group_inputs());
    finish_sums(problem_, at_, box, sums, scratch_.buffer(residual_buffer));
  }

 private:
  enum : std::uint8_t { patch_buffer, sums_buffer, residual_buffer, bias_buffer, panel_buffer };

  void add_chunk(i64 group, const Box& box, Range outputs, Range inputs, const Tile& sums) {
    Box source = box;
    source[1] = {group * problem_.group_inputs() + inputs.first, inputs.count};
    patch_.fill(problem_, at_.x, source, scratch_.buffer(patch_buffer));
    list_terms(inputs.count);
    const i64 width = panel_channels();
    for (i64 done = 0; done < outputs.count; done += width) {
      const i64 count = std::min(width, outputs.count - done);
      float* panel = scratch_.buffer(panel_buffer);
      if (at_.packed != nullptr) {
        panel = packed_panel(blocking_, at_.packed, group, {outputs.first + done, count}, inputs);
      } else if (inputs.count > 0) {
        pack_panel(blocking_, at_.w, {box[1].first + done, count}, inputs, panel);
      }
      multiply({.x = scratch_.buffer(patch_buffer),
                .pixels = patch_.pixels(extents_of(box), sums),
                .terms = terms_,
                .panel = panel,
                .vectors = static_cast<int>(divide_up<i64>(count, vector_lanes())),
                .bias = inputs.first == 0 ? scratch_.buffer(bias_buffer) + done : nullptr,
                .sums = sums.floats() + done});
    }
  }

  void list_terms(i64 channels) {
    if (std::ssize(terms_) == channels * problem_.taps()) return;
    terms_.assign(channels * problem_.taps(), 0);
    if (channels == 0) return;
    // From the innermost axis out, each step repeats the terms so far.
    i64 listed = 1;
    for (int place = 3; place >= 0; --place) {
      const int axis = blocking_.order.axes[place];
      const i64 count = axis == 1 ? channels : problem_.w.shape[axis];
      for (i64 step = count - 1; step >= 0; --step) {
        const i64 tap = blocking_.order.reversed[axis] ? count - 1 - step : step;
        for (i64 i = 0; i < listed; ++i) {
          terms_[step * listed + i] = terms_[i] + tap * patch_.tap_pitches()[axis];
        }
      }
      listed *= count;
    }
  }

  const Blocking& blocking_;
  const ConvProblem& problem_;
  const ConvOperands& at_;
  Patch patch_;
  Scratch scratch_;
  std::vector<i64> terms_;
};

Tiling group_tiling(const ConvProblem& problem, const Extents& tile) {
  Dims shape = problem.y.shape;
  shape[1] = problem.group_outputs();
  return {shape, tile, true};
}

/// Smaller tasks, if there are too few to share out. No sum changes with a task's outputs.
Tiling tasks_for_threads(const Blocking& blocking) {
  const ConvProblem& problem = blocking.problem;
  const auto enough = [&](const Extents& tile) {
    const i64 threads = thread_count();
    const i64 tasks = group_tiling(problem, tile).count() * problem.groups;
    return tasks % threads == 0 || tasks >= 4 * threads;
  };
  Extents tile = blocking.tile;
  while (!enough(tile) && tile[1] > max_panel_channels) {
    tile[1] = round_up<i64>(tile[1] / 2, max_panel_channels);
  }
  constexpr i64 least_pixels = 96;
  return group_tiling(
      problem, shrink_tile(
                   tile, tile[1],
                   [&](const Extents& t) { return enough(t) || pixels_in(t) <= least_pixels; },
                   [&](const Extents& t) { return Patch::estimate_words(problem, t); }));
}

bool packs_ahead(const Blocking& blocking, std::size_t bytes) {
  const ConvProblem& problem = blocking.problem;
  if (problem.constant_filter) return true;
  // A task's own panel must be small.
  if (problem.taps() > 4 * max_chunk_terms) return true;
  const i64 modest = (i64{32} << 20) + problem.x.bytes().size() + problem.w.bytes().size() +
                     problem.y.bytes().size();
  const i64 sharers = divide_up(pixels_in(extents_of(problem.y.shape)), pixels_in(blocking.tile));
  return sharers > 2 && std::cmp_less_equal(bytes, modest);
}

void convolve(const Blocking& blocking, const ConvOperands& at) {
  const i64 groups = blocking.problem.groups;
  const Tiling tasks = tasks_for_threads(blocking);
  const double cost = static_cast<double>(tile_words(tasks.tile())) *
                      (0.2 + 0.01 * static_cast<double>(blocking.terms()));
  parallel_for(tasks.count() * groups, cost, [&](i64 first, i64 last) {
    Worker worker(blocking, at);
    for (i64 task = first; task < last; ++task) {
      worker.convolve(task % groups, tasks[task / groups]);
    }
  });
}

Proposal propose(const ConvProblem& problem) {
  const Blocking blocking = choose_blocking(problem);
  const HostTask task = [blocking](Addresses at) { convolve(blocking, ConvOperands(at)); };

  const std::int64_t words = checked_product(problem.groups, blocking.packed_group_words());
  const Recipe ahead =
      with_packed_filter(problem, words, std::bind_front(pack_filter, blocking), task);
  Recipe by_task{"the filter packed by each task"};
  by_task.run_on_host(problem.slots, task);

  return packs_ahead(blocking, ahead.workspace_bytes) ? Proposal{{ahead, by_task}}
                                                      : Proposal{{by_task, ahead}};
}

}  // namespace
}  // namespace tiles

Proposal cpu_implicit_gemm(const ConvProblem& problem, const DeviceInfo& device) {
  return by_phases(problem, device, tiles::propose);
}

}  // namespace stridon
