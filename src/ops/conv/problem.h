#pragma once

#include "ops/operator.h"
#include "ops/spatial.h"
#include "stridon/conv.h"

namespace stridon {

/// A cross-correlation. Layouts are (N, C, D, H, W), but for the bias.
struct ConvProblem {
  WindowAxes axes{};
  std::int64_t groups = 1;
  Activation activation = Activation::none;
  float negative_slope = 0;
  bool constant_filter = false;
  bool tf32 = false;
  Layout x{};
  Layout w{};  ///< A flip has negated its spatial strides, and moved its slot to match.
  Layout bias{};
  Layout residual{};
  Layout y{};
  std::vector<Slot> slots{};  ///< x, w, bias, residual, y.

  std::int64_t group_inputs() const { return w.shape[1]; }
  std::int64_t group_outputs() const { return w.shape[0] / groups; }
  std::int64_t taps() const { return w.shape[2] * w.shape[3] * w.shape[4]; }
  /// Of one output's sum.
  std::int64_t terms() const { return taps() * group_inputs(); }
  /// Of one channel of y.
  std::int64_t positions() const { return y.shape[0] * y.shape[2] * y.shape[3] * y.shape[4]; }
  bool empty() const { return y.elements() == 0; }
  /// Whether the depth matters, as it does not in a 1-D or 2-D problem.
  bool deep() const {
    return axes[0].input != 1 || axes[0].output != 1 || axes[0].window != 1 || axes[0].before != 0;
  }
  /// Of x, w and y together.
  std::int64_t operand_bytes() const;
  /// The most workspace that the default choice may take.
  std::size_t workspace_budget() const { return operand_bytes() + 32'000'000; }
  /// Whether no axis has a spread input or negative padding.
  bool plain() const;
  /// Reverses the filter's taps, by its strides and its slot.
  void flip_filter();
  /// Drops the outer taps that meet only padding. Returns whether there were any.
  bool trim_filter();
};

/// Keeps the GPU's recipes that pass the problem's workspace_budget() from being the default.
std::vector<Offer> within_budget(std::vector<Offer> offers, const ConvProblem& problem);

/// Checks and shortens the arguments, and checks the dtypes and ranks of x and w.
void check_conv_arguments(Conv& op, std::string_view x_name, const Layout& x,
                          std::string_view w_name, const Layout& w);

/// Checks the bias and the residual of a convolution that gives y.
void check_epilogue(const Layout& bias, const Layout& residual, const Layout& y);

/// Checks the operands of a gradient. `names` are those of x and w.
void check_conv_gradient(Conv& forward, const Layout& grad, const Layout& x, const Layout& w,
                         const std::array<std::string_view, 2>& names);

/// The slots of an operator whose operands are Conv's.
inline std::vector<Slot> conv_slots() {
  return {Slot::input(0), Slot::input(1), Slot::input(2), Slot::input(3), Slot::output(0)};
}

/// For checked operands: x, w, bias and residual `in`, and y.
ConvProblem lower_conv(const Conv& op, const WindowAxes& axes, std::span<const Layout> in,
                       const Layout& y, std::vector<Slot> slots);

/// The windows of a checked convolution.
WindowAxes window_axes(const Conv& op, const Layout& x, const Layout& w);

template <>
inline const Names enum_names<Activation>{"none",    "relu", "relu6",     "leaky_relu",
                                          "sigmoid", "silu", "hardswish", "gelu"};

template <>
struct Operator<Conv> {
  static constexpr std::string_view name = "conv";
  static constexpr std::string_view inputs[] = {"x", "w", "bias", "residual"};
  static constexpr std::string_view outputs[] = {"y"};

  static void fields(auto& op, auto&& visit) {
    visit("stride", op.stride);
    visit("padding", op.padding);
    visit("padding_after", op.padding_after);
    visit("dilation", op.dilation);
    visit("groups", op.groups);
    visit("flip", op.flip);
    visit("activation", op.activation);
    visit("negative_slope", op.negative_slope);
    visit("tf32", op.tf32);
    visit("constant_filter", op.constant_filter);
  }
  static void check(Conv& op, std::span<const Layout> in, std::span<Layout> out);
  static ConvProblem lower(const Conv& op, std::span<const Layout> in, std::span<const Layout> out);
};

std::vector<Offer> offers(const ConvProblem& problem, const DeviceInfo& device);

}  // namespace stridon
