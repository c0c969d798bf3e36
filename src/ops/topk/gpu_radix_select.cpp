#include "ops/relayout/zero_fill.h"
#include "ops/topk/gpu_steps.h"
#include "ops/topk/radix_select_kernel.h"

namespace stridon {

void add_radix_select(Recipe& recipe, const GpuRows& rows, const Store& kept,
                      const DeviceInfo& device) {
  // Short rows take small digits, so that their counts stay smaller than they are.
  const bool large_digits = rows.element_bytes > 1 && rows.args.n >= 32768;
  kernel::RadixShape shape{
      rows.format, large_digits ? kernel::KeyTile{256, 16, 1, 11} : kernel::KeyTile{128, 4, 1, 8}};
  if (rows.element_bytes == 1) shape.tile = {256, 16, 1, 11};
  shape.tile.width = std::min(rows.width, shape.tile.items);
  constexpr int resident_blocks = 4;
  const RowSlices slices =
      slice_rows(rows, rows.args.n, shape.tile.capacity(), resident_blocks, device);
  kernel::RadixSelect args{.rows = rows.args,
                           .slices = kernel::Divisor::of(slices.count),
                           .slice_length = slices.length,
                           .pass = 0,
                           .passes = divide_up(8 * rows.element_bytes, shape.tile.digit_bits)};
  const Grid grid{rows.args.count * args.slices.value, shape.shared_bytes(rows.element_bytes)};
  const std::int64_t count_words = rows.args.count * args.passes * shape.tile.digits();
  const Slot counts = recipe.reserve(count_words * 8);
  const Slot cuts =
      recipe.reserve(rows.args.count * (args.passes + 1) * std::int64_t{sizeof(kernel::RowCut)});
  const Slot tallies = recipe.reserve(grid.blocks * 16);

  const auto launch = [&](const char* function, std::initializer_list<Slot> slots) {
    recipe.launch(
        {"ops/topk/radix_select_kernel.h", function,
         template_arguments(rows.problem.dtype(), shape), shape.tile.threads, resident_blocks},
        grid, args, rows.slots(slots));
  };
  recipe.append(zero_fill_recipe(Layout::contiguous(DType::uint64, {count_words}), device), {},
                {counts});
  for (; args.pass < args.passes; ++args.pass) launch("topk_count_digit", {counts, cuts});
  launch("topk_tally", {counts, cuts, tallies});
  launch("topk_gather", {cuts, tallies, kept.values, kept.positions});
}

}  // namespace stridon
