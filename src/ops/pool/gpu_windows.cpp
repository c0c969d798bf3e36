#include "ops/pool/gpu_windows.h"

#include "core/layouts.h"
#include "plan/choice.h"

namespace stridon {

kernel::PoolKind kind_of(const PoolProblem& problem) {
  using kernel::Counted;
  using kernel::Reduction;
  const Reduction max = problem.indices.present() ? Reduction::argmax : Reduction::max;
  const bool averages = problem.mode == PoolMode::average;
  bool padded = false;
  bool overhangs = false;
  bool dilated = false;
  for (const WindowAxis& a : problem.axes) {
    padded = padded || a.before + a.after > 0;
    overhangs = overhangs || (a.output - 1) * a.stride + (a.window - 1) * a.dilation >=
                                 a.before + a.input + a.after;
    dilated = dilated || a.dilation > 1;
  }
  Counted counted = averages && overhangs ? Counted::in_padded_input : Counted::all;
  if (padded && !problem.count_padding) counted = Counted::in_input;
  return {averages ? Reduction::sum : max,
          counted,
          element_bytes(problem.indices.dtype),
          problem.index_kind == PoolIndices::flat,
          problem.adaptive,
          dilated};
}

kernel::PoolArgs pool_args(const PoolProblem& problem, const Layout& x,
                           const kernel::VolumeOrder& order) {
  kernel::PoolArgs args{};
  args.x = volume_of(x);
  args.y = volume_of(problem.y);
  args.indices = volume_of(problem.indices);
  args.order = order;
  const bool flat = problem.index_kind == PoolIndices::flat;
  std::int64_t step = 1;
  for (int axis = 2; axis >= 0; --axis) {
    const WindowAxis& a = args.axes[axis] = problem.axes[axis];
    args.strides[axis] = kernel::Divisor::of(a.stride);
    args.tap_steps[axis] = flat ? step * a.dilation : step;
    step *= flat ? a.input : a.window;
  }
  return args;
}

DType pool_index_type(const PoolProblem& problem, const Layout& x) {
  double padded_plane = 1;
  bool products_fit = true;
  for (const WindowAxis& a : problem.axes) {
    padded_plane *= static_cast<double>(a.before + a.input + a.after + a.stride + a.dilation - 2);
    products_fit = products_fit && (!problem.adaptive || (a.input + 1) * (a.output + 1) < 1 << 30);
  }
  return index_type(products_fit && padded_plane < 0x1p30 &&
                    tiles_fit_32_bits({&x, &problem.y, &problem.indices}, problem.axes));
}

int pooled_bytes(kernel::PoolKind kind, DType dtype, int channels, DType index) {
  if (kind.reduction == kernel::Reduction::sum) return 4 * channels;
  if (kind.reduction == kernel::Reduction::max) return element_bytes(dtype) * channels;
  return 2 * std::max(element_bytes(dtype), element_bytes(index)) * channels;
}

int channels_per_thread(const PoolProblem& problem, const Layout& x) {
  return std::min(shared_vector_width({&x, &problem.y, &problem.indices}, 1), 8);
}

Recipe backward_recipe(
    const PoolBackwardProblem& problem, const DeviceInfo& device,
    const std::function<void(Recipe&, const PoolProblem&, std::vector<Slot>)>& gather) {
  Recipe recipe;
  PoolProblem forward = problem.forward;
  Slot indices = Slot::input(2);
  if (forward.x.present()) {
    forward.index_kind = forward.adaptive ? PoolIndices::flat : PoolIndices::window;
    const auto extent = forward.adaptive ? &WindowAxis::input : &WindowAxis::window;
    const std::int64_t places =
        forward.axes[0].*extent * forward.axes[1].*extent * forward.axes[2].*extent;
    DType dtype = places <= std::int64_t{1} << 31 ? DType::int32 : DType::int64;
    if (places <= 1 << 16) dtype = places <= 1 << 8 ? DType::uint8 : DType::uint16;
    forward.indices = problem.dx.dense_like(dtype, forward.y.shape);
    indices = recipe.reserve(forward.indices.bytes().size());
    PoolProblem search = forward;
    search.y = forward.x.dense_like(forward.x.dtype, forward.y.shape);
    recipe.append(choose(offers(search, device), device).recipe, {Slot::input(1)}, {{}, indices});
  }
  gather(recipe, forward, {Slot::input(0), indices, Slot::output(0)});
  return recipe;
}

}  // namespace stridon
