#include "ops/normalize/gpu_registers_kernel.h"
#include "ops/normalize/lowered.h"
#include "ops/reduce/gpu_teams.h"

namespace stridon {

std::optional<Recipe> normalize_in_registers(const LoweredNormalization& lowered,
                                             const DeviceInfo& device) {
  const auto& [x, scale, bias, y] = lowered.operands;
  using Operand = LoweredNormalization::Operand;
  const auto all_axes = lowered.axes.vector_last();
  int width = vector_width(all_axes, Operand::x, x);
  if (spacing_of(all_axes, Operand::y, y, width) != kernel::Spacing::aligned) {
    width = vector_width(all_axes, Operand::y, y);
  }
  const auto axes = lowered.axes.by_vectors(width);
  // Down columns, each element of a vector has its own merges, which more vectors must repay.
  const TeamWork work{lowered.axes.along_rows(), count_positions(axes.kept),
                      count_positions(axes.reduced), width * element_bytes(x.dtype),
                      width > 2 && lowered.axes.along_rows() ? 4 : 8};
  // Vectors that gather a few bytes from each of many places are better read along the places.
  const bool scattered = work.along_rows && axes.reduced.size() > 1 &&
                         std::abs(axes.reduced.end()[-2].strides[0]) > all_axes.back().extent &&
                         all_axes.back().extent * element_bytes(x.dtype) < kernel::sector_bytes;
  const int most_held = std::min(64 / std::max(width, work.vector_bytes / 2), 24);
  const auto held_by = [&](int threads) {
    return divide_up<std::int64_t>(work.steps, choose_teams(work, threads, device).size());
  };
  const int threads = held_by(256) <= most_held ? 256 : 512;
  if (scattered || held_by(threads) > most_held) return std::nullopt;

  const kernel::Teams teams = choose_teams(work, threads, device);
  const auto blocks = divide_up<std::int64_t>(work.items, teams.count());
  const int merging_floats =
      merging_places(teams, work.along_rows, device) * (work.along_rows ? 1 : width);
  const kernel::NormalizeArgs args{.kept = walk_of(axes.kept),
                                   .reduced = walk_of(axes.reduced),
                                   .teams = teams,
                                   .items = work.items,
                                   .steps = work.steps,
                                   .scale_spacing = all_axes.back().strides[Operand::scale],
                                   .bias_spacing = all_axes.back().strides[Operand::bias],
                                   .merging_floats = merging_floats,
                                   .epsilon = lowered.epsilon,
                                   .negative_slope = lowered.negative_slope};
  const kernel::NormalizeShape shape{lowered.statistic,
                                     static_cast<kernel::Activation>(lowered.activation),
                                     work.along_rows,
                                     width,
                                     static_cast<int>(held_by(threads)),
                                     unrolled_rank(args.reduced),
                                     blocks <= device.processors && held_by(threads) <= 4,
                                     spacing_of(all_axes, Operand::scale, scale, width),
                                     spacing_of(all_axes, Operand::bias, bias, width)};
  const auto type_of = [](const Layout& operand) {
    return operand.present() ? operand.dtype : DType::float32;
  };
  const Kernel kernel{.file = "ops/normalize/gpu_registers_kernel.h",
                      .function = "normalize_held",
                      .template_arguments = template_arguments(
                          x.dtype, type_of(scale), type_of(bias), y.dtype,
                          index_type(std::ranges::all_of(lowered.operands, fits_32_bits)), shape),
                      .threads = threads,
                      .starts_early = true};
  Recipe recipe{formatted("teams of {} hold {} x {} elements", teams.size(), shape.held, width)};
  recipe.launch(kernel, {blocks, 2 * merging_floats * static_cast<int>(sizeof(float))}, args,
                lowered.slots);
  return recipe;
}

}  // namespace stridon
