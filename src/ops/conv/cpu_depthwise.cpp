// Depthwise convolution, and groups too narrow to fill a vector, with a lane for each output
// channel.
//
// A task stages what a tile of outputs reads, with channels along vectors whatever x's layout, and
// slides the filter along each row of it (see cpu_strips.h). Where a group has several outputs or
// inputs, staging ends by giving each lane its own copy of its group's inputs, and those then add
// up like further rows of the filter.

#include <algorithm>
#include <vector>

#include "core/checked.h"
#include "device/cpu/threads.h"
#include "ops/conv/cpu_epilogue.h"
#include "ops/conv/cpu_strips.h"

namespace stridon {
namespace tiles {
namespace {

constexpr i64 usual_staged_words = 96 << 10;
constexpr i64 max_window_words = 512 << 10;
constexpr i64 max_group_inputs = 8;
// Threads share out tasks well if they are this short or this many.
constexpr double short_task_cost = 50'000;
constexpr i64 many_tasks = 16;
// A staged vector of channels this small leaves room for others in the first-level cache.
constexpr i64 small_vector_words = 4 << 10;

/// The inputs that some outputs read, without the padding.
Range reach(const WindowAxis& a, Range outputs) {
  const i64 start = outputs.first * a.stride - a.before;
  const i64 end = start + (outputs.count - 1) * a.stride + (a.window - 1) * a.dilation + 1;
  const i64 first = std::clamp<i64>(start, 0, a.input);
  return {first, std::clamp(end, first, a.input) - first};
}

/// The most that any tile of this size reads.
Extents reach(const ConvProblem& problem, Extents tile) {
  for (int axis = 2; axis < 5; ++axis) {
    WindowAxis a = problem.axes[axis - 2];
    a.before = 0;
    tile[axis] = reach(a, {0, tile[axis]}).count;
  }
  return tile;
}

bool spreads(const ConvProblem& problem) {
  return problem.group_inputs() > 1 || problem.group_outputs() > 1;
}

/// Staging pays if each row is read many times, or if its pixels crowd into few of the cache's
/// sets.
bool reads_in_place(const ConvProblem& problem) {
  const bool crowded = problem.x.strides[4] % 256 == 0;
  return crowded ? problem.taps() <= 9 : problem.axes[1].window <= 5 && problem.axes[2].window <= 5;
}

i64 staged_words(const ConvProblem& problem, const Extents& tile) {
  return pixels_in(reach(problem, tile)) * tile[1] * problem.group_inputs();
}

/// About the nanoseconds that a tile takes.
double cost_of(const ConvProblem& problem, const Extents& tile) {
  return volume(tile) *
         (0.15 + 0.008 * static_cast<double>(problem.group_inputs() * problem.taps()));
}

Extents choose_tile(const ConvProblem& problem) {
  Extents tile = extents_of(problem.y.shape);
  tile[0] = 1;
  tile[1] = channels_to_stream(problem.x, tile[1]);
  // A large filter needs room for its halo.
  const i64 budget =
      std::max(usual_staged_words, 4 * staged_words(problem, {1, max_lanes, 1, 1, 1}));
  return shrink_tile(
      tile, max_lanes,
      [&](const Extents& t) {
        const bool shareable = cost_of(problem, t) <= short_task_cost ||
                               Tiling(problem.y.shape, t, false).count() >= many_tasks;
        return pixels_in(t) <= budget / t[1] && staged_words(problem, t) <= budget && shareable;
      },
      [&](const Extents& t) { return streaming_cost(reach(problem, t)); });
}

/// Words for one vector of output channels.
i64 filter_words(const ConvProblem& problem, i64 lanes) {
  return checked_product(problem.group_inputs() * problem.taps(), lanes);
}

/// Packs the filter by vector of output channels. The bias follows it, and is returned.
const float* pack_filter(const ConvProblem& problem, const ConvOperands& at) {
  const i64 lanes = vector_lanes();
  const Layout& w = problem.w;
  Transfer transfer{.dtype = w.dtype,
                    .along_lanes = {w.shape[0], w.strides[0], filter_words(problem, lanes)}};
  i64 pitch = lanes;
  for (int axis = 4; axis >= 1; --axis) {
    transfer.outer[axis - 1] = {w.shape[axis], w.strides[axis], pitch};
    pitch *= w.shape[axis];
  }
  stage(transfer, at.w, at.packed);
  float* const bias = at.packed + divide_up(w.shape[0], lanes) * pitch;
  stage_bias(problem, at, {0, w.shape[0]}, bias);
  return bias;
}

/// One thread's buffers and tables.
class Worker {
 public:
  Worker(const ConvProblem& problem, const ConvOperands& at, const float* bias, const Extents& tile)
      : problem_(problem),
        at_(at),
        bias_(bias),
        scratch_{staged_words(problem, tile), tile_words(tile),
                 problem.residual.present() ? tile_words(tile) : 0,
                 spreads(problem) ? unspread_words(tile) : 0} {}

