#include "ops/conv/gpu_plane_tiles.h"

#include <algorithm>
#include <cmath>

#include "core/layouts.h"
#include "ops/conv/gpu_depthwise_forms.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_plane_shape.h"

namespace stridon {
namespace {

using kernel::patch_columns;
using kernel::PlaneShape;
using kernel::Staging;

constexpr int processor_registers = 65536;
constexpr int most_registers = 248;
/// Enough to hide each other's waits, with registers left for loads that run ahead.
constexpr int resident_threads = 512;
// Costs are in a processor's cycles, counted from the kernels' instructions and fitted to an H100.
constexpr double step_cost = 25;
constexpr double partial_sector_cost = 7;

/// A slab's bands are unrolled, and more take seconds to compile.
constexpr int most_band_blocks = 216;
constexpr std::size_t offered = 4;

class TileSearch {
 public:
  TileSearch(const ConvProblem& problem, PlanePass pass, const DeviceInfo& device)
      : problem_(problem),
        filter_(pass == PlanePass::filter),
        device_(device),
        bytes_(element_bytes(problem.x.dtype)) {}

  std::vector<PlaneTiles> run() {
    const bool last = is_channels_last(problem_.x) || is_channels_last(problem_.y);
    const int sector = kernel::sector_bytes / bytes_;
    const int most = last ? std::min(power_of_two(problem_.y.shape[1]), sector) : 1;
    for (int waves = most; waves >= 1 && (found_.empty() || waves >= 8); waves /= 2) {
      if (waves * device_.wave_size <= device_.max_threads)
        try_slabs(plane_basics(problem_, waves, device_));
    }
    std::ranges::stable_sort(found_, {}, &PlaneTiles::cost);
    std::vector<PlaneTiles> best;
    for (const PlaneTiles& tiles : found_) {
      if (best.size() == offered) break;
      PlaneTiles with_gaps = tiles;
      fit_windows(with_gaps.shape, problem_, device_.wave_size, true);
      best.push_back(occupy(with_gaps) ? with_gaps : tiles);
    }
    return best;
  }

 private:
  void try_slabs(PlaneShape shape) {
    const WindowAxis& depth = problem_.axes[0];
    if (depth.window > 1 && depth.window <= 16 &&
        std::max({depth.stride, depth.dilation, depth.spread}) == 1 &&
        shape.slabs() == depth.window &&
        shape.tap_rows * divide_up(shape.reach(), 8) <= most_band_blocks) {
      PlaneShape marching = shape;
      marching.ring = shape.tap_planes;
      try_patches(marching);
    }
    int tried_chunks = 0;
    const auto try_chunks = [&](int most_rows) {
      PlaneShape chunked = shape;
      chunked.tap_chunks = divide_up(shape.tap_rows, std::max(most_rows, 1));
      chunked.tap_rows = divide_up(shape.tap_rows, chunked.tap_chunks);
      if (std::exchange(tried_chunks, chunked.tap_chunks) != chunked.tap_chunks)
        try_patches(chunked);
    };
    if (filter_) {
      // The registers that sums may take with 8, 12 and 16 waves on a processor.
      for (const int sums : {104, 72, 48}) try_chunks(sums / row_sums(shape));
    } else {
      try_chunks(shape.matrices ? most_band_blocks / divide_up(shape.reach(), 8)
                                : most_band_blocks);
    }
  }

  /// Keeps the best arrangement of patches of each height.
  void try_patches(PlaneShape shape) {
    const Dims& y = problem_.y.shape;
    const int patches = shape.matrices ? 16 : device_.wave_size;
    const auto up_to = [](int most, std::int64_t wanted) {
      return std::min(most, power_of_two(wanted));
    };
    for (const int rows : {8, 7, 4, 2}) {
      if (!shape.matrices && rows > 4) continue;
      shape.rows = rows;
      PlaneTiles best{.cost = HUGE_VAL};
      for (const int across : {1, 2, 3, 4, 5, 7, 8, 16, 32}) {
        if (across > up_to(patches, divide_up<std::int64_t>(y[4], patch_columns))) break;
        const int bands =
            up_to(patches / across,
                  divide_up<std::int64_t>(y[3], std::int64_t{rows} * shape.output_step));
        for (int down = bands; down >= 1; down /= 2) {
          shape.patches = {up_to(patches / across / down, y[0]), down, across};
          PlaneTiles tiles{shape};
          fit_windows(tiles.shape, problem_, device_.wave_size, false);
          if (occupy(tiles) && tiles.cost < best.cost) best = tiles;
        }
      }
      if (best.threads != 0) found_.push_back(best);
    }
  }

  /// Registers for one row of a filter's gradient.
  static int row_sums(const PlaneShape& shape) {
    if (shape.cores == kernel::Cores::wmma) return 4 * divide_up(shape.reach(), 16);
    return shape.matrices ? 2 * divide_up(shape.reach(), 8) : shape.tap_columns;
  }

