#include "ops/conv_filter/gpu_partials.h"

#include "core/layouts.h"
#include "ops/conv/gpu_depthwise_forms.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/relayout/problem.h"
#include "ops/relayout/zero_fill.h"

namespace stridon {

kernel::FilterArgs filter_args(const ConvProblem& forward) {
  return {position_args(forward), order_of(forward.w.shape), 0, 0, 0};
}

TrimmedFilter::TrimmedFilter(const FilterProblem& whole, const DeviceInfo& device)
    : forward(batch_as_rows(whole.forward)) {
  if (forward.trim_filter())
    clearing.append(zero_fill_recipe(whole.forward.w, device), {}, {whole.forward.slots[1]});
}

std::int64_t most_parts(const ConvProblem& forward) {
  constexpr std::int64_t workspace = 16'000'000;
  return std::max<std::int64_t>(workspace / (4 * forward.w.elements()), 1);
}

Partials reserve_partials(Recipe& recipe, const ConvProblem& forward, int parts,
                          bool channels_last) {
  return {recipe.reserve(4 * forward.w.elements() * parts), parts, channels_last};
}

void add_total(Recipe& recipe, const ConvProblem& forward, const Partials& partials) {
  kernel::FilterArgs args = filter_args(forward);
  args.parts = partials.parts;
  args.channels_last = partials.channels_last;
  // A thread takes up to 8 parts at once, and a block few taps, in case it must sum them again.
  const int width = args.taps.count % 4 == 0 && args.taps.count >= 1 << 15 ? 4 : 1;
  const int largest_team =
      std::clamp(power_of_two(args.taps.count / width / 2048), 64, kernel::filter_threads);
  const int team =
      std::clamp(kernel::filter_threads / power_of_two(divide_up(args.parts, 8)), 8, largest_team);
  args.team_bits = std::countr_zero(static_cast<unsigned>(team));
  const Kernel kernel{
      .file = "ops/conv_filter/gpu_general_kernel.h",
      .function = "conv_filter_total",
      .template_arguments = template_arguments(forward.x.dtype, width, conv_index_type(forward)),
      .threads = kernel::filter_threads,
      .starts_early = true};
  recipe.launch(
      kernel,
      {divide_up<std::int64_t>(args.taps.count, team * width), sizeof(kernel::TotalScratch<4>)},
      args, {forward.slots[0], forward.slots[4], forward.slots[1], partials.slot});
}

void add_repair(Recipe& recipe, const ConvProblem& forward) {
  kernel::FilterArgs args = filter_args(forward);
  args.channels_last = is_channels_last(forward.w);
  const Kernel kernel{
      .file = "ops/conv_filter/gpu_general_kernel.h",
      .function = "conv_filter_repair",
      .template_arguments = template_arguments(forward.x.dtype, conv_index_type(forward)),
      .threads = kernel::filter_threads,
      .starts_early = true};
  recipe.launch(kernel,
                {divide_up<std::int64_t>(args.taps.count, kernel::repaired_taps),
                 sizeof(kernel::TotalScratch<1>)},
                args, FilterProblem{forward}.slots());
}

void sum_in_parts(Recipe& recipe, const ConvProblem& forward, int parts, const DeviceInfo& device,
                  const std::function<void(Slot, DType)>& add_sums) {
  // Below this, scattered stores to dw cost less than a copy's launch.
  constexpr std::int64_t large = 1 << 19;
  Layout dense = Layout::channels_last(forward.w.dtype, forward.w.shape);
  canonicalize(dense);
  ConvProblem ordered = forward;
  const bool copies = forward.w != dense && forward.w.elements() >= large;
  if (copies) {
    ordered.w = dense;
    ordered.slots[1] = recipe.reserve(dense.bytes().size());
  }
  if (parts == 1 && ordered.w == dense) {
    add_sums(ordered.slots[1], dense.dtype);
    add_repair(recipe, ordered);
  } else {
    const Partials partials = reserve_partials(recipe, ordered, parts, true);
    add_sums(partials.slot, DType::float32);
    add_total(recipe, ordered, partials);
  }
  if (copies)
    recipe.append(relayout_recipe(dense, forward.w, device), {ordered.slots[1]},
                  {forward.slots[1]});
}

}  // namespace stridon
