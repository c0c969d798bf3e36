#pragma once

#include "ops/operator.h"
#include "ops/spatial.h"
#include "stridon/pool.h"

namespace stridon {

/// Layouts are (N, C, D, H, W). Slots: input 0 is x; outputs 0 and 1 are y and the indices.
struct PoolProblem {
  PoolMode mode = PoolMode::max;
  /// If so, output o covers [floor(o * input / output), ceil((o + 1) * input / output)), and the
  /// axes' other fields mean nothing.
  bool adaptive = false;
  bool count_padding = true;
  PoolIndices index_kind = PoolIndices::none;
  WindowAxes axes{};
  Layout x{};
  Layout y{};
  Layout indices{};

  bool empty() const { return y.elements() == 0; }
};

/// Slots: inputs 0 to 2 are grad, x and the indices; output 0 is dx.
struct PoolBackwardProblem {
  /// Its y is the gradient. Its x is absent unless a max must find its indices again.
  PoolProblem forward;
  Layout dx;

  bool empty() const { return dx.elements() == 0; }
};

/// The dtype of PoolIndices::window for these windows.
DType window_index_dtype(const WindowAxes& axes);

template <>
inline const Names enum_names<PoolMode>{"max", "average"};
template <>
inline const Names enum_names<PoolIndices>{"none", "flat", "window"};

template <>
struct Operator<Pool> {
  static constexpr std::string_view name = "pool";
  static constexpr std::string_view inputs[] = {"x"};
  static constexpr std::string_view outputs[] = {"y", "where"};

  static void fields(auto& op, auto&& visit) {
    visit("mode", op.mode);
    visit("window", op.window);
    visit("stride", op.stride);
    visit("padding", op.padding);
    visit("padding_after", op.padding_after);
    visit("dilation", op.dilation);
    visit("adaptive", op.adaptive);
    visit("ceil_mode", op.ceil_mode);
    visit("count_padding", op.count_padding);
    visit("indices", op.indices);
  }
  static void check(Pool& op, std::span<const Layout> in, std::span<Layout> out);
  static PoolProblem lower(const Pool& op, std::span<const Layout> in, std::span<const Layout> out);
};

template <>
struct Operator<PoolBackward> {
  static constexpr std::string_view name = "pool_backward";
  static constexpr std::string_view inputs[] = {"grad", "x", "where"};
  static constexpr std::string_view outputs[] = {"dx"};

  static void fields(auto& op, auto&& visit) { Operator<Pool>::fields(op.forward, visit); }
  static void check(PoolBackward& op, std::span<const Layout> in, std::span<Layout> out);
  static PoolBackwardProblem lower(const PoolBackward& op, std::span<const Layout> in,
                                   std::span<const Layout> out);
};

std::vector<Offer> offers(const PoolProblem& problem, const DeviceInfo& device);
std::vector<Offer> offers(const PoolBackwardProblem& problem, const DeviceInfo& device);

}  // namespace stridon