  /// What a thread needs apart from loads that run ahead.
  int registers(const PlaneShape& shape) const {
    constexpr int bookkeeping = 44;  // Addresses and the walk, as NVRTC allots them.
    const int inputs = std::min(shape.reach(), patch_columns * shape.tap_columns);
    const int blocks = divide_up(shape.reach(), 8);
    if (filter_ && shape.cores == kernel::Cores::wmma) {
      constexpr int operands = 72;  // Each lane gathers all 16 terms of a few.
      return bookkeeping + shape.ring * shape.tap_rows * row_sums(shape) + operands;
    }
    if (filter_) {
      return bookkeeping - 8 + shape.ring * shape.tap_rows * row_sums(shape) +
             (shape.matrices ? 2 * shape.rows + 8 : inputs + patch_columns);
    }
    if (shape.matrices)
      return bookkeeping + 4 * shape.rows + (std::min(shape.rows, shape.tap_rows) + 1) * blocks + 8;
    const int taps = shape.tap_rows * shape.tap_columns;
    return bookkeeping + patch_columns * shape.rows + inputs +
           (taps <= 25 ? taps : std::min(shape.tap_columns, 16));
  }

  /// Shares out a processor's registers and shared memory. Returns false if no block fits.
  bool occupy(PlaneTiles& tiles) const {
    PlaneShape& shape = tiles.shape;
    const int waves = shape.x.waves;
    tiles.threads = waves * device_.wave_size;
    tiles.shared_bytes = filter_
                             ? std::max(shape.windows_bytes(), 4 * waves * shape.scratch_words())
                             : shape.windows_bytes() + 4 * waves * shape.filter_words();
    const auto allowance = [&](int blocks) {
      const int threads = round_up(blocks * tiles.threads, 4 * device_.wave_size);
      return std::min(processor_registers / threads / 8 * 8, most_registers);
    };
    int& resident = tiles.resident_blocks;
    resident = std::min(blocks_in_shared_memory(tiles.shared_bytes, device_),
                        std::max(resident_threads / tiles.threads, 1));
    while (resident > 0 && allowance(resident) < registers(shape)) --resident;
    if (resident == 0) return false;
    // A processor has four schedulers, and the fullest sets the pace.
    if (waves == 1 && resident > 4) resident -= resident % 4;

    int spare = allowance(resident) - registers(shape);
    const auto run_ahead = [&](Staging& window) {
      window.ahead = std::min(window.passes(), spare / window.unit_registers(bytes_));
      spare -= window.ahead * window.unit_registers(bytes_);
    };
    run_ahead(shape.x);
    if (filter_) run_ahead(shape.y);
    tiles.cost = cost(tiles);
    return true;
  }

  /// Cycles of a processor for one channel's window.
  double move_cost(const Staging& window, bool loads) const {
    const double rows = window.moved.images * window.moved.rows;
    const double lines = window.channels_last ? rows * window.moved.columns / window.waves
                                              : rows * (1 + window.moved.columns * bytes_ / 128.0);
    const int accesses = window.unit / window.width;
    const double waits = loads && window.ahead < window.passes() ? 40 : 0;
    return window.passes() * (1.0 + accesses + window.depth) + lines + waits;
  }

  /// Cycles for the ends of a tile's rows, where they share sectors with other tiles.
  double edge_cost(const PlaneShape& shape) const {
    const Staging& y = shape.y;
    if (y.channels_last || y.moved.columns >= problem_.y.shape[4]) return 0;
    const bool aligned =
        (y.moved.columns | problem_.y.strides[3]) * bytes_ % kernel::sector_bytes == 0;
    return y.moved.images * y.moved.rows * (filter_ || aligned ? 2 : partial_sector_cost);
  }

  /// Cycles of a processor for one slab of one channel's tile.
  double product_cost(const PlaneShape& shape) const {
    const double row_pairs = shape.rows * shape.tap_rows;
    const double input_rows = shape.rows + shape.tap_rows - 1;
    if (!shape.matrices) {
      const double reads =
          filter_ ? row_pairs * shape.reach() * bytes_ / 4
                  : input_rows * shape.reach() * bytes_ / 4 + row_pairs * shape.table_words() / 2;
      return std::max(2.2 * row_pairs * shape.tap_columns, reads) + reads / 4;
    }
    const int blocks = divide_up(shape.reach(), 8);
    const double reads = filter_ ? 2 * (input_rows * round_up(blocks, 2) + shape.rows)
                                 : (2 * input_rows + shape.tap_rows) * blocks;
    return std::max(0.85 * row_pairs * blocks, reads) + reads / 4;
  }

