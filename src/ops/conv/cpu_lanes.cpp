#include "ops/conv/cpu_lanes.h"

#include <algorithm>

#include "device/cpu/caches.h"
#include "ops/conv/cpu_phases.h"

namespace stridon::tiles {
namespace {

constexpr i64 usual_staged_words = 96 << 10;
constexpr i64 max_window_words = 512 << 10;
constexpr i64 max_group_inputs = 8;
// Threads share out tasks well if they are this short or this many.
constexpr double short_task_cost = 50'000;
constexpr i64 many_tasks = 16;
// A staged vector of channels this small leaves room for others in the first-level cache.
constexpr i64 small_vector_words = 4 << 10;

constexpr i64 first_level_words = 8 << 10;

enum : std::uint8_t { input_buffer, undealt_buffer };

/// The inputs that some outputs read, without the padding.
Range reach(const WindowAxis& a, Range outputs) {
  const i64 start = outputs.first * a.stride - a.before;
  const i64 end = start + (outputs.count - 1) * a.stride + (a.window - 1) * a.dilation + 1;
  const i64 first = std::clamp<i64>(divide_up(start, a.spread), 0, a.input);
  return {first, std::clamp(divide_up(end, a.spread), first, a.input) - first};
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

bool deals(const ConvProblem& problem) {
  return problem.group_inputs() > 1 || problem.group_outputs() > 1;
}

/// Staging pays if each row is read many times, or if its pixels crowd into few of the cache's
/// sets.
bool reads_in_place(const ConvProblem& problem) {
  const bool crowded = problem.x.strides[4] % 256 == 0;
  return crowded ? problem.taps() <= 9 : problem.axes[1].window <= 7 && problem.axes[2].window <= 7;
}

i64 staged_words(const ConvProblem& problem, const Extents& tile) {
  return pixels_in(reach(problem, tile)) * tile[1] * problem.group_inputs();
}

i64 undealt_words(const ConvProblem& problem, const Extents& tile) {
  Extents read = reach(problem, tile);
  read[1] = (tile[1] / problem.group_outputs() + 2) * problem.group_inputs();
  return tile_words(read) + max_lanes;
}

struct NextRow {
  i64 distance;  ///< In bytes, as is its length.
  i64 length;
};

NextRow next_row(const Tile& tile, const Box& box) {
  return {tile.pitches[3] * word_bytes, box[4].count * tile.pitches[4] * word_bytes};
}

/// Has the row's pairs ask for the next row of y, and for the `stride` rows of x that it adds.
void look_ahead(const RowConvolution& row, i64 stride, NextRow x, NextRow y) {
  const i64 runs =
      std::max<i64>(std::ssize(row.plan.runs), 1) * divide_up<i64>(row.channels, vector_lanes());
  for (i64 step = row.streams ? 1 : 0; RowPair& pair : row.rows) {
    if (step > stride) return;
    pair.ahead = step == 0
                     ? Lookahead{row.y, y.distance, y.length / runs}
                     : Lookahead{row.x + row.rows.back().x, step * x.distance, x.length / runs};
    ++step;
  }
}

}  // namespace

bool outgrows_cache(const ConvProblem& problem) {
  return problem.x.bytes().size() + problem.y.bytes().size() > usable_cache_bytes() / 4 * 3;
}

std::string lane_refusal(const ConvProblem& problem) {
  if (problem.group_inputs() < 1 || problem.group_inputs() > max_group_inputs) {
    return fmt::format("a group has {} input channels, not 1 to {}", problem.group_inputs(),
                       max_group_inputs);
  }
  if (problem.x.elements() == 0) return "x is empty";
  const auto vast = [](const WindowAxis& a) {
    return std::max({a.stride, a.dilation, a.spread}) > max_window_words;
  };
  if (std::ranges::any_of(problem.axes, vast) ||
      pixels_in(reach(problem, {1, 1, 1, 1, 1})) >
          max_window_words / max_lanes / problem.group_inputs()) {
    return "what one window spans does not fit in cache";
  }
  return {};
}

std::string lane_objection(const ConvProblem& problem) {
  const bool wide = problem.group_outputs() >= max_lanes;
  return wide ? "a group's outputs fill a vector, which suits a matrix product" : "";
}

double lane_tile_cost(const ConvProblem& problem, const Extents& tile) {
  auto terms = static_cast<double>(problem.group_inputs() * problem.taps());
  for (const WindowAxis& a : problem.axes) terms /= static_cast<double>(a.spread);
  return volume(tile) * (0.15 + 0.008 * terms);
}

Extents choose_lane_tile(const ConvProblem& problem) {
  Extents tile = extents_of(problem.y.shape);
  tile[0] = 1;
  tile[1] = channels_to_stream(problem.x, tile[1]);
  // A large filter needs room for its halo, and so does one with three sides.
  const i64 budget = std::max(usual_staged_words * (problem.axes[0].window > 1 ? 2 : 1),
                              4 * staged_words(problem, {1, max_lanes, 1, 1, 1}));
  return shrink_tile(
      tile, max_lanes,
      [&](const Extents& t) {
        const bool shareable = lane_tile_cost(problem, t) <= short_task_cost ||
                               Tiling(problem.y.shape, t, false).count() >= many_tasks;
        return pixels_in(t) <= budget / t[1] && staged_words(problem, t) <= budget && shareable;
      },
      [&](const Extents& t) { return streaming_cost(reach(problem, t)); });
}

Layout outputs_as_channels(Layout w) {
  std::swap(w.shape[0], w.shape[1]);
  std::swap(w.strides[0], w.strides[1]);
  return w;
}

LaneSweep::LaneSweep(const ConvProblem& problem, Pass pass, const void* x, const Extents& tile)
    : problem_(problem),
      pass_(pass),
      x_(x),
      outgrows_cache_(outgrows_cache(problem)),
      scratch_{staged_words(problem, tile), deals(problem) ? undealt_words(problem, tile) : 0} {}

Box LaneSweep::source_of(const Box& box) const {
  Box source = box;
  const i64 first = box[1].first / problem_.group_outputs();
  const i64 groups = divide_up(box[1].end(), problem_.group_outputs()) - first;
  source[1] = {first * problem_.group_inputs(), groups * problem_.group_inputs()};
  for (int axis = 2; axis < 5; ++axis) source[axis] = reach(problem_.axes[axis - 2], box[axis]);
  return source;
}

void LaneSweep::run(const Box& box, const Tile& y, const Tile& w, const float* bias, bool streams) {
  const Box source = source_of(box);
  const Tile x = input_tile(source, box[1]);
  plan_axes(box, source);
  // A large staged vector's rows stay in the first-level cache only if it is taken alone, and many
  // long rows only if its strips are.
  const bool staged = x.data == scratch_.buffer(input_buffer);
  const i64 together = x.pitches[1] <= small_vector_words ? box[1].count : lanes_;
  const i64 rows = problem_.group_inputs() * problem_.axes[0].window * problem_.axes[1].window;
  const std::span strips = plan_.strips;
  const std::size_t abreast = staged && rows * x.pitches[3] > first_level_words ? 1 : strips.size();
  const bool looks_ahead = outgrows_cache_ && !staged && x.pitches[4] == box[1].count;

  for (i64 channel = 0; channel < box[1].count; channel += together) {
    const i64 vector = channel / lanes_;
    RowConvolution row{.plan = plan_,
                       .channels = std::min(together, box[1].count - channel),
                       .x = x.floats() + vector * x.pitches[1],
                       .x_pixel_pitch = x.pitches[4],
                       .x_vector_pitch = x.pitches[1],
                       .w = w.floats() + vector * w.pitches[1],
                       .w_vector_pitch = w.pitches[1],
                       .bias = bias == nullptr ? nullptr : bias + channel,
                       .y_pixel_pitch = y.pitches[4],
                       .y_vector_pitch = y.pitches[1],
                       .streams = streams};
    for (std::size_t strip = 0; strip < strips.size(); strip += abreast) {
      row.strips = strips.subspan(strip, abreast);
      for (i64 d = 0; d < box[2].count; ++d) {
        for (i64 h = 0; h < box[3].count; ++h) {
          row.y = y.row(d, h) + vector * y.pitches[1];
          row.rows = list_rows(outer_[0].taps[d], outer_[1].taps[h], x, w);
          if (looks_ahead)
            look_ahead(row, problem_.axes[1].stride, next_row(x, source), next_row(y, box));
          convolve_row(pass_, row);
        }
      }
    }
  }
}

/// In the tile, a group's inputs take the place of images.
Tile LaneSweep::input_tile(const Box& source, Range outputs) {
  Extents extents = extents_of(source);
  extents[0] = problem_.group_inputs();
  const Tile tile = Tile::by_vector(scratch_.buffer(input_buffer), extents);
  if (pixels_in(extents) == 0) return tile;
  if (deals(problem_)) {
    stage_and_deal(source, outputs, tile);
  } else if (reads_in_place(problem_) && reads_as_tile(problem_.x, source)) {
    return tile_in_place(problem_.x, x_, source);
  } else {
    stage(problem_.x, x_, source, tile);
  }
  return tile;
}

void LaneSweep::stage_and_deal(const Box& source, Range outputs, const Tile& tile) {
  const Tile undealt = Tile::by_pixel(scratch_.buffer(undealt_buffer), extents_of(source));
  stage(problem_.x, x_, source, undealt);
  for (i64 vector = 0; vector * lanes_ < outputs.count; ++vector) {
    std::array<i32, max_lanes> sources{};
    for (i64 lane = 0; lane < lanes_; ++lane) {
      const i64 output = std::min(outputs.first + vector * lanes_ + lane, outputs.end() - 1);
      const i64 group = output / problem_.group_outputs();
      sources[lane] = static_cast<i32>(group * problem_.group_inputs() - source[1].first);
    }
    for (i64 input = 0; input < problem_.group_inputs(); ++input) {
      deal_lanes(undealt.floats() + input, undealt.pitches[4], sources.data(),
                 pixels_in(extents_of(source)),
                 tile.floats() + vector * tile.pitches[1] + input * tile.pitches[0]);
    }
  }
}

void LaneSweep::plan_axes(const Box& box, const Box& source) {
  if (std::exchange(planned_outputs_, box[4]) != box[4]) {
    plan_ = RowPlan::of(problem_.axes[2], box[4], source[4].first, strip_limits(pass_));
  }
  for (int axis = 2; axis < 4; ++axis) {
    auto& [outputs, taps] = outer_[axis - 2];
    if (std::exchange(outputs, box[axis]) == box[axis]) continue;
    taps.clear();
    for (i64 output = outputs.first; output < outputs.end(); ++output) {
      const auto [unused, tap, tap_step, a] = Phase::from(problem_.axes[axis - 2], output);
      const Range inside = steps_inside(-a.before, a.dilation, a.window, a.input);
      taps.push_back({inside.count, tap + inside.first * tap_step, tap_step,
                      inside.first * a.dilation - a.before - source[axis].first, a.dilation});
    }
  }
}

std::span<RowPair> LaneSweep::list_rows(const Taps& depth, const Taps& height, const Tile& x,
                                        const Tile& w) {
  rows_.resize(problem_.group_inputs() * depth.count * height.count);
  RowPair* next = rows_.data();
  for (i64 input = 0; input < problem_.group_inputs(); ++input) {
    for (i64 i = 0; i < depth.count; ++i) {
      const i64 plane = input * x.pitches[0] + (depth.input + i * depth.input_step) * x.pitches[2];
      const i64 filter = input * w.pitches[0] + (depth.tap + i * depth.tap_step) * w.pitches[2];
      for (i64 j = 0; j < height.count; ++j) {
        *next++ = {plane + (height.input + j * height.input_step) * x.pitches[3],
                   filter + (height.tap + j * height.tap_step) * w.pitches[3],
                   {w.data}};
      }
    }
  }
  return rows_;
}

}  // namespace stridon::tiles
