#include "ops/conv_filter/gpu_partials.h"

#include "ops/conv/gpu_depthwise_forms.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/relayout/zero_fill.h"

namespace stridon {

kernel::FilterArgs filter_args(const ConvProblem& forward) {
  kernel::FilterArgs args{conv_args(forward, {}), order_of(forward.w.shape), 0, 0};
  Dims positions = forward.y.shape;
  positions[1] = 1;
  args.conv.order = order_of(positions);
  return args;
}

TrimmedFilter::TrimmedFilter(const FilterProblem& whole, const DeviceInfo& device)
    : forward(batch_as_rows(whole.forward)) {
  if (forward.trim_filter())
    clearing.append(zero_fill_recipe(whole.forward.w, device), {}, {whole.forward.slots[1]});
}

std::int64_t TrimmedFilter::most_parts() const {
  constexpr std::int64_t workspace = 16'000'000;
  return std::max<std::int64_t>(workspace / (4 * forward.w.elements()), 1);
}

void TrimmedFilter::add_total(Recipe& recipe, Slot partials, int parts) const {
  kernel::FilterArgs args = filter_args(forward);
  args.parts = parts;
  // A thread takes up to 8 parts at once, and a block few taps, in case it must sum them again.
  const int taps = std::clamp(kernel::filter_threads / power_of_two(divide_up(parts, 8)), 8, 64);
  args.team_bits = std::countr_zero(static_cast<unsigned>(taps));
  const Kernel kernel{"ops/conv_filter/gpu_general_kernel.h", "conv_filter_total",
                      template_arguments(forward.x.dtype, conv_index_type(forward)),
                      kernel::filter_threads};
  recipe.launch(kernel,
                {divide_up<std::int64_t>(args.taps.count, taps), sizeof(kernel::TotalScratch)},
                args, {forward.slots[0], forward.slots[4], forward.slots[1], partials});
}

}  // namespace stridon
