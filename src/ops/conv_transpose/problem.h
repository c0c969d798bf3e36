#pragma once

#include "ops/conv/problem.h"

namespace stridon {

/// A transposed convolution, which is also the gradient of a convolution for its data.
struct TransposedProblem {
  /// Its operands, with w as (x's channels, y's channels / groups, D, H, W). The axes are those of
  /// the convolution that leads from y to x.
  ConvProblem scatter;

  bool empty() const { return scatter.empty(); }
};

template <>
struct Operator<ConvTranspose> {
  static constexpr std::string_view name = "conv_transpose";
  static constexpr std::string_view inputs[] = {"x", "w", "bias", "residual"};
  static constexpr std::string_view outputs[] = {"y"};

  static void fields(auto& op, auto&& visit) {
    Operator<Conv>::fields(op.conv, visit);
    visit("output_padding", op.output_padding);
  }
  static void check(ConvTranspose& op, std::span<const Layout> in, std::span<Layout> out);
  static TransposedProblem lower(const ConvTranspose& op, std::span<const Layout> in,
                                 std::span<const Layout> out);
};

template <>
struct Operator<ConvBackwardData> {
  static constexpr std::string_view name = "conv_backward_data";
  static constexpr std::string_view inputs[] = {"grad", "w"};
  static constexpr std::string_view outputs[] = {"dx"};

  static void fields(auto& op, auto&& visit) { Operator<Conv>::fields(op.forward, visit); }
  static void check(ConvBackwardData& op, std::span<const Layout> in, std::span<Layout> out);
  static TransposedProblem lower(const ConvBackwardData& op, std::span<const Layout> in,
                                 std::span<const Layout> out);
};

std::vector<Offer> offers(const TransposedProblem& problem, const DeviceInfo& device);

}  // namespace stridon