  double cost(const PlaneTiles& tiles) const {
    const PlaneShape& shape = tiles.shape;
    const int waves = shape.x.waves;
    const double slabs =
        shape.slabs() / static_cast<double>(problem_.axes[0].spread * problem_.axes[1].spread);
    const double steps = std::max(slabs / shape.ring, 1.0);
    const double warm_up = (shape.ring - 1.0) / static_cast<double>(problem_.y.shape[2]);
    const auto counts = count_tiles(problem_, shape);
    const double work = std::ranges::fold_left(counts, 1.0, std::multiplies()) *
                        static_cast<double>(round_up<std::int64_t>(problem_.y.shape[1], waves)) /
                        device_.processors;
    const double busy =
        std::min<double>(tiles.resident_blocks * waves, std::ceil(work / waves) * waves);
    const double idling = resident_threads / (busy * device_.wave_size);
    const double moves = (steps + warm_up) * (step_cost + move_cost(shape.x, true)) +
                         (filter_ ? steps : 1) * (move_cost(shape.y, filter_) + edge_cost(shape));
    double each = slabs * product_cost(shape) * std::pow(idling, 0.25) + moves * std::sqrt(idling);
    if (!filter_ && shape.y.channels_last && waves * bytes_ < kernel::sector_bytes &&
        waves < problem_.y.shape[1]) {
      each = std::max(
          each, partial_sector_cost * shape.patch_count() * shape.rows * patch_columns / waves);
    }
    return each * std::max<double>(work, waves);
  }

  const ConvProblem& problem_;
  bool filter_;
  const DeviceInfo& device_;
  int bytes_;
  std::vector<PlaneTiles> found_;
};

}  // namespace

std::string PlaneTiles::text() const {
  return formatted(
      "{} x {} x {} patches of {} rows, {} channel{} a block, {}{}{}", shape.patches.images,
      shape.patches.rows, shape.patches.columns, shape.rows, shape.x.waves,
      shape.x.waves == 1 ? "" : "s", shape.matrices ? "on matrix tiles" : "a lane each",
      shape.ring > 1 ? ", marching in depth" : "",
      shape.tap_chunks > 1 ? formatted(", {} filter rows at a time", shape.tap_rows) : "");
}

std::string plane_refusal(const ConvProblem& problem) {
  if (std::string reason = depthwise_refusal(problem); !reason.empty()) return reason;
  constexpr std::int64_t most = std::int64_t{1} << 30;
  const Dims& y = problem.y.shape;
  if (!fits_32_bits(problem.axes) || std::max(y[1], problem.x.shape[1]) > most ||
      problem.y.elements() / y[1] > most)
    return "a channel has too many positions";
  const auto& [depth, down, across] = problem.axes;
  if (std::max({down.stride, down.spread, across.stride, across.spread}) > 8 ||
      down.dilation > 4096 || problem.terms() > 1 << 16)
    return "the filter or the stride is too large to stage";
  return {};
}

std::vector<PlaneTiles> plane_tiles(const ConvProblem& problem, PlanePass pass,
                                    const DeviceInfo& device) {
  return TileSearch(problem, pass, device).run();
}

PlaneLaunch plane_launch(const ConvProblem& problem, PlanePass pass, const PlaneTiles& tiles,
                         const DeviceInfo& device, std::int64_t most_parts) {
  const PlaneShape& shape = tiles.shape;
  const auto counts = count_tiles(problem, shape);
  const std::int64_t count = std::ranges::fold_left(counts, std::int64_t{1}, std::multiplies());
  const auto channel_groups = divide_up<std::int64_t>(problem.y.shape[1], shape.x.waves);
  const int slab_groups = pass == PlanePass::filter ? shape.slabs() / shape.ring : 1;
  const std::int64_t groups = channel_groups * slab_groups;
  // Blocks that march side by side find each other's margins in the cache.
  const std::int64_t columns = shape.ring > 1 ? count / counts[0] : 1;
  const std::int64_t parts =
      share_out({.steps = count,
                 .groups = groups,
                 .places = std::int64_t{device.processors} * tiles.resident_blocks,
                 .most_parts = most_parts,
                 .start = shape.tap_rows * shape.tap_columns > 100 && !shape.matrices
                              ? 0.25
                              : 0.75 + shape.ring / 4.0,
                 .multiple = counts[1] > 1 && !shape.x.channels_last ? columns : 1});
  kernel::PlaneArgs args{.conv = conv_args(problem, {}),
                         .tiles = {},
                         .channel_groups = kernel::Divisor::of(channel_groups),
                         .slab_groups = kernel::Divisor::of(slab_groups),
                         .share = static_cast<int>(count / parts),
                         .longer_shares = static_cast<int>(count % parts)};
  for (int axis = 0; axis < 4; ++axis) args.tiles[axis] = kernel::Divisor::of(counts[axis]);
  return {args, {groups * parts, tiles.shared_bytes}, static_cast<int>(parts)};
}

}  // namespace stridon
