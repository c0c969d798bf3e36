#include "ops/conv/problem.h"

#include <algorithm>
#include <cmath>

#include "core/layouts.h"

namespace stridon {
namespace {

/// Checks x and w against each other, and returns y's shape.
Dims check_conv(Conv& op, const Layout& x, const Layout& w,
                const std::array<std::string_view, 2>& names) {
  const auto [x_name, w_name] = names;
  check_conv_arguments(op, x_name, x, w_name, w);
  require(x.shape[1] % op.groups == 0 && w.shape[0] % op.groups == 0,
          "groups is {}, but must divide the {} input channels and the {} output channels",
          op.groups, x.shape[1], w.shape[0]);
  require(w.shape[1] == x.shape[1] / op.groups,
          "{} has the shape {}, but must have {} input channels: {} has {}, and groups is {}",
          w_name, w.shape, x.shape[1] / op.groups, x_name, x.shape[1], op.groups);
  return output_shape({x.shape[0], w.shape[0]}, window_axes(op, x, w), x.rank() - 2);
}

}  // namespace

std::int64_t ConvProblem::operand_bytes() const {
  return (x.elements() + w.elements() + y.elements()) * element_bytes(y.dtype);
}

bool ConvProblem::plain() const {
  return std::ranges::all_of(
      axes, [](const WindowAxis& a) { return a.spread == 1 && a.before >= 0 && a.after >= 0; });
}

void ConvProblem::flip_filter() {
  if (w.elements() == 0) return;
  for (int axis = 2; axis < 5; ++axis) {
    slots[1].offset += (w.shape[axis] - 1) * w.strides[axis] * element_bytes(w.dtype);
    w.strides[axis] = -w.strides[axis];
  }
}

bool ConvProblem::trim_filter() {
  const std::int64_t all = taps();
  for (int axis = 2; axis < 5; ++axis) {
    WindowAxis& a = axes[axis - 2];
    const std::int64_t unreached = std::max<std::int64_t>(a.before - (a.output - 1) * a.stride, 0);
    const std::int64_t first = kernel::divide_up(unreached, a.dilation);
    const std::int64_t last =
        std::min((a.before + (a.input - 1) * a.spread) / a.dilation, a.window - 1);
    if (first > last || last - first + 1 == a.window) continue;
    slots[1].offset += first * w.strides[axis] * element_bytes(w.dtype);
    w.alignment = element_bytes(w.dtype);
    a.before -= first * a.dilation;
    a.after -= (a.window - 1 - last) * a.dilation;
    a.window = w.shape[axis] = last - first + 1;
    if (a.window == 1) a.dilation = 1;
  }
  canonicalize(w);
  return taps() != all;
}

std::vector<Offer> within_budget(std::vector<Offer> offers, const ConvProblem& problem) {
  const auto fits = [&](const Recipe& recipe) {
    return recipe.workspace_bytes <= problem.workspace_budget();
  };
  for (auto& [algorithm, proposal] : offers) {
    if (target_of(algorithm) != Target::gpu || proposal.recipes.empty()) continue;
    std::ranges::stable_partition(proposal.recipes, fits);
    if (proposal.objection.empty() && !fits(proposal.recipes.front())) {
      proposal.objection = "it needs more workspace than the operands and 32 MB";
    }
  }
  return offers;
}

WindowAxes window_axes(const Conv& op, const Layout& x, const Layout& w) {
  const Dims window(w.shape.begin() + 2, w.shape.end());
  return slide_window(x, {window, op.stride, op.padding, op.padding_after, op.dilation});
}

void check_conv_arguments(Conv& op, std::string_view x_name, const Layout& x,
                          std::string_view w_name, const Layout& w) {
  require_dtype(x_name, x.dtype, {DType::float16, DType::bfloat16, DType::float32});
  require_dtype(w_name, w.dtype, {x.dtype});
  const int rank = spatial_rank(x_name, x);
  require(w.rank() == x.rank(), "{} has the shape {}, but must have as many axes as {}, {}", w_name,
          w.shape, x_name, x.shape);
  require(op.groups >= 1, "groups is {}, but must be at least 1", op.groups);
  for (int axis = 2; axis < w.rank(); ++axis) {
    require(w.shape[axis] > 0, "{} has the shape {}, with no taps on axis {}", w_name, w.shape,
            axis);
  }
  check_spatial("stride", op.stride, rank, 1, {1});
  check_spatial("padding", op.padding, rank, 0, {0});
  check_spatial("padding", op.padding_after, rank, 0, op.padding.empty() ? Dims{0} : op.padding);
  check_spatial("dilation", op.dilation, rank, 1, {1});
  if (op.activation != Activation::leaky_relu) op.negative_slope = Conv{}.negative_slope;
  require(std::isfinite(op.negative_slope), "negative_slope is {}", op.negative_slope);
}

void check_epilogue(const Layout& bias, const Layout& residual, const Layout& y) {
  if (bias.present()) require_like("bias", bias, {.dtype = y.dtype, .shape = {y.shape[1]}});
  if (residual.present()) require_like("residual", residual, y);
}

void check_conv_gradient(Conv& forward, const Layout& grad, const Layout& x, const Layout& w,
                         const std::array<std::string_view, 2>& names) {
  require(forward.activation == Activation::none,
          "activation is {}, but the gradient is of the convolution alone",
          enum_names<Activation>[std::to_underlying(forward.activation)]);
  require(!forward.constant_filter, "constant_filter is set, but is not for gradients");
  const Dims shape = check_conv(forward, x, w, names);
  require_like("grad", grad, {.dtype = x.dtype, .shape = shape});
}

ConvProblem lower_conv(const Conv& op, const WindowAxes& axes, std::span<const Layout> in,
                       const Layout& y, std::vector<Slot> slots) {
  ConvProblem problem{.axes = axes,
                      .groups = op.groups,
                      .activation = op.activation,
                      .negative_slope = op.negative_slope,
                      .constant_filter = op.constant_filter,
                      .tf32 = op.tf32,
                      .x = lift_to_3d(in[0]),
                      .w = lift_to_3d(in[1]),
                      .bias = in[2],
                      .residual = lift_to_3d(in[3]),
                      .y = lift_to_3d(y),
                      .slots = std::move(slots)};
  if (op.flip) problem.flip_filter();
  return problem;
}

void Operator<Conv>::check(Conv& op, std::span<const Layout> in, std::span<Layout> out) {
  const Layout& x = in[0];
  complete_output("y", out[0], x.dense_like(x.dtype, check_conv(op, x, in[1], {"x", "w"})));
  check_epilogue(in[2], in[3], out[0]);
}

ConvProblem Operator<Conv>::lower(const Conv& op, std::span<const Layout> in,
                                  std::span<const Layout> out) {
  return lower_conv(op, window_axes(op, in[0], in[1]), in, out[0], conv_slots());
}

}  // namespace stridon