  void convolve(const Box& box) {
    Box source = box;
    for (int axis = 2; axis < 5; ++axis) source[axis] = reach(problem_.axes[axis - 2], box[axis]);
    const Tile x = input_tile(source);
    const Tile sums = tile_for_results(problem_.y, at_.y, box, scratch_.buffer(sums_buffer));
    if (box[4] != planned_outputs_) {
      planned_outputs_ = box[4];
      plan_ = RowPlan::of(problem_.axes[2], box[4], source[4].first);
    }
    const i64 w_vector_pitch = filter_words(problem_, lanes_);
    const i64 vectors = divide_up(box[1].count, lanes_);
    // A large staged vector's rows stay in the first-level cache only if it is taken alone.
    const i64 together = x.pitches[1] <= small_vector_words ? vectors : 1;
    for (i64 vector = 0; vector < vectors; vector += together) {
      const i64 channel = box[1].first + vector * lanes_;
      for (i64 d = 0; d < box[2].count; ++d) {
        for (i64 h = 0; h < box[3].count; ++h) {
          list_rows(box[2].first + d, box[3].first + h, source, x);
          convolve_row(
              {.plan = plan_,
               .rows = rows_,
               .vectors = together,
               .x = x.floats() + vector * x.pitches[1],
               .x_pixel_pitch = x.pitches[4],
               .x_vector_pitch = x.pitches[1],
               .w = at_.packed + channel / lanes_ * w_vector_pitch,
               .w_vector_pitch = w_vector_pitch,
               .bias = bias_ + channel,
               .sums = sums.floats() + vector * lanes_ + d * sums.pitches[2] + h * sums.pitches[3],
               .sum_pixel_pitch = sums.pitches[4]});
        }
      }
    }
    finish_sums(problem_, at_, box, sums, scratch_.buffer(residual_buffer));
  }

 private:
  enum : std::uint8_t { input_buffer, sums_buffer, residual_buffer, unspread_buffer };

  i64 unspread_words(const Extents& tile) const {
    Extents read = reach(problem_, tile);
    read[1] = (tile[1] / problem_.group_outputs() + 2) * problem_.group_inputs();
    return tile_words(read) + max_lanes;
  }

  /// `source` holds output channels. In the tile, a group's inputs take the place of images.
  Tile input_tile(const Box& source) {
    Extents extents = extents_of(source);
    extents[0] = problem_.group_inputs();
    const Tile tile = Tile::by_vector(scratch_.buffer(input_buffer), extents);
    if (pixels_in(extents) == 0) return tile;
    if (spreads(problem_)) {
      stage_and_spread(source, tile);
    } else if (reads_in_place(problem_) && is_tile_already(problem_.x, source[1])) {
      return tile_in_place(problem_.x, at_.x, source);
    } else {
      stage(problem_.x, at_.x, source, tile);
    }
    return tile;
  }

