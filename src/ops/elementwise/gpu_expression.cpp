#include "ops/elementwise/gpu_expression_kernel.h"
#include "ops/elementwise/lowered.h"
#include "ops/joint_walk.h"
#include "ops/launch.h"

namespace stridon {
namespace {

static_assert(max_expression_terms <= kernel::expression_constants);

/// Enough elements for 16 bytes of the narrowest operand that is streamed, if y takes them.
int choose_width(const LoweredExpression& lowered) {
  const Layout& y = lowered.operands.back();
  const int y_bytes = element_bytes(y.dtype);
  const int aligned = vector_width(lowered.axes, LoweredExpression::output, y);
  if (aligned * y_bytes < max_alignment) return aligned;
  int narrowest = y_bytes;
  int widest = y_bytes;
  for (const Layout& operand : lowered.operands) {
    if (!operand.present() || operand.elements() < y.elements()) continue;
    narrowest = std::min(narrowest, element_bytes(operand.dtype));
    widest = std::max(widest, element_bytes(operand.dtype));
  }
  return lowest_bit(lowered.axes.back().extent | max_alignment / narrowest |
                    2 * max_alignment / widest);
}

}  // namespace

Recipe elementwise_on_gpu(const LoweredExpression& lowered, const DeviceInfo& device) {
  const int width = choose_width(lowered);
  const auto axes = by_vectors(lowered.axes, width);
  kernel::ExpressionArgs args{walk_of(axes), count_positions(axes), {}, {}};
  std::ranges::copy(lowered.constants, args.constants);
  // A small problem ends soonest when it is spread thinly.
  const bool small = args.count <= std::int64_t{1024} * device.processors;
  kernel::ExpressionShape shape{element_of(lowered.operands.back().dtype),
                                width,
                                small ? 1 : std::clamp(8 / width, 2, 4),
                                unrolled_rank(args.walk),
                                {}};
  for (int i = 0; i < max_expression_inputs; ++i) {
    shape.spacings[i] = spacing_of(lowered.axes, i, lowered.operands[i], width);
    args.spacings[i] = lowered.axes.back().strides[i];
  }
  Kernel kernel{.file = "ops/elementwise/gpu_expression_kernel.h",
                .function = "evaluate_expression",
                .template_arguments = template_arguments(
                    shape, index_type(std::ranges::all_of(lowered.operands, fits_32_bits))),
                .starts_early = true};
  for (const kernel::Instruction& step : lowered.code) {
    kernel.template_arguments += ", " + template_argument(step);
  }
  Recipe recipe{formatted("{} x {} elements a thread", shape.vectors, width)};
  recipe.launch(kernel, {divide_up<std::int64_t>(args.count, kernel.threads * shape.vectors)}, args,
                lowered.slots);
  return recipe;
}

}  // namespace stridon
