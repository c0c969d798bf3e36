#include "ops/pool/cpu_windows.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace stridon::tiles {
namespace {

/// How many of first, first + step, ... lie below `limit`.
i64 steps_below(i64 limit, i64 first, i64 step) {
  if (limit <= first) return 0;
  return step == 1 ? limit - first : divide_up(limit - first, step);
}

/// Moves all of axis `outer` into axis `inner`, if it can in every layout.
bool merge(const std::vector<Layout*>& layouts, int outer, int inner) {
  const auto can_merge = [&](const Layout* layout) {
    return layout->shape[outer] == 1 || layout->shape[inner] == 1 ||
           layout->strides[outer] == layout->shape[inner] * layout->strides[inner];
  };
  if (!std::ranges::all_of(layouts, can_merge)) return false;
  for (Layout* layout : layouts) {
    if (layout->shape[inner] == 1) layout->strides[inner] = layout->strides[outer];
    layout->shape[inner] *= std::exchange(layout->shape[outer], 1);
  }
  return true;
}

}  // namespace

Windows::Windows(const PoolProblem& problem, int axis, PoolIndices codes)
    : axis_(problem.axes[axis]),
      adaptive_(problem.adaptive),
      count_padding_(problem.count_padding),
      flat_codes_(codes == PoolIndices::flat),
      plain_(!adaptive_ && axis_.dilation == 1),
      step_(axis_.dilation) {
  for (int inner = axis + 1; inner < 3; ++inner) {
    const WindowAxis& a = problem.axes[inner];
    code_pitch_ *= static_cast<u32>(flat_codes_ ? a.input : a.window);
  }
  code_step_ = code_of(step_, 1);
}

Windows Windows::transposed() const {
  Windows result = *this;
  result.transposed_ = true;
  result.plain_ = false;
  const i64 common = std::gcd(axis_.stride, axis_.dilation);
  result.step_ = axis_.dilation / common;
  result.code_step_ = code_of(0, -axis_.stride / common);
  return result;
}

Taps Windows::general_taps(i64 output) const {
  if (transposed_) return outputs_holding(output);
  const WindowAxis& a = axis_;
  if (adaptive_) {
    const i64 first = output * a.input / a.output;
    return {first, divide_up((output + 1) * a.input, a.output) - first, code_of(first, 0)};
  }
  const i64 start = output * a.stride - a.before;
  const Taps inside = clip({start, a.window, code_of(start, 0)}, {0, a.input});
  return {inside.first, inside.count, inside.code};
}

Taps Windows::outputs_holding(i64 input) const {
  const Range over = outputs_over({input, 1});
  // Those with a tap on the input are a step apart, so the first is within one step.
  for (i64 output = over.first; output < std::min(over.end(), over.first + step_); ++output) {
    const i64 distance = input + axis_.before - output * axis_.stride;
    if (axis_.dilation == 1) return {output, over.count, code_of(input, distance)};
    if (distance % axis_.dilation == 0) {
      return {output, steps_below(over.end(), output, step_),
              code_of(input, distance / axis_.dilation)};
    }
  }
  return {};
}

Taps Windows::clip(const Taps& taps, Range inputs) const {
  const i64 skipped = std::min(taps.count, steps_below(inputs.first, taps.first, step_));
  const i64 end = std::min(taps.count, steps_below(inputs.end(), taps.first, step_));
  const i64 first = skipped < end ? taps.first + skipped * step_ - inputs.first : 0;
  return {first, end - skipped, taps.code + static_cast<u32>(skipped) * code_step(), skipped > 0,
          taps.place};
}

i64 Windows::length() const {
  if (adaptive_) return divide_up(inputs(), transposed_ ? axis_.input : axis_.output) + 1;
  const i64 taps_apart = transposed_ ? axis_.stride / (axis_.dilation / step_) : 1;
  return std::min(inputs(), divide_up(axis_.window, taps_apart));
}

