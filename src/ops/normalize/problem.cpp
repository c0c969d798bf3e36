#include "ops/normalize/problem.h"

#include "ops/elementwise/problem.h"
#include "ops/normalize/lowered.h"

namespace stridon {
namespace {

constexpr std::string_view operand_names[] = {"x", "scale", "bias", "y"};

Statistic statistic_of(Normalization normalization) {
  switch (normalization) {
    case Normalization::root_mean_square: return Statistic::mean_square;
    case Normalization::softmax: return Statistic::exponentials;
    case Normalization::log_softmax: return Statistic::log_exponentials;
    default: return Statistic::moments;
  }
}

void check(NormalizeProblem& problem) {
  const std::array operands{&problem.x, &problem.scale, &problem.bias, &problem.y};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Layout& operand = *operands[i];
    canonicalize(operand);
    if (!operand.present() && (&operand == &problem.scale || &operand == &problem.bias)) continue;
    require_dtype(operand_names[i], operand.dtype,
                  {DType::float16, DType::bfloat16, DType::float32});
  }
  const Dims& shape = problem.x.shape;
  require(problem.y.shape == shape, "y has the shape {}, but x has {}", problem.y.shape, shape);
  for (const std::int64_t axis : problem.axes) {
    require(axis >= 0 && axis < shape.size(), "x has no axis {}", axis);
  }
  require(problem.groups == 1 || (problem.groups > 1 && std::ranges::contains(problem.axes, 1) &&
                                  shape[1] % problem.groups == 0),
          "axis 1 of {} cannot be normalized in {} groups", shape, problem.groups);
}

/// `dims` with two entries in place of that of axis 1.
Dims split_channels(const Dims& dims, std::int64_t outer, std::int64_t inner) {
  Dims split{dims[0], outer, inner};
  for (int axis = 2; axis < dims.size(); ++axis) split.push_back(dims[axis]);
  return split;
}

/// The strides are those of operands of x's shape, and the first are x's own.
template <std::size_t Operands>
PartedAxes<Operands> part_axes(const NormalizeProblem& problem,
                               std::array<Dims, Operands> strides) {
  if (problem.groups == 1) return PartedAxes<Operands>::of(problem.x, problem.axes, strides);
  const std::int64_t members = problem.x.shape[1] / problem.groups;
  for (Dims& each : strides) each = split_channels(each, each[1] * members, each[1]);
  Dims axes;
  for (const std::int64_t axis : problem.axes) axes.push_back(axis == 0 ? 0 : axis + 1);
  const Layout x{problem.x.dtype, split_channels(problem.x.shape, problem.groups, members),
                 strides[0]};
  return PartedAxes<Operands>::of(x, axes, strides);
}

/// y from the inputs x, scale, bias, centre and factor.
Expression last_step(const NormalizeProblem& problem) {
  Expression e;
  auto value = e.input(0);
  const auto combine = [&](Formula formula, int input) {
    value = e.apply(formula, value, e.input(input));
  };
  if (problem.normalization != Normalization::root_mean_square) combine(Formula::subtract, 3);
  if (problem.normalization == Normalization::softmax) value = e.apply(Formula::exp, value);
  combine(
      problem.normalization == Normalization::log_softmax ? Formula::subtract : Formula::multiply,
      4);
  if (problem.scale.present()) combine(Formula::multiply, 1);
  if (problem.bias.present()) combine(Formula::add, 2);
  if (problem.activation != Activation::none) {
    e.apply(formula_of(problem.activation), value, e.real(problem.negative_slope));
  }
  return e;
}

/// A reduction leaves centres and factors for an element-wise pass. Each of a group's channels has
/// its own copy, so that this pass runs along all the channels.
Recipe normalize_in_two_reads(const NormalizeProblem& problem, const LoweredNormalization& lowered,
                              const DeviceInfo& device) {
  const Layout& x = problem.x;
  Dims shape = x.shape;
  for (const std::int64_t axis : problem.axes) {
    if (axis != 1 || problem.groups == 1) shape[static_cast<int>(axis)] = 1;
  }
  const Layout statistics = problem.groups == 1 ? x.dense_like(DType::float32, shape)
                                                : Layout::channels_last(DType::float32, shape);
  constexpr std::int64_t float_bytes = sizeof(float);
  const auto plane = kernel::round_up(statistics.elements(), max_alignment / float_bytes);
  Recipe recipe{"statistics, then an element-wise pass"};
  const Slot centres = recipe.reserve(2 * plane * float_bytes);
  PartedAxes<2> axes =
      part_axes<2>(problem, {x.strides, broadcast_strides("x", statistics, x.shape)});
  for (JointAxis<2>& axis : axes.reduced) axis.strides[1] = 0;
  axes.reduced = merge_axes(axes.reduced);
  append_reduction(
      recipe,
      {.statistic = lowered.statistic,
       .x = x,
       .axes = axes,
       .results = {count_positions(axes.reduced),
                   problem.groups == 1 ? 1 : shape[1] / problem.groups, plane, problem.epsilon},
       .narrow = fits_32_bits(x)},
      Slot::input(0), centres, device);
  const ElementwiseProblem finish{
      last_step(problem), {x, problem.scale, problem.bias, statistics, statistics}, problem.y};
  recipe.append(
      elementwise_recipe(finish, device),
      {Slot::input(0), Slot::input(1), Slot::input(2), centres, centres + plane * float_bytes},
      {Slot::output(0)});
  return recipe;
}

}  // namespace

Recipe normalize_recipe(const NormalizeProblem& problem, const DeviceInfo& device) {
  return blame("normalize", [&] {
    NormalizeProblem checked = problem;
    check(checked);
    LoweredNormalization lowered{statistic_of(problem.normalization),
                                 problem.epsilon,
                                 problem.activation,
                                 problem.negative_slope,
                                 {checked.x, checked.scale, checked.bias, checked.y}};
    std::array<Dims, LoweredNormalization::operand_count> strides;
    for (int i = 0; i < LoweredNormalization::operand_count; ++i) {
      strides[i] = broadcast_strides(operand_names[i], lowered.operands[i], checked.x.shape);
      lowered.slots.push_back(lowered.operands[i].present() ? Slot::input(i) : Slot{});
    }
    lowered.slots.back() = Slot::output(0);
    if (checked.x.elements() == 0) return Recipe{"nothing to write"};
    lowered.axes = part_axes(checked, strides);
    const std::optional<Recipe> fused = device.target == Target::cpu
                                            ? normalize_in_cache(lowered)
                                            : normalize_in_registers(lowered, device);
    return fused ? *fused : normalize_in_two_reads(checked, lowered, device);
  });
}

}  // namespace stridon
