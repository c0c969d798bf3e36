#include "ops/relayout/zero_fill.h"

#include <cstring>
#include <optional>

#include "core/layouts.h"
#include "device/cpu/threads.h"
#include "ops/launch.h"
#include "ops/relayout/cpu_walk.h"
#include "ops/relayout/problem.h"
#include "ops/relayout/zero_fill_kernel.h"

namespace stridon {
namespace {

/// Runs of neighbouring bytes, from a tensor's lowest address.
struct Runs {
  JointAxes<1> starts;
  std::int64_t bytes = 0;
};

/// None if the tensor has only half of some byte.
std::optional<Runs> runs_of(const Layout& layout) {
  const RelayoutProblem walk = Operator<Relayout>::lower({}, {&layout, 1}, {&layout, 1});
  const int width = bits(layout.dtype);
  Runs runs;
  std::int64_t run_bits = width;
  std::int64_t multiples = (walk.origin[1] + layout.first_nibble) * width;
  for (const JointAxis<2>& axis : walk.axes) {
    if (axis.strides[1] == 1) {
      run_bits *= axis.extent;
    } else {
      runs.starts.push_back({axis.extent, {axis.strides[1] * width / 8}});
      multiples |= axis.strides[1] * width;
    }
  }
  if ((multiples | run_bits) % 8 != 0) return std::nullopt;
  runs.starts = merge_axes(runs.starts);
  runs.bytes = run_bits / 8;
  return runs;
}

void clear_on_cpu(Recipe& recipe, const Runs& runs, Slot lowest) {
  JointAxes<1> bytes = runs.starts;
  bytes.push_back({runs.bytes, {1}});
  const double byte_cost = 0.05 + 3 / static_cast<double>(runs.bytes);
  recipe.run_on_host({lowest}, [bytes, byte_cost](Addresses at) {
    parallel_for(count_positions(bytes), byte_cost, [&](std::int64_t first, std::int64_t last) {
      for_each_stretch(bytes, first, last, [&](const auto& offsets, std::int64_t count) {
        std::memset(static_cast<std::byte*>(at[0]) + offsets[0], 0, count);
      });
    });
  });
}

void clear_on_gpu(Recipe& recipe, Runs runs, Slot lowest, const Layout& layout) {
  std::int64_t multiples = layout.alignment;
  for (const JointAxis<1>& axis : runs.starts) multiples |= axis.strides[0];
  const int run_alignment = lowest_bit(multiples);
  const int unit = lowest_bit(multiples | runs.bytes);
  const auto pieces = divide_up<std::int64_t>(runs.bytes + kernel::cleared_bytes - run_alignment,
                                              kernel::cleared_bytes);
  for (JointAxis<1>& axis : runs.starts) axis.strides[0] /= unit;
  const kernel::RunsToClear args{walk_of(runs.starts), kernel::Divisor::of(pieces),
                                 runs.bytes / unit, count_positions(runs.starts) * pieces};
  // A unit may be half an element, and there may be more pieces than elements.
  const bool narrow = std::max(layout.bytes().size() / unit, args.count) <= INT32_MAX;
  const Kernel kernel{"ops/relayout/zero_fill_kernel.h", "clear_runs",
                      template_arguments(unit, index_type(narrow))};
  constexpr int pieces_a_thread = 2;
  recipe.launch(kernel, {blocks_for(args.count, kernel.threads * pieces_a_thread)}, args, {lowest});
}

}  // namespace

Recipe zero_fill_recipe(const Layout& layout, const DeviceInfo& device) {
  Recipe recipe{"a zero fill"};
  const std::optional<Runs> runs = runs_of(layout);
  const Slot lowest = Slot::output(0) + layout.bytes().begin;
  if (!runs) {
    // Relayout knows how to write half a byte, so it broadcasts a zero.
    const Slot zero = recipe.reserve(1);
    Layout zeros = Layout::contiguous(layout.dtype, layout.shape);
    for (int axis = 0; axis < zeros.rank(); ++axis) zeros.strides[axis] = 0;
    recipe.append(zero_fill_recipe(Layout::contiguous(DType::uint8, {1}), device), {}, {zero});
    recipe.append(relayout_recipe(zeros, layout, device), {zero}, {Slot::output(0)});
  } else if (device.target == Target::cpu) {
    clear_on_cpu(recipe, *runs, lowest);
  } else {
    clear_on_gpu(recipe, *runs, lowest, layout);
  }
  return recipe;
}

}  // namespace stridon
