#include "ops/conv/cpu_lanes.h"

#include <algorithm>

#include "device/cpu/caches.h"
#include "ops/conv/cpu_dealing.h"

namespace stridon::tiles {
namespace {

constexpr i64 usual_staged_words = 96 << 10;
constexpr i64 max_window_words = 512 << 10;
constexpr i64 max_group_inputs = max_lanes;
// Threads share out tasks well if they are this short or this many.
constexpr double short_task_cost = 50'000;
constexpr i64 many_tasks = 16;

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

/// Staging pays if wide pixels are read many times, or crowd into few of the cache's sets.
bool reads_in_place(const ConvProblem& problem) {
  const i64 pitch = std::abs(problem.x.strides[4]);
  if (pitch % 1024 == 0) return false;
  if (pitch % 256 == 0) return problem.taps() <= 9;
  const i64 longest = pitch <= 2 * i64{max_lanes} ? 11 : 7;
  return problem.axes[1].window <= longest && problem.axes[2].window <= longest;
}

i64 staged_words(const ConvProblem& problem, const Extents& tile) {
  return pixels_in(reach(problem, tile)) * tile[1] * problem.group_inputs();
}

i64 undealt_words(const ConvProblem& problem, const Extents& tile) {
  Extents read = reach(problem, tile);
  read[1] = (tile[1] / problem.group_outputs() + 2) * problem.group_inputs();
  return tile_words(read) + max_lanes;
}

}  // namespace

std::string lane_refusal(const ConvProblem& problem) {
  if (problem.group_inputs() < 1 || problem.group_inputs() > max_group_inputs) {
    return formatted("a group has {} input channels, not 1 to {}", problem.group_inputs(),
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
  if (!deals(problem)) return {};
  auto uses = static_cast<double>(problem.taps());  // Of each staged element.
  double phases = 1;
  for (const WindowAxis& a : problem.axes) {
    uses /= static_cast<double>(a.stride * a.spread);
    phases *= static_cast<double>(a.spread);
  }
  const i64 lane_vectors = divide_up<i64>(problem.w.shape[0], max_lanes);
  const i64 product_vectors = problem.groups * divide_up<i64>(problem.group_outputs(), max_lanes);
  // In multiply-adds. Lanes pack groups side by side and take all phases at once, but stage each
  // input for every vector. A product's vector holds one group, and has a fixed cost for each sum.
  const double by_lanes = static_cast<double>(lane_vectors) * (1.2 * uses + 4 / phases);
  const double by_product = static_cast<double>(product_vectors) *
                            (uses + 8 / static_cast<double>(problem.group_inputs()));
  const bool gains = lane_vectors < product_vectors || phases > 1;
  return gains && by_lanes < by_product ? "" : "a matrix product fills about as many lanes";
}

bool outgrows_cache(const ConvProblem& problem) {
  return problem.x.bytes().size() + problem.y.bytes().size() > usable_cache_bytes() / 4 * 3;
}

double lane_tile_cost(const ConvProblem& problem, const Extents& tile) {
  auto terms = static_cast<double>(problem.terms());
  for (const WindowAxis& a : problem.axes) terms /= static_cast<double>(a.spread);
  return volume(tile) * (0.15 + 0.008 * terms);
}

Extents choose_lane_tile(const ConvProblem& problem) {
  Extents tile = extents_of(problem.y.shape);
  tile[0] = 1;
  tile[1] = channels_to_stream(problem.x, tile[1]);
  // A large filter needs room for its halo, and so does one with three sides.
  const i64 window_words = staged_words(problem, {1, max_lanes, 1, 1, 1});
  const i64 budget =
      std::max(usual_staged_words * (problem.axes[0].window > 1 ? 2 : 1), 4 * window_words);
  // Memory gives thin slices of pixels slowly, so they stay as thick as the halo allows.
  const bool thick = is_channels_last(problem.x) && outgrows_cache(problem);
  const i64 least_vectors = thick ? std::max<i64>(budget / window_words / 8, 1) : 1;
  return shrink_tile(
      tile, even_part(tile[1], least_vectors * max_lanes, max_lanes),
      [&](const Extents& t) {
        const bool shareable = lane_tile_cost(problem, t) <= short_task_cost ||
                               Tiling(problem.y.shape, t, false).count() >= many_tasks;
        return pixels_in(t) <= budget / t[1] && staged_words(problem, t) <= budget && shareable;
      },
      [&](const Extents& t) { return streaming_cost(reach(problem, t)); });
}

Box source_of(const ConvProblem& problem, const Box& box) {
  Box source = box;
  const i64 first = box[1].first / problem.group_outputs();
  const i64 groups = divide_up(box[1].end(), problem.group_outputs()) - first;
  source[1] = {first * problem.group_inputs(), groups * problem.group_inputs()};
  for (int axis = 2; axis < 5; ++axis) source[axis] = reach(problem.axes[axis - 2], box[axis]);
  return source;
}

Layout outputs_as_channels(Layout w) {
  std::swap(w.shape[0], w.shape[1]);
  std::swap(w.strides[0], w.strides[1]);
  return w;
}

LaneInput::LaneInput(const ConvProblem& problem, const void* x, const Extents& tile)
    : problem_(problem),
      x_(x),
      scratch_{staged_words(problem, tile), deals(problem) ? undealt_words(problem, tile) : 0} {}

Tile LaneInput::fetch(const Box& source, Range outputs) {
  Extents extents = extents_of(source);
  extents[0] = problem_.group_inputs();
  const Tile tile = Tile::by_vector(scratch_.buffer(staged_buffer), extents);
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

void LaneInput::stage_and_deal(const Box& source, Range outputs, const Tile& tile) {
  const i64 lanes = vector_lanes();
  const Tile undealt = Tile::by_pixel(scratch_.buffer(undealt_buffer), extents_of(source));
  stage(problem_.x, x_, source, undealt);
  for (i64 vector = 0; vector * lanes < outputs.count; ++vector) {
    std::array<i32, max_lanes> sources{};
    for (i64 lane = 0; lane < lanes; ++lane) {
      const i64 output = std::min(outputs.first + vector * lanes + lane, outputs.end() - 1);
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

}  // namespace stridon::tiles
