#include <cmath>
#include <utility>

#include "ops/topk/gpu_steps.h"
#include "ops/topk/sample_sort_kernel.h"

namespace stridon {
namespace {

/// The block, with about `items` entries a thread, that sorts `count` entries or as many as it can.
kernel::SortShape sort_shape(const GpuRows& rows, std::int64_t count, int items,
                             const DeviceInfo& device) {
  const int most_items = 128 / rows.format.entry_bytes;
  for (int capacity = std::min(power_of_two(count), 16384);; capacity /= 2) {
    const int threads =
        std::clamp(capacity / std::min(items, most_items), device.wave_size, device.max_threads);
    const kernel::SortShape shape{threads, std::max(capacity / threads, 1)};
    if (shape.shared_bytes(rows.format.entry_bytes) <= device.max_shared_bytes &&
        shape.items <= most_items)
      return shape;
  }
}

class SampleSorter {
 public:
  SampleSorter(Recipe& recipe, const GpuRows& rows, const Store& source, std::int64_t count,
               const DeviceInfo& device)
      : recipe_(recipe),
        rows_(rows),
        device_(device),
        source_(source),
        args_{rows.args, count, kernel::Divisor::of(1), kernel::Divisor::of(1), {}, 0} {}

  /// Splits each row into at least `wanted` segments.
  void split(double wanted) {
    const int most_samples = sort_shape(rows_, 8192, 8, device_).capacity();
    const double most_ways = most_samples / 64.0;
    constexpr double rounding = 1e-9;
    const auto levels =
        static_cast<int>(std::ceil(std::log(wanted) / std::log(most_ways) - rounding));
    notes_ =
        recipe_.reserve(rows_.args.count * (args_.count + static_cast<std::int64_t>(wanted + 1) *
                                                              kernel::sector_bytes));
    for (int left = levels; left > 0; --left) {
      const double ways = std::pow(wanted / static_cast<double>(args_.segments.value), 1.0 / left);
      args_.ways = std::max(static_cast<int>(std::ceil(ways - rounding)), 2);
      // With these, about one segment in a million comes out at twice the mean size.
      const int samples = left > 1 ? 128 : (levels > 1 ? 64 : 48);
      args_.samples_per_way = kernel::Divisor::of(std::min(samples, most_samples / args_.ways));
      add_level();
    }
  }

  void finish(kernel::SortShape block) {
    launch("sort_finish", {rows_.format, block, 0, 0},
           {1, block.shared_bytes(rows_.format.entry_bytes)}, {});
    recipe_.summary +=
        formatted("sorts {} segment{} a row, by {} threads of {}", args_.segments.value,
                  args_.segments.value == 1 ? "" : "s", block.threads, block.items);
  }

 private:
  /// `grid` is for each segment.
  void launch(const char* function, kernel::SegmentShape shape, Grid grid,
              std::initializer_list<Slot> others) {
    std::vector<Slot> slots = rows_.slots({source_.values, source_.positions, bounds_});
    slots.insert(slots.end(), others);
    shape.from_x = source_.is_x();
    grid.blocks *= rows_.args.count * args_.segments.value;
    recipe_.launch({"ops/topk/sample_sort_kernel.h", function,
                    template_arguments(rows_.problem.dtype(), shape), shape.block.threads,
                    std::min(1024 / shape.block.threads, 16)},
                   grid, args_, std::move(slots));
  }

  /// Shares each segment among blocks. One that finds no tile costs less than one that takes two.
  std::int64_t slice(const kernel::SegmentShape& shape) {
    const std::int64_t longest =
        args_.segments.value == 1 ? args_.count : args_.count / args_.segments.value * 5 / 4;
    args_.slices = kernel::Divisor::of(divide_up<std::int64_t>(longest, shape.block.capacity()));
    return args_.slices.value;
  }

  void add_level() {
    const int depth = kernel::bit_width(args_.ways - 1);
    const int items = rows_.format.entry_bytes == 16 ? 4 : 8;
    const kernel::SegmentShape sampling{
        rows_.format, sort_shape(rows_, args_.ways * args_.samples_per_way.value, 4, device_),
        depth, 0};
    const kernel::SegmentShape counting{rows_.format, {256, 2 * items}, depth, 0};
    const kernel::SegmentShape moving{rows_.format, {512, items}, depth, 0};
    const std::int64_t parents = rows_.args.count * args_.segments.value;
    const Slot trees = recipe_.reserve(parents * moving.tree_size() * rows_.format.entry_bytes);
    const Slot tallies = recipe_.reserve(parents * moving.tree_size() * 16);
    const Slot bounds = recipe_.reserve(parents * args_.ways * 16);
    const Store target = spare_.is_x() ? Store::reserve(recipe_, rows_, args_.count) : spare_;

    launch("sort_sample", sampling, {1, sampling.block.shared_bytes(rows_.format.entry_bytes)},
           {trees, tallies});
    launch("sort_count", counting, {slice(counting), counting.counting_bytes()},
           {trees, tallies, notes_});
    launch("sort_move", moving, {slice(moving), moving.moving_bytes(rows_.element_bytes)},
           {notes_, tallies, target.values, target.positions, bounds});
    spare_ = std::exchange(source_, target);
    bounds_ = bounds;
    args_.segments = kernel::Divisor::of(args_.segments.value * args_.ways);
  }

  Recipe& recipe_;
  const GpuRows& rows_;
  const DeviceInfo& device_;
  Store source_;
  Store spare_;
  Slot bounds_;
  Slot notes_;
  kernel::Segments args_;
};

}  // namespace

int on_chip_capacity(const GpuRows& rows, const DeviceInfo& device) {
  // Few rows finish sooner when they are split over more blocks.
  return sort_shape(rows, rows.args.count >= device.processors / 4 ? 16384 : 8192, 8, device)
      .capacity();
}

void add_sample_sort(Recipe& recipe, const GpuRows& rows, Store source, std::int64_t count,
                     const DeviceInfo& device) {
  SampleSorter sorter(recipe, rows, source, count, device);
  if (count <= on_chip_capacity(rows, device)) {
    sorter.finish(sort_shape(rows, count, 8, device));
    return;
  }
  // Segments fill half a block on average, and two blocks share a processor.
  const kernel::SortShape block =
      sort_shape(rows, rows.format.entry_bytes == 16 ? 4096 : 8192, 16, device);
  sorter.split(std::ceil(2.0 * static_cast<double>(count) / block.capacity()));
  sorter.finish(block);
}

}  // namespace stridon
