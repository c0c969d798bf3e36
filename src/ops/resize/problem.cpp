#include "ops/resize/problem.h"

#include <cmath>

#include "ops/joint_walk.h"
#include "ops/resize/lowered.h"

namespace stridon {
namespace {

// Float64 would do for ties in all but the longest axes.
using Real = long double;  // NOLINT(google-runtime-float)

kernel::FixedPoint to_fixed_point(Real value) {
  const Real whole = std::floor(value);
  const Real fraction = std::min(std::ldexp(value - whole, 64), Real{0x1p64} - Real{0x1p11});
  return {static_cast<std::int64_t>(whole), static_cast<std::uint64_t>(fraction)};
}

/// Output i lies at start + i * step.
struct Line {
  Real start;
  Real step;
};

/// `length` is the scale times the input's extent, and may have a fraction.
Line line_of(ResizeCoordinates coordinates, Real input, Real output, Real length) {
  const Real step = input / length;
  const Real half_pixel = (step - 1) / 2;
  switch (coordinates) {
    case ResizeCoordinates::half_pixel: return {half_pixel, step};
    case ResizeCoordinates::half_pixel_symmetric:
      return {half_pixel + input / 2 * (1 - output / length), step};
    case ResizeCoordinates::pytorch_half_pixel: return {output > 1 ? half_pixel : 0, step};
    case ResizeCoordinates::align_corners: return {0, length > 1 ? (input - 1) / (length - 1) : 0};
    case ResizeCoordinates::tf_half_pixel_for_nn: return {step / 2, step};
    default: return {0, step};
  }
}

/// What to add before rounding down. `nudge` settles ties.
Real rounding_offset(const ResizeProblem& problem, Real nudge) {
  if (problem.interpolation == Interpolation::linear) return nudge;
  switch (problem.rounding) {
    case ResizeRounding::round_prefer_floor: return 0.5 - nudge;
    case ResizeRounding::round_prefer_ceil: return 0.5 + nudge;
    case ResizeRounding::ceil: return 1 - nudge;
    default: return nudge;
  }
}

kernel::SampledAxis sample_axis(const ResizeProblem& problem, const Layout& x, int axis) {
  const auto input = static_cast<Real>(x.shape[axis]);
  const auto output = static_cast<Real>(problem.y.shape[axis]);
  const Real length = problem.scales.empty() ? output : problem.scales[axis] * input;
  require(std::abs(length - output) <= 1 + output / 1024 && length >= 0.25,
          "a scale of {} does not take {} elements to {}", static_cast<double>(length / input),
          x.shape[axis], problem.y.shape[axis]);
  const Line line = line_of(problem.coordinates, input, output, length);
  // More than a scale's rounding to float64 can move a coordinate.
  const Real nudge = std::ldexp(std::max(input, output), -50);
  return {to_fixed_point(line.start + rounding_offset(problem, nudge)),
          to_fixed_point(output > 1 ? std::min(line.step, input) : 0), x.shape[axis],
          x.strides[axis]};
}

/// y's memory order, but with axes of one element outermost, since they drop out of the walk.
Dims single_axes_first(const Layout& y) {
  const Dims order = memory_order(y);
  std::vector<int> axes(order.begin(), order.end());
  std::ranges::stable_partition(axes, [&](int axis) { return y.shape[axis] == 1; });
  return {axes.begin(), axes.end()};
}

}  // namespace

Recipe resize_recipe(const ResizeProblem& problem, const DeviceInfo& device) {
  return blame("resize", [&] {
    LoweredResize lowered{problem.interpolation == Interpolation::linear,
                          checked_operand("x", problem.x), checked_operand("y", problem.y)};
    Layout& x = lowered.x;
    const Layout& y = lowered.y;
    require_dtype("y", y.dtype, {x.dtype});
    if (lowered.linear) {
      require_dtype("x", x.dtype, {DType::float16, DType::bfloat16, DType::float32});
    } else {
      x.dtype = dtype_of_bits("x", x.dtype);
    }
    require(y.rank() == x.rank(), "y has {} axes, but x has {}", y.rank(), x.rank());
    require(problem.scales.empty() || std::ssize(problem.scales) == x.rank(),
            "there are {} scales for {} axes", problem.scales.size(), x.rank());
    if (y.elements() == 0) return Recipe{"nothing to write"};
    require(x.elements() != 0, "x is empty, but y has the shape {}", y.shape);

    std::array<Dims, LoweredResize::operand_count> strides;
    strides.fill(broadcast_strides("", {}, y.shape));
    strides[1] = y.strides;
    const Dims order = single_axes_first(y);
    for (const std::int64_t entry : order) {
      const int axis = static_cast<int>(entry);
      if (x.shape[axis] == y.shape[axis] && (problem.scales.empty() || problem.scales[axis] == 1)) {
        strides[0][axis] = x.strides[axis];
        continue;
      }
      require(lowered.sampled.size() < kernel::resized_axes,
              "going from {} to {} resizes more than 3 axes", x.shape, y.shape);
      strides[LoweredResize::first_counter + lowered.sampled.size()][axis] = 1;
      lowered.sampled.push_back(sample_axis(problem, x, axis));
    }
    lowered.axes = joint_axes(y.shape, order, strides);
    return device.target == Target::cpu ? resize_on_cpu(lowered) : resize_on_gpu(lowered);
  });
}

}  // namespace stridon
