#include "ops/pool/cpu_pooling.h"

#include <algorithm>
#include <limits>

#include "core/layouts.h"

namespace stridon::tiles {
namespace {

/// The kind of indices that a gradient works from.
PoolIndices routing_codes(const PoolProblem& forward) {
  if (!forward.x.present()) return forward.index_kind;
  return forward.adaptive ? PoolIndices::flat : PoolIndices::window;
}

/// How many different indices there can be.
i64 code_count(const PoolProblem& problem, PoolIndices kind) {
  i64 count = 1;
  for (const WindowAxis& a : problem.axes) count *= kind == PoolIndices::flat ? a.input : a.window;
  return count;
}

std::string obstacle_to_codes(const PoolProblem& problem, PoolIndices kind) {
  return code_count(problem, kind) > std::numeric_limits<i32>::max() ? "indices pass 2^31" : "";
}

/// Turns a gradient from x into one from indices, which are as narrow as can be.
Slot find_winners(PoolProblem& forward, Recipe& recipe) {
  forward.index_kind = routing_codes(forward);
  const i64 count = code_count(forward, forward.index_kind);
  const DType wide = count <= 1 << 15 ? DType::int16 : DType::int32;
  forward.indices = forward.x.dense_like(count <= 1 << 8 ? DType::uint8 : wide, forward.y.shape);
  const Slot winners = recipe.reserve(forward.indices.bytes().size());

  PoolProblem search = forward;
  search.y = {};
  forward.x = {};
  Proposal best = cpu_gather(search, {});
  if (!best.objection.empty()) best = cpu_separable(search, {});
  recipe.append(best.recipes.front(), {Slot::input(1)}, {Slot{}, winners});
  return winners;
}

}  // namespace

std::string Pooling::obstacle(const PoolProblem& problem) {
  if (problem.x.dtype == DType::int64) return "its lanes have 32 bits, and x is int64";
  return obstacle_to_codes(problem, problem.index_kind);
}

std::string Pooling::obstacle(const PoolBackwardProblem& problem) {
  return obstacle_to_codes(problem.forward, routing_codes(problem.forward));
}

Pooling Pooling::of(const PoolProblem& problem, Recipe& /*recipe*/) {
  const PoolProblem merged = with_merged_axes(problem);
  const DType dtype = problem.x.dtype;
  const bool integer = dtype == DType::int8 || dtype == DType::uint8 || dtype == DType::int32;
  const FoldRule max_rule = integer ? FoldRule::integer_max : FoldRule::float_max;
  const AllWindows windows = windows_of(merged, merged.index_kind);
  return {.rule = problem.mode == PoolMode::max ? max_rule : FoldRule::sum,
          .backward = false,
          .forward_windows = windows,
          .windows = windows,
          .source = merged.x,
          .results = merged.y,
          .result_codes = merged.indices,
          .slots = {Slot::input(0), Slot{}, Slot::output(0), Slot::output(1)}};
}

Pooling Pooling::of(const PoolBackwardProblem& problem, Recipe& recipe) {
  PoolProblem forward = problem.forward;
  const Slot indices = forward.x.present() ? find_winners(forward, recipe) : Slot::input(2);
  Layout dx = problem.dx;
  forward = with_merged_axes(forward, &dx);
  const AllWindows windows = windows_of(forward, forward.index_kind);
  return {.rule = forward.mode == PoolMode::max ? FoldRule::routed_sum : FoldRule::sum,
          .backward = true,
          .forward_windows = windows,
          .windows = {windows[0].transposed(), windows[1].transposed(), windows[2].transposed()},
          .source = forward.y,
          .source_codes = forward.indices,
          .results = dx,
          .slots = {Slot::input(0), indices, Slot::output(0), Slot{}}};
}

Extents Pooling::span(Extents tile) const {
  for (int axis = 0; axis < 3; ++axis) tile[2 + axis] = windows[axis].span(tile[2 + axis]);
  return tile;
}

Tiling Pooling::tiling(const std::function<bool(const Extents&)>& fits, bool whole_pixels) const {
  Extents tile = extents_of(shape());
  tile[0] = 1;
  if (!whole_pixels) tile[1] = channels_to_stream(backward ? results : source, tile[1]);
  return {shape(), shrink_tile(tile, max_lanes, fits, [&](const Extents& t) { return cost(t); }),
          channels_last()};
}

double Pooling::cost(const Extents& tile) const {
  return streaming_cost(span(tile)) + streaming_cost(tile);
}

Tile PoolStaging::read_source(const Box& box, float* spare, bool takes_16_bits) {
  const int bytes = element_bytes(pooling_.source.dtype);
  if (!pooling_.backward && has_whole_vectors(pooling_.source, box[1]) &&
      (bytes == 4 || (bytes == 2 && takes_16_bits))) {
    return tile_in_place(pooling_.source, at_.source, box);
  }
  const Tile tile = Tile::by_pixel(spare, extents_of(box));
  stage(pooling_.source, at_.source, box, tile);
  if (pooling_.backward && pooling_.rule == FoldRule::sum) {
    for (i64 d = 0; d < box[2].count; ++d) {
      for (i64 h = 0; h < box[3].count; ++h) divide_row(tile, box, d, h);
    }
  }
  return tile;
}

void PoolStaging::read_source_codes(const Box& box, u32* codes) const {
  stage(pooling_.source_codes, at_.source_codes, box, Tile::by_pixel(codes, extents_of(box)));
}

Tile PoolStaging::tile_for_results(const Box& box, float* spare) const {
  return tiles::tile_for_results(pooling_.results, at_.results, box, spare);
}

void PoolStaging::finish_row(const Tile& results, const Box& box, i64 d, i64 h) {
  if (!pooling_.backward && pooling_.rule == FoldRule::sum) divide_row(results, box, d, h);
}

void PoolStaging::write_results(const Tile& results, u32* codes, const Box& box) const {
  if (pooling_.results.present()) {
    store_results(results, pooling_.results, at_.results, box);
  }
  if (pooling_.result_codes.present()) {
    unstage(Tile::by_pixel(codes, extents_of(box)), pooling_.result_codes, at_.result_codes, box);
  }
}

void PoolStaging::divide_row(const Tile& tile, const Box& box, i64 d, i64 h) {
  const auto& [depth, height, width] = pooling_.forward_windows;
  if (box[4] != divided_columns_) {
    divided_columns_ = box[4];
    divisors_.resize(box[4].count);
    for (i64 i = 0; i < box[4].count; ++i) {
      divisors_[i] = static_cast<float>(width.divisor(box[4].first + i));
    }
  }
  divide(tile.row(d, h), box[1].count, tile.pitches[4], divisors_,
         static_cast<float>(depth.divisor(box[2].first + d) * height.divisor(box[3].first + h)));
}

}  // namespace stridon::tiles
