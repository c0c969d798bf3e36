#include "ops/conv/gpu_operands.h"

#include <ranges>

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

std::string objection_to_tiles(const ConvProblem& problem) {
  const std::int64_t pairs = problem.group_inputs() * problem.group_outputs();
  const bool little = pairs <= (problem.taps() == 1 ? 16 : 4) && problem.taps() <= 27;
  return little ? "its tiles would be nearly empty" : "";
}

void put_outputs_innermost(Recipe& recipe, ConvProblem& problem, const DeviceInfo& device) {
  const Layout packed = dense_layout(problem.w.dtype, problem.w.shape, {1, 2, 3, 4, 0});
  const Slot slot = recipe.reserve_for_filter(packed.bytes().size(), problem.constant_filter);
  recipe.append(relayout_recipe(problem.w, packed, device), {problem.slots[1]}, {slot});
  problem.w = packed;
  problem.slots[1] = slot;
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

void CopiedOperands::gather_phases(const DeviceInfo& device) {
  const Layout y = problem.y;
  if (problem.axes[2].spread == 1 || is_channels_last(y) || y.shape[1] == 1) return;
  problem.y = Layout::channels_last(y.dtype, y.shape);
  canonicalize(problem.y);
  problem.slots[4] = before.reserve(problem.y.bytes().size());
  after = relayout_recipe(problem.y, y, device);
}

int input_width(const ConvProblem& problem) {
  const int bytes = element_bytes(problem.x.dtype);
  return bytes == 2 && problem.group_inputs() <= 4 ? 4 : 16 / bytes;
}

Vectors map_vectors(const Layout& map, std::int64_t groups, bool by_windows) {
  if (is_channels_last(map)) {
    return {true, lowest_bit(vector_width(map, 1) | map.shape[1] / groups)};
  }
  return {false, by_windows ? 1 : vector_width(map, 4)};
}

Vectors input_vectors(const ConvProblem& problem) {
  const WindowAxis& a = problem.axes[2];
  const bool same_rows =
      a.window == 1 && a.stride == 1 && a.spread == 1 && a.before == 0 && a.input == a.output;
  return map_vectors(problem.x, problem.groups, !same_rows);
}

void GemmOperands::add_recipes(
    Proposal& proposal, const std::vector<ProductTiles>& tiles,
    const std::function<void(Recipe&, const ProductTiles&)>& add_product) const {
  const std::int64_t wanted = proposal.recipes.empty() ? std::ssize(tiles) : 1;
  for (const ProductTiles& each : tiles | std::views::take(wanted)) {
    Recipe& recipe = proposal.recipes.emplace_back(copies);
    recipe.summary = formatted("{}; {}", each.text(), copies.summary);
    add_product(recipe, each);
  }
}

kernel::GemmShape gemm_shape(const ConvProblem& problem, const kernel::ProductShape& product,
                             int other_width, GemmForm form) {
  const auto spread = [&](int axis) { return static_cast<int>(problem.axes[axis].spread); };
  return {.product = product,
          .x_width = input_vectors(problem).width,
          .other_width = other_width,
          .deep = problem.deep(),
          .spread = {spread(0), spread(1), spread(2)},
          .pointwise = form != GemmForm::windows,
          .by_rows = form == GemmForm::rows,
          .by_taps = 0};
}

kernel::GemmArgs gemm_args(const ConvProblem& problem, int channels, int row_multiple) {
  Dims taps = problem.w.shape;
  taps[0] = 1;
  kernel::GemmArgs args{
      position_args(problem), order_of(taps),
      kernel::Divisor::of(divide_up<std::int64_t>(problem.group_outputs(), channels)),
      kernel::Divisor::of(problem.groups)};
  const Dims& y = problem.y.shape;
  args.conv.order = order_of({y[0], 1, y[2], y[3], round_up<std::int64_t>(y[4], row_multiple)});
  return args;
}

DType gemm_index_type(const ConvProblem& problem, const kernel::GemmArgs& args) {
  // Filling each row out to whole tiles may make many more positions than there are.
  return args.conv.order.count < 0x7fff0000 ? conv_index_type(problem) : DType::int64;
}

}  // namespace stridon
