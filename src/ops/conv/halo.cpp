#include "ops/conv/halo.h"

#include <cmath>
#include <numeric>

#include "core/layouts.h"
#include "ops/conv/hopper_costs.h"

namespace stridon {
namespace {

using kernel::Divisor;
using kernel::TensorMap;

constexpr std::int64_t largest_panel = 200 << 10;

/// One axis of the panels, in staged rows or pixels.
struct StagedAxis {
  std::int64_t source_step;
  std::int64_t output_step;
  std::int64_t tap_step;
  std::int64_t taps;

  /// Keeps only the positions that some of `taps` taps, `distance` apart, read.
  static StagedAxis of(const WindowAxis& a, std::int64_t taps, std::int64_t distance) {
    if (taps == 1) return {a.stride, 1, 0, 1};
    const std::int64_t step = std::gcd(a.stride, distance);
    return {step, a.stride / step, distance / step, taps};
  }
  std::int64_t span(std::int64_t outputs) const {
    return (outputs - 1) * output_step + (taps - 1) * tap_step + 1;
  }
};

void choose_accesses(Panels& panels, const Layout& tensor, bool boxable, int lane_step) {
  kernel::HaloShape& shape = panels.shape;
  const int pixel_bytes = 2 * shape.channels;
  const int step = panels.halo.source_step[1];
  shape.swizzle = kernel::Swizzle::of(pixel_bytes);
  if (boxable && shape.folded % 8 == 0 && step <= TensorMap::most_steps &&
      panels.halo.columns * step <= TensorMap::widest_box) {
    return;
  }
  const int apart = std::min(lowest_bit(panels.halo.output_step[1]) * lane_step, 16);
  shape.swizzle = kernel::Swizzle::of(pixel_bytes * apart);
  shape.width = shape.folded == 0 && step == 1 ? vector_width(tensor, 4) : 1;
  const int vectors = shape.channels / 8;
  shape.together = is_channels_last(tensor) ? vectors : std::clamp(shape.width / apart, 1, vectors);
  shape.in_flight = shape.width == 8 ? 2 : (shape.folded != 0 ? 4 : 3);
}

}  // namespace

kernel::Strips Tiling::strips(const Layout& y) const {
  return {Divisor::of(strip_width), Divisor::of(divide_up<std::int64_t>(y.shape[3], rows)),
          Divisor::of(y.shape[2]), Divisor::of(divide_up<std::int64_t>(y.shape[4], strip_width))};
}

std::int64_t Tiling::tiles(const Layout& y) const {
  return divide_up<std::int64_t>(y.shape[0] * y.shape[2] *
                                     divide_up<std::int64_t>(y.shape[3], rows) *
                                     round_up<std::int64_t>(y.shape[4], strip_width),
                                 positions);
}

std::vector<int> strip_widths(std::int64_t extent, int multiple, bool sectors) {
  std::vector<int> widths;
  for (int most = 256; most >= 8; most /= 2) {
    const std::int64_t even = divide_up(extent, divide_up<std::int64_t>(extent, most));
    for (const int unit : {std::max(multiple, sectors ? 16 : 8), std::max(multiple, 8), multiple}) {
      const auto width = static_cast<int>(round_up<std::int64_t>(even, unit));
      if (!std::ranges::contains(widths, width)) widths.push_back(width);
    }
  }
  return widths;
}

std::vector<int> inner_axis_counts(const WindowAxes& axes, const FilterForm& form) {
  std::vector<int> counts;
  if (axes[1].window > 1) counts.push_back(2);
  counts.push_back(1);
  if (axes[2].window > 1 && form.folded == 0) counts.push_back(0);
  return counts;
}

bool is_boxable(const Layout& tensor, std::int64_t groups, std::int64_t group_channels) {
  return vector_width(tensor, 1) == 8 && (groups == 1 || group_channels % 8 == 0) &&
         std::ranges::all_of(tensor.strides, [](std::int64_t stride) {
           return stride > 0 && stride < std::int64_t{1} << 39;
         });
}

int Panels::registers() const {
  return shape.width == 0 ? 32 : 48 + shape.in_flight * 8 * std::max(shape.width / 2, 1);
}

double Panels::instructions() const {
  if (shape.width == 0) return 310 + 15 * rows;
  return 220 + items() / 32 * (56 + 11 * shape.width);
}

double Panels::loading_cycles(int waves) const {
  if (shape.width == 0) return 390 + 28 * rows;
  return std::ceil(items() / (32 * waves * shape.in_flight)) *
         (900 + shape.in_flight * (110 + 100 * shape.width + (shape.folded != 0 ? 99 : 0)));
}

double Panels::bank_cycles() const {
  if (shape.width == 0) return moved_bytes() / 128;
  return moved_bytes() / 128 * (5.4 + 3.6 / shape.width);
}

double Panels::cache_cycles() const {
  if (shape.width == 0 || shape.together > shape.width)
    return transfer_cycles(moved_bytes(), 2 * shape.channels);
  const double row_bytes = 2.0 * halo.columns * halo.source_step[1];
  return transfer_cycles(moved_bytes() * (row_bytes + 13) / (2 * halo.columns), row_bytes);
}

std::string Panels::text() const {
  return formatted("{}strips of {} {} for {} taps", tiling.spreads_rows ? "spaced " : "",
                   tiling.strip_width, shape.width == 0 ? "copied" : "gathered", inner_taps());
}

TensorMap Panels::map(const Layout& tensor, int slot) const {
  if (shape.width != 0) return {};
  const auto axis = [&](int number, std::int64_t box = 1, int step = 1) {
    return MapAxis{tensor.shape[number], tensor.strides[number], box, step};
  };
  const int step = halo.source_step[1];
  return tensor_map({axis(1, shape.channels), axis(4, std::int64_t{halo.columns} * step, step),
                     axis(3), axis(2), axis(0)},
                    slot);
}

std::optional<Panels> stage(const Layout& tensor, const WindowAxes& axes, const FilterForm& form,
                            const Tiling& tiling, const PanelChoice& choice) {
  const auto& [depth, height, width] = axes;
  const bool folded = form.folded != 0;
  const int channels = folded ? 8 : choice.depth;
  const StagedAxis single =
      StagedAxis::of(height, choice.inner_axes == 2 ? height.window : 1, height.dilation);
  const auto rows = divide_up<std::int64_t>(height.output, tiling.rows);
  const std::int64_t row_step = single.output_step * tiling.rows;
  const auto row_span = [&](std::int64_t count) { return single.span(count * tiling.rows); };
  const StagedAxis across =
      folded ? StagedAxis::of(width, choice.depth / 8, 8 / form.folded * width.dilation)
             : StagedAxis::of(width, choice.inner_axes > 0 ? width.window : 1, width.dilation);

  const int strip = tiling.strip_width;
  const std::int64_t columns = across.span(strip);
  const std::int64_t output_rows =
      divide_up(tiling.positions + strip - std::gcd(tiling.positions, strip), strip);
  const std::int64_t seam = row_span(1) - row_step;
  const std::int64_t seams =
      rows * strip % tiling.positions == 0 ? 0 : divide_up(output_rows - 1, rows);
  if (std::max(columns, row_span(output_rows)) > largest_panel) return std::nullopt;
  auto pitch = round_up<std::int64_t>(columns * 2 * channels, 128);
  const auto breaks_banks = [&] {
    return (row_step * pitch / 2 / channels - strip * across.output_step) % 8 != 0;
  };
  if (tiling.spreads_rows) {
    if (strip % 8 == 0 || choice.lane_step > 1 || !breaks_banks()) return std::nullopt;
    for (int tries = 0; breaks_banks(); pitch += 128) {
      if (++tries == 8) return std::nullopt;
    }
  }
  const std::int64_t bytes = (row_span(output_rows) + seams * std::max(seam, 0L)) * pitch;
  // Positions and staged rows have 32-bit numbers.
  const double planes = static_cast<double>(tensor.shape[0] * depth.output + tiling.positions) *
                        static_cast<double>(divide_up<std::int64_t>(width.output, strip));
  if (bytes > largest_panel ||
      std::max(strip * width.stride, (columns + 8) * across.source_step) > 1 << 29 ||
      planes * static_cast<double>(std::max(row_span(rows), rows * strip)) > 0x1p30) {
    return std::nullopt;
  }

  const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
  const int inner_columns = folded ? 1 : narrow(across.taps);
  const int pixel_step = narrow(across.tap_step) * 2 * channels;
  const double mean_rows =
      static_cast<double>(tiling.positions + strip - std::gcd(tiling.positions, strip)) / strip;
  Panels panels{
      .tiling = tiling,
      .shape = {channels, form.folded, 0, 0, 0, 0, {}},
      .halo = {.volume = volume_of(tensor),
               .plane_rows = Divisor::of(row_span(rows)),
               .row_pieces = {},
               .columns = narrow(columns),
               .pitch = narrow(pitch),
               .output_step = {narrow(row_step), narrow(across.output_step)},
               .source_step = {narrow(single.source_step), narrow(across.source_step)},
               .reach = narrow(row_span(1)),
               .depth_stride = narrow(depth.stride),
               .strip_stride = narrow(strip * width.stride),
               .folded_dilation = narrow(width.dilation)},
      .taps = {.chunks = Divisor::of(divide_up<std::int64_t>(form.inputs, choice.depth)),
               .outer = {Divisor::of(height.window / single.taps),
                         Divisor::of(folded ? 1 : width.window / across.taps)},
               .inner = {narrow(single.taps), inner_columns},
               .inner_bytes = {narrow(single.tap_step * pitch), pixel_step},
               .vector_bytes = folded ? pixel_step : 16,
               .group_inputs = narrow(form.inputs),
               .dilation = {narrow(depth.dilation), narrow(height.dilation),
                            narrow(width.dilation)},
               .before = {narrow(depth.before), narrow(height.before), narrow(width.before)}},
      .bytes = narrow(bytes),
      .count = 0,
      .rows = mean_rows * static_cast<double>(row_step) +
              static_cast<double>(seam) *
                  (1 + (seams == 0 ? 0 : (mean_rows - 1) / static_cast<double>(rows))),
      .conflicts = 1};
  panels.count = narrow(depth.window) * panels.taps.panels_for_each_depth();
  choose_accesses(panels, tensor, is_boxable(tensor, form.groups, form.inputs), choice.lane_step);

  if (const int piece = panels.shape.width; piece != 0) {
    const bool same_lead =
        !choice.phased && strip * width.stride % piece == 0 && panels.taps.outer[1].value == 1;
    const std::int64_t lead = same_lead ? -width.before & (piece - 1) : piece - 1;
    // A wave's items may not span more rows than it has lanes.
    const int least = divide_up(panels.shape.in_flight + 1, channels / 8);
    panels.halo.row_pieces =
        Divisor::of(std::max<std::int64_t>(divide_up<std::int64_t>(lead + columns, piece), least));
    const bool whole = form.inputs % channels == 0 && form.groups * form.inputs == tensor.shape[1];
    panels.shape.present = folded ? narrow(tensor.shape[1]) : (whole ? 8 : 0);
  } else {
    panels.conflicts = std::min(lowest_bit(across.output_step) * choice.lane_step, 8);
  }
  // A block of rows that wraps to the next row of the strip meets some banks twice.
  const int block = 8 * choice.lane_step;
  if (choice.lane_step > 1 ? columns != strip : breaks_banks()) {
    panels.conflicts += std::min(static_cast<double>(block - std::gcd(block, strip)) / strip, 1.0);
  }
  return panels;
}

std::vector<Panels> stage_best(const ConvProblem& problem, const FilterForm& form,
                               std::span<const Tiling> tilings, const PanelChoice& choice) {
  const auto cost = [&](const Panels& panels) {
    const Tiling& tiling = panels.tiling;
    const double products =
        tiling.positions * tiling.rows / 64.0 * panels.inner_taps() * choice.depth / 16;
    return tiling.edge_cycles +
           static_cast<double>(tiling.tiles(problem.y)) *
               (products * (32 + 8 * panels.conflicts) + panels.cache_cycles() +
                panels.instructions() / 2 + panels.bytes / 128.0);
  };
  std::vector<Panels> best;
  for (Tiling tiling : tilings) {
    for (const bool spreads : {false, true}) {
      tiling.spreads_rows = spreads;
      const auto panels = stage(problem.x, problem.axes, form, tiling, choice);
      if (!panels) continue;
      best.insert(std::ranges::upper_bound(best, cost(*panels), {}, cost), *panels);
      if (best.size() > 2) best.pop_back();
    }
  }
  return best;
}

}  // namespace stridon
