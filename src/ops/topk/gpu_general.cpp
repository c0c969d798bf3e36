// Selects by radix over the whole grid, then sorts by sampling. Either step is left out when the
// problem does not need it.

#include <cmath>

#include "kernel/fill.h"
#include "ops/topk/gpu_rows.h"
#include "ops/topk/radix_select_kernel.h"
#include "ops/topk/sample_sort_kernel.h"

namespace stridon {
namespace {

/// Values and their positions in the workspace, `count` of each for a row. Null stands for x.
struct Store {
  Slot values;
  Slot positions;

  bool is_x() const { return values.kind == Slot::Kind::null; }
};

Store reserve_store(Recipe& recipe, const GpuRows& rows, std::int64_t count) {
  return {recipe.reserve(rows.args.count * count * rows.element_bytes),
          recipe.reserve(rows.args.count * count * rows.format.position_bytes)};
}

/// Writes the k best of each row to `kept` or, if that is null, to the outputs.
void add_select(Recipe& recipe, const GpuRows& rows, const Store& kept, const DeviceInfo& device) {
  // Short rows take small digits, so that their counts stay smaller than they are.
  const bool large_digits = rows.element_bytes > 1 && rows.args.n >= 32768;
  kernel::RadixShape shape{
      rows.format, large_digits ? kernel::KeyTile{256, 16, 1, 11} : kernel::KeyTile{128, 4, 1, 8}};
  if (rows.element_bytes == 1) shape.tile = {256, 16, 1, 11};
  shape.tile.width = std::min(rows.width, shape.tile.items);
  const std::int64_t tiles = divide_up<std::int64_t>(rows.args.n, shape.tile.capacity());
  const std::int64_t wanted_slices =
      std::max(std::int64_t{4} * device.processors / rows.args.count, tiles >> 18);
  const std::int64_t slice_tiles = divide_up(tiles, std::max<std::int64_t>(wanted_slices, 1));
  kernel::RadixSelect args{.rows = rows.args,
                           .slices = kernel::Divisor::of(divide_up(tiles, slice_tiles)),
                           .slice_length = slice_tiles * shape.tile.capacity(),
                           .pass = 0,
                           .passes = divide_up(8 * rows.element_bytes, shape.tile.digit_bits)};
  const Grid grid{rows.args.count * args.slices.value, shape.shared_bytes(rows.element_bytes)};
  const std::int64_t count_words = rows.args.count * args.passes * shape.tile.digits();
  const Slot counts = recipe.reserve(count_words * 8);
  const Slot cuts =
      recipe.reserve(rows.args.count * (args.passes + 1) * std::int64_t{sizeof(kernel::RowCut)});
  const Slot tallies = recipe.reserve(grid.blocks * 16);

  const auto launch = [&](const char* function, std::initializer_list<Slot> slots) {
    recipe.launch({"ops/topk/radix_select_kernel.h", function,
                   template_arguments(rows.problem.dtype(), shape), shape.tile.threads, 4},
                  grid, args, rows.slots(slots));
  };
  recipe.launch({"kernel/fill.h", "clear_words"}, {blocks_for(count_words, 256)},
                kernel::WordCount{count_words}, {counts});
  for (; args.pass < args.passes; ++args.pass) launch("topk_count_digit", {counts, cuts});
  launch("topk_tally", {counts, cuts, tallies});
  launch("topk_gather", {cuts, tallies, kept.values, kept.positions});
}

struct SortSizes {
  int segment_capacity;  ///< Segments are made about half this long.
  int finishing_items;
  int samples_per_way;
  int moving_threads;
};

/// The largest block that sorts `count` entries, or as many as it can.
kernel::SortShape sort_shape(const GpuRows& rows, std::int64_t count, int items,
                             const DeviceInfo& device) {
  int capacity = std::min(power_of_two(count), 16384);
  for (;; capacity /= 2) {
    const int threads = std::clamp(capacity / items, device.wave_size, device.max_threads);
    const kernel::SortShape shape{threads, std::max(capacity / threads, 1)};
    if (shape.shared_bytes(rows.format.entry_bytes) <= device.max_shared_bytes &&
        shape.items * rows.format.entry_bytes <= 128) {
      return shape;
    }
  }
}

/// Sorts the `count` elements of each row of `source` into the outputs.
void add_sort(Recipe& recipe, const GpuRows& rows, Store source, std::int64_t count,
              SortSizes sizes, const DeviceInfo& device) {
  kernel::SampleSort args{rows.args, count, kernel::Divisor::of(1), kernel::Divisor::of(1), {}, 0};
  Slot bounds;
  const auto launch = [&](const char* function, kernel::SampleSortShape shape, Grid grid,
                          std::initializer_list<Slot> others) {
    std::vector<Slot> slots = rows.slots({source.values, source.positions, bounds});
    slots.insert(slots.end(), others);
    shape.from_x = source.is_x();
    grid.blocks *= rows.args.count * args.segments.value;
    recipe.launch(
        {"ops/topk/sample_sort_kernel.h", function, template_arguments(rows.problem.dtype(), shape),
         shape.block.threads, std::min(1024 / shape.block.threads, 16)},
        grid, args, std::move(slots));
  };
  const auto sort_on_chip = [&](const char* function, kernel::SortShape block, int tree_depth,
                                std::initializer_list<Slot> others) {
    launch(function, {rows.format, block, tree_depth, 0},
           {1, block.shared_bytes(rows.format.entry_bytes)}, others);
  };

  // Few rows finish sooner when they are split over more blocks.
  const bool crowded = rows.args.count >= device.processors / 2;
  kernel::SortShape finishing =
      sort_shape(rows, crowded ? count : std::min<std::int64_t>(count, 8192),
                 sizes.finishing_items / 2, device);
  if (finishing.capacity() < count) {
    finishing = sort_shape(rows, sizes.segment_capacity, sizes.finishing_items, device);
    const int most_samples = sort_shape(rows, 8192, 8, device).capacity();
    const double segments = std::ceil(2.0 * static_cast<double>(count) / finishing.capacity());
    const int levels = static_cast<int>(
        std::ceil(std::log(segments) / std::log(std::min(most_samples / 64, 128)) - 1e-9));
    const Slot ways = recipe.reserve(
        rows.args.count * (count + static_cast<std::int64_t>(segments + 1) * kernel::sector_bytes));
    Store spare;
    for (int level = 0; level < levels; ++level) {
      const double left = segments / static_cast<double>(args.segments.value);
      args.ways =
          std::max(static_cast<int>(std::ceil(std::pow(left, 1.0 / (levels - level)) - 1e-9)), 2);
      const int samples_per_way =
          std::min(sizes.samples_per_way * (levels > 1 ? 2 : 1), most_samples / args.ways);
      args.samples_per_way = kernel::Divisor::of(samples_per_way);
      const int items = rows.format.entry_bytes == 16 ? 4 : 8;
      const int threads =
          std::min(sizes.moving_threads, device.max_shared_bytes >= 128 << 10 ? 1024 : 512);
      const kernel::SampleSortShape tile{
          rows.format, {threads, items}, kernel::bit_width(args.ways - 1), 0};
      const std::int64_t parents = rows.args.count * args.segments.value;
      const Slot trees = recipe.reserve(parents * tile.tree_size() * rows.format.entry_bytes);
      const Slot tallies = recipe.reserve(parents * tile.tree_size() * 16);
      const Slot next_bounds = recipe.reserve(parents * args.ways * 16);
      const Store target = spare.is_x() ? reserve_store(recipe, rows, count) : spare;
      // Segments vary in size, and a block that finds no tile costs less than one that takes two.
      const std::int64_t longest = level == 0 ? count : count / args.segments.value * 5 / 4;
      const auto launch_tiles = [&](const char* function, const kernel::SampleSortShape& shape,
                                    int shared_bytes, std::initializer_list<Slot> others) {
        args.slices = kernel::Divisor::of(divide_up<std::int64_t>(longest, shape.block.capacity()));
        launch(function, shape, {args.slices.value, shared_bytes}, others);
      };

      sort_on_chip("sort_sample",
                   sort_shape(rows, std::int64_t{args.ways} * samples_per_way, 4, device),
                   tile.tree_depth, {trees, tallies});
      launch_tiles("sort_count", {rows.format, {256, 2 * items}, tile.tree_depth, 0},
                   tile.counting_bytes(), {trees, tallies, ways});
      launch_tiles("sort_move", tile, tile.moving_bytes(rows.element_bytes),
                   {ways, tallies, target.values, target.positions, next_bounds});
      spare = std::exchange(source, target);
      bounds = next_bounds;
      args.segments = kernel::Divisor::of(args.segments.value * args.ways);
    }
  }
  sort_on_chip("sort_finish", finishing, 0, {});
  recipe.summary += fmt::format("sorts {} segments a row, by {} threads of {}", args.segments.value,
                                finishing.threads, finishing.items);
}

}  // namespace

Proposal gpu_general(const TopKProblem& problem, const DeviceInfo& device) {
  const GpuRows rows(problem);
  if (!rows.sorted) {
    Recipe recipe{"selects by radix"};
    add_select(recipe, rows, {}, device);
    return {{recipe}};
  }
  const bool fits_on_chip = problem.n <= sort_shape(rows, 8192, 8, device).capacity();
  Proposal proposal;
  for (const SortSizes sizes :
       {SortSizes{8192, 16, 24, 512}, {8192, 16, 24, 256}, {8192, 16, 24, 1024}}) {
    Recipe& recipe = proposal.recipes.emplace_back();
    if (fits_on_chip || problem.k >= problem.n - problem.n / 16) {
      add_sort(recipe, rows, {}, problem.n, sizes, device);
    } else {
      recipe.summary = "selects by radix, then ";
      const Store kept = reserve_store(recipe, rows, problem.k);
      add_select(recipe, rows, kept, device);
      add_sort(recipe, rows, kept, problem.k, sizes, device);
    }
  }
  return proposal;
}

}  // namespace stridon
