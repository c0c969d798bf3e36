#include "ops/pool/cpu_pooler.h"

#include <algorithm>
#include <cmath>

namespace stridon::tiles {
namespace {

constexpr double max_tile_words = 64 << 10;
constexpr i64 max_tile_channels = 256;

/// About the inputs that so many windows span.
double span_of(const Windows& windows, i64 outputs) {
  const double first = static_cast<double>((windows.length() - 1) * windows.step() + 1);
  return std::min(first + std::ceil(static_cast<double>(outputs - 1) * windows.spacing()) + 1,
                  static_cast<double>(windows.inputs()));
}

/// The items in an axis's buffer: all that the tile spans, unless single windows are very long.
i64 capacity_of(const Pooling& pooling, int axis, i64 outputs) {
  const Windows& windows = pooling.windows[axis];
  const double halo = axis == 2 ? 128 : 64;
  return static_cast<i64>(
      std::min(span_of(windows, outputs),
               std::ceil(static_cast<double>(outputs - 1) * windows.spacing()) + halo));
}

i64 item_words(const Extents& tile, int axis) {
  i64 words = tile[1];
  for (int inner = axis + 1; inner < 3; ++inner) words *= tile[2 + inner];
  return words;
}

i64 buffer_words(const Pooling& pooling, const Extents& tile, int axis) {
  if (axis < 2 && pooling.windows[axis].is_identity()) return 0;
  return capacity_of(pooling, axis, tile[2 + axis]) * item_words(tile, axis);
}

Scratch buffers_for(const Pooling& pooling, const Extents& tile) {
  const i64 results = pixels_in(tile) * tile[1];
  const i64 planes = buffer_words(pooling, tile, 0);
  const i64 rows = buffer_words(pooling, tile, 1);
  const i64 coded = pooling.indexed ? 1 : 0;
  return Scratch{results,         planes,         rows,        buffer_words(pooling, tile, 2),
                 results * coded, planes * coded, rows * coded};
}

}  // namespace

Pooling Pooling::forward(const PoolProblem& problem, PoolIndices codes) {
  const DType dtype = problem.x.dtype;
  const bool integer = dtype == DType::int8 || dtype == DType::uint8 || dtype == DType::int32;
  const FoldRule max_rule = integer ? FoldRule::integer_max : FoldRule::float_max;
  const AllWindows windows = windows_of(problem, codes);
  return {.windows = windows,
          .rule = problem.mode == PoolMode::max ? max_rule : FoldRule::sum,
          .indexed = codes != PoolIndices::none,
          .source = problem.x,
          .dividing = windows};
}

Pooling Pooling::average_backward(const PoolProblem& problem) {
  const AllWindows windows = windows_of(problem, PoolIndices::none);
  return {.windows = {windows[0].transposed(), windows[1].transposed(), windows[2].transposed()},
          .rule = FoldRule::sum,
          .indexed = false,
          .source = problem.y,
          .dividing = windows,
          .backward = true};
}

Extents Pooling::choose_tile(Extents outputs) const {
  outputs[0] = 1;
  const auto fits = [&](Extents tile) {
    const auto channels = static_cast<double>(std::exchange(tile[1], 1));
    auto items = static_cast<double>(pixels_in(tile));
    for (int axis = 0; axis < 3; ++axis) {
      items += static_cast<double>(buffer_words(*this, tile, axis));
    }
    return items * channels * (indexed ? 2 : 1) <= max_tile_words;
  };
  return shrink_tile(outputs, fits, [&](const Extents& tile) { return cost(tile); });
}

double Pooling::cost(const Extents& tile) const {
  double pixels = 1;
  for (int axis = 0; axis < 3; ++axis) {
    // Starting a row costs about as much as this many pixels.
    const double start = axis == 2 ? 32 : 0;
    pixels *= start +
              std::max(span_of(windows[axis], tile[2 + axis]), static_cast<double>(tile[2 + axis]));
  }
  return 0.15 * pixels * static_cast<double>(tile[1]);
}

i64 channels_in_tile(const Layout& layout) {
  // Channels-last pixels are best read whole, and channels-first planes few at a time.
  return is_channels_last(layout) ? even_part(layout.shape[1], max_tile_channels, max_lanes)
                                  : max_lanes;
}

Pooler::Pooler(const Pooling& pooling, const void* source, const Extents& tile)
    : pooling_(pooling), source_(source), scratch_(buffers_for(pooling, tile)) {
  for (int axis = 0; axis < 3; ++axis) {
    axes_[axis].capacity = capacity_of(pooling, axis, tile[2 + axis]);
  }
}

void Pooler::pool(const Box& box) {
  Extents extents = extents_of(box);
  extents[1] = round_up<i64>(extents[1], vector_lanes());
  for (int axis = 0; axis < 3; ++axis) {
    set_outputs(axis, box[2 + axis]);
    axes_[axis].item_words = item_words(extents, axis);
  }
  row_ = box;
  pool_axis(0, values(), codes());
}

void Pooler::divide_sums(const Box& box) {
  float* row = values();
  for (i64 d = box[2].first; d < box[2].end(); ++d) {
    for (i64 h = box[3].first; h < box[3].end(); ++h, row += axes_[1].item_words) {
      divide_row(row, d, h, box[4]);
    }
  }
}

void Pooler::divide_row(float* row, i64 d, i64 h, Range columns) {
  const auto& [depth, height, width] = pooling_.dividing;
  if (columns != divided_columns_) {
    divided_columns_ = columns;
    divisors_.resize(columns.count);
    for (i64 i = 0; i < columns.count; ++i) {
      divisors_[i] = static_cast<float>(width.divisor(columns.first + i));
    }
  }
  divide(row, axes_[2].item_words, divisors_,
         static_cast<float>(depth.divisor(d) * height.divisor(h)));
}

void Pooler::set_outputs(int axis, Range outputs) {
  Axis& a = axes_[axis];
  if (a.outputs == outputs) return;
  const Windows& windows = pooling_.windows[axis];
  a.outputs = outputs;
  a.windows.resize(outputs.count);
  i64 first = windows.inputs();
  i64 end = 0;
  for (i64 i = 0; i < outputs.count; ++i) {
    const Taps taps = a.windows[i] = windows[outputs.first + i];
    if (taps.count == 0) continue;
    first = std::min(first, taps.first);
    end = std::max(end, taps.first + (taps.count - 1) * windows.step() + 1);
  }
  a.inputs = end == 0 ? Range{} : Range{first, end - first};
  for (Taps& taps : a.windows) taps = {taps.first - a.inputs.first, taps.count, taps.code};
}

/// From the first tap at or after `start` to the last that then fits in the buffer.
Range Pooler::next_part(int axis, i64 start) const {
  const Axis& a = axes_[axis];
  const Windows& windows = pooling_.windows[axis];
  i64 first = a.inputs.count;
  for (const Taps& taps : a.windows) {
    const Taps left = windows.clip(taps, {start, a.inputs.count - start});
    if (left.count > 0) first = std::min(first, start + left.first);
  }
  i64 count = 0;
  for (const Taps& taps : a.windows) {
    const Taps held = windows.clip(taps, {first, a.capacity});
    if (held.count > 0) count = std::max(count, held.first + (held.count - 1) * windows.step() + 1);
  }
  return {first, count};
}

// NOLINTBEGIN(misc-no-recursion): one level for each axis.

void Pooler::pool_axis(int axis, float* values, u32* codes) {
  Axis& a = axes_[axis];
  if (a.inputs.count <= a.capacity) return pool_part(axis, a.inputs, a.windows, values, codes);
  for (Range part = next_part(axis, 0); part.count > 0; part = next_part(axis, part.end())) {
    a.part_windows.clear();
    for (const Taps& taps : a.windows) {
      a.part_windows.push_back(pooling_.windows[axis].clip(taps, part));
    }
    pool_part(axis, {a.inputs.first + part.first, part.count}, a.part_windows, values, codes);
  }
}

void Pooler::pool_part(int axis, Range inputs, std::span<const Taps> windows, float* values,
                       u32* codes) {
  const Windows& along = pooling_.windows[axis];
  const i64 width = axes_[axis].item_words;
  Fold job{pooling_.rule, windows, along.step(), along.code_step(), width, nullptr, nullptr,
           width,         values,  codes};
  if (axis == 2) {
    const Tile row = stage_row(inputs);
    job.items = row.data;
    job.item_pitch = row.pitches[4];
    return fold(job);
  }
  const bool identity = along.is_identity();
  float* const items = identity ? values : scratch_.buffer(1 + axis);
  u32* const item_codes = identity ? codes : scratch_.buffer<u32>(5 + axis);
  for (i64 i = 0; i < inputs.count; ++i) {
    row_[2 + axis] = {inputs.first + i, 1};
    pool_axis(axis + 1, items + i * width, codes == nullptr ? nullptr : item_codes + i * width);
  }
  job.items = items;
  job.item_codes = item_codes;
  if (!identity) fold(job);
}

// NOLINTEND(misc-no-recursion)

Tile Pooler::stage_row(Range inputs) {
  row_[4] = inputs;
  if (!pooling_.backward && is_tile_already(pooling_.source, row_[1])) {
    return tile_in_place(pooling_.source, source_, row_);
  }
  const Tile row = Tile::by_pixel(scratch_.buffer(3), extents_of(row_));
  stage(pooling_.source, source_, row_, row);
  if (pooling_.backward) divide_row(row.floats(), row_[2].first, row_[3].first, inputs);
  return row;
}

}  // namespace stridon::tiles