  void stage_and_spread(Box source, const Tile& tile) {
    const Range outputs = source[1];
    const auto first_input = [&](i64 output) {
      return std::min(output, outputs.end() - 1) / problem_.group_outputs() *
             problem_.group_inputs();
    };
    const i64 first = first_input(outputs.first);
    source[1] = {first, first_input(outputs.end()) + problem_.group_inputs() - first};
    const Tile unspread = Tile::by_pixel(scratch_.buffer(unspread_buffer), extents_of(source));
    stage(problem_.x, at_.x, source, unspread);
    for (i64 vector = 0; vector * lanes_ < outputs.count; ++vector) {
      std::array<i32, max_lanes> sources{};
      for (i64 lane = 0; lane < lanes_; ++lane) {
        sources[lane] =
            static_cast<i32>(first_input(outputs.first + vector * lanes_ + lane) - first);
      }
      for (i64 input = 0; input < problem_.group_inputs(); ++input) {
        spread_lanes(unspread.floats() + input, unspread.pitches[4], sources.data(),
                     pixels_in(extents_of(source)),
                     tile.floats() + vector * tile.pitches[1] + input * tile.pitches[0]);
      }
    }
  }

  /// The rows that output row (d, h) reads.
  void list_rows(i64 d, i64 h, const Box& source, const Tile& x) {
    const auto& [depth, height, width] = problem_.axes;
    const i64 first_plane = d * depth.stride - depth.before - source[2].first;
    const i64 first_row = h * height.stride - height.before - source[3].first;
    rows_.clear();
    for (i64 input = 0; input < problem_.group_inputs(); ++input) {
      for (i64 i = 0; i < depth.window; ++i) {
        const i64 plane = first_plane + i * depth.dilation;
        if (!kernel::inside(plane, source[2].count)) continue;
        for (i64 j = 0; j < height.window; ++j) {
          const i64 row = first_row + j * height.dilation;
          if (!kernel::inside(row, source[3].count)) continue;
          const i64 filter_row = (input * depth.window + i) * height.window + j;
          rows_.push_back({input * x.pitches[0] + plane * x.pitches[2] + row * x.pitches[3],
                           filter_row * width.window * lanes_});
        }
      }
    }
  }

  const ConvProblem& problem_;
  const ConvOperands& at_;
  const float* bias_;
  const i64 lanes_ = vector_lanes();
  Scratch scratch_;
  Range planned_outputs_;
  RowPlan plan_;
  std::vector<RowPair> rows_;
};

void convolve(const ConvProblem& problem, const Tiling& tasks, const ConvOperands& at) {
  const float* const bias = pack_filter(problem, at);
  parallel_for(tasks.count(), cost_of(problem, tasks.tile()), [&](i64 first, i64 last) {
    Worker worker(problem, at, bias, tasks.tile());
    for (i64 task = first; task < last; ++task) worker.convolve(tasks[task]);
  });
}

bool has_vast_window(const ConvProblem& problem) {
  const auto vast = [](const WindowAxis& a) {
    return a.stride > max_window_words || a.dilation > max_window_words;
  };
  return std::ranges::any_of(problem.axes, vast) ||
         pixels_in(reach(problem, {1, 1, 1, 1, 1})) >
             max_window_words / max_lanes / problem.group_inputs();
}

Proposal propose(const ConvProblem& problem) {
  if (problem.group_inputs() < 1 || problem.group_inputs() > max_group_inputs) {
    return refuse("a group has {} input channels, not 1 to {}", problem.group_inputs(),
                  max_group_inputs);
  }
  if (problem.x.elements() == 0) return refuse("x is empty");
  if (has_vast_window(problem)) return refuse("what one window spans does not fit in cache");

  const Tiling tasks(problem.y.shape, choose_tile(problem), is_channels_last(problem.x));
  Recipe recipe{"a lane for each output channel"};
  const i64 words =
      checked_product(round_up<i64>(problem.w.shape[0], max_lanes), filter_words(problem, 1) + 1);
  recipe.run_on_host(
      slots_with_packed_filter(problem, recipe, words),
      [problem, tasks](Addresses at) { convolve(problem, tasks, ConvOperands(at)); });
  const bool wide = problem.group_outputs() >= max_lanes;
  return {{recipe}, wide ? "a group's outputs fill a vector, which suits a matrix product" : ""};
}

}  // namespace
}  // namespace tiles

Proposal cpu_depthwise(const ConvProblem& problem, const DeviceInfo& /*device*/) {
  if (!problem.plain()) return refuse("the input is spread or cropped");
  return tiles::propose(problem);
}

}  // namespace stridon
