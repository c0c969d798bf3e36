#include "ops/conv/gpu_operands.h"

#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/relayout/problem.h"
#include "ops/relayout/zero_fill.h"

namespace stridon {

std::string gemm_refusal(const ConvProblem& problem) {
  if (problem.x.elements() == 0) return "the input is empty";
  if (problem.group_inputs() == 1 && problem.group_outputs() < 8) return "a group is too narrow";
  return fits_32_bits(problem.axes) ? "" : "an axis has too many positions";
}

void vectorize_channels(Recipe& recipe, Layout& layout, Slot& slot, std::int64_t groups, int width,
                        const DeviceInfo& device, bool constant_filter) {
  const std::int64_t channels = layout.shape[1] / groups;
  if (channels % width == 0 && vector_width(layout, 1) >= width) return;
  const auto by_groups = [&](Layout view, std::int64_t group_step) {
    view.shape = {view.shape[0], groups, channels, view.shape[2], view.shape[3], view.shape[4]};
    view.strides = {view.strides[0], group_step * view.strides[1],
                    view.strides[1], view.strides[2],
                    view.strides[3], view.strides[4]};
    canonicalize(view);
    return view;
  };
  const auto padded = round_up<std::int64_t>(channels, width);
  Dims shape = layout.shape;
  shape[1] = groups * padded;
  Layout packed = Layout::channels_last(layout.dtype, shape);
  canonicalize(packed);
  const Slot copy = recipe.reserve_for_filter(packed.bytes().size(), constant_filter);
  if (padded != channels) recipe.append(zero_fill_recipe(packed, device), {}, {copy});
  recipe.append(relayout_recipe(by_groups(layout, channels), by_groups(packed, padded), device),
                {slot}, {copy});
  layout = packed;
  slot = copy;
}

int input_width(const ConvProblem& problem) {
  const int bytes = element_bytes(problem.x.dtype);
  return bytes == 2 && problem.group_inputs() <= 4 ? 4 : 16 / bytes;
}

kernel::GemmShape gemm_shape(const ConvProblem& problem, const kernel::ProductShape& product) {
  const auto spread = [&](int axis) { return static_cast<int>(problem.axes[axis].spread); };
  return {product, input_width(problem), problem.deep(), {spread(0), spread(1), spread(2)}};
}

kernel::GemmArgs gemm_args(const ConvProblem& problem, int channels) {
  Dims taps = problem.w.shape;
  taps[0] = 1;
  return {position_args(problem), order_of(taps),
          kernel::Divisor::of(divide_up<std::int64_t>(problem.group_outputs(), channels)),
          kernel::Divisor::of(problem.groups)};
}

}  // namespace stridon