double Windows::spacing() const {
  const double forward = adaptive_
                             ? static_cast<double>(axis_.input) / static_cast<double>(axis_.output)
                             : static_cast<double>(axis_.stride);
  return transposed_ ? 1 / forward : forward;
}

i64 Windows::span(i64 outputs) const {
  const auto gaps = static_cast<double>(outputs - 1);
  const auto last_tap = static_cast<double>((axis_.window - 1) * axis_.dilation);
  double extent =
      (transposed_ ? gaps + last_tap : gaps) * spacing() + (transposed_ ? 2 : last_tap + 1);
  if (adaptive_) extent = (gaps + 1) * spacing() + 3;
  return static_cast<i64>(std::min(extent, static_cast<double>(inputs())));
}

bool Windows::is_identity() const {
  // A flat index must still gain this axis's position.
  if (flat_codes_ && axis_.input > 1) return false;
  return axis_.input == axis_.output &&
         (adaptive_ || (axis_.window == 1 && axis_.stride == 1 && axis_.before == 0));
}

i64 Windows::divisor(i64 output) const {
  if (adaptive_ || !count_padding_) return (*this)[output].count;
  const i64 start = output * axis_.stride - axis_.before;
  return std::min(axis_.window, steps_below(axis_.input + axis_.after, start, axis_.dilation));
}

Range Windows::outputs_over(Range inputs) const {
  const WindowAxis& a = axis_;
  if (adaptive_) {
    const i64 first = inputs.first * a.output / a.input;
    return {first, divide_up(inputs.end() * a.output, a.input) - first};
  }
  const i64 last_tap = (a.window - 1) * a.dilation - a.before;
  const i64 end = std::min(a.output, steps_below(inputs.end(), -a.before, a.stride));
  const i64 first = std::min(end, steps_below(inputs.first, last_tap, a.stride));
  return {first, end - first};
}

bool WindowList::assign(const Windows& windows, Range new_outputs) {
  if (outputs == new_outputs) return false;
  outputs = new_outputs;
  taps.resize(outputs.count);
  i64 first = windows.inputs();
  i64 end = 0;
  for (i64 i = 0; i < outputs.count; ++i) {
    const Taps t = taps[i] = windows[outputs.first + i];
    if (t.count == 0) continue;
    first = std::min(first, t.first);
    end = std::max(end, t.first + (t.count - 1) * windows.step() + 1);
  }
  inputs = end == 0 ? Range{} : Range{first, end - first};
  for (i64 place = 0; Taps& t : taps) {
    t.first -= inputs.first;
    t.place = place++;
  }
  return true;
}

AllWindows windows_of(const PoolProblem& problem, PoolIndices codes) {
  return {Windows(problem, 0, codes), Windows(problem, 1, codes), Windows(problem, 2, codes)};
}

bool is_pooled_whole(const PoolProblem& problem, int axis) {
  const WindowAxis& a = problem.axes[axis];
  return a.output == 1 &&
         (problem.adaptive || (a.window == a.input && a.before == 0 && a.dilation == 1));
}

PoolProblem with_merged_axes(PoolProblem problem, Layout* dx) {
  std::vector<Layout*> layouts;
  for (Layout* layout : {&problem.x, &problem.y, &problem.indices, dx}) {
    if (layout != nullptr && layout->present()) layouts.push_back(layout);
  }
  merge(layouts, 0, 1);
  WindowAxis& width = problem.axes[2];
  for (int axis = 1; axis >= 0; --axis) {
    if (!is_pooled_whole(problem, 2) || !is_pooled_whole(problem, axis) ||
        !merge(layouts, 2 + axis, 4)) {
      break;
    }
    const i64 length = width.input * std::exchange(problem.axes[axis], {}).input;
    width = {.input = length, .window = length, .stride = length};
  }
  return problem;
}

}  // namespace stridon::tiles
