// What the references of convolution and of its gradients share.

#pragma once

#include "device/cpu/threads.h"
#include "kernel/activation.h"
#include "ops/conv/problem.h"
#include "ops/elements.h"
#include "ops/points.h"

namespace stridon {

template <class T>
double value_at(const void* data, const Layout& lifted, const Point& point) {
  return kernel::widen(static_cast<const T*>(data)[offset_of(lifted, point)]);
}

/// for_each_point() on the pool's threads, for results that are each a sum over `terms`.
template <class Body>
void for_each_result(const Dims& shape, const Dims& terms, const Body& body) {
  double cost = 3;
  for (const std::int64_t extent : terms) cost *= static_cast<double>(extent);
  const Dims plane{1, 1, shape[2], shape[3], shape[4]};
  cost *= static_cast<double>(shape[2] * shape[3] * shape[4]);
  parallel_for(shape[0] * shape[1], cost, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t number = first; number < last; ++number) {
      for_each_point(plane, [&](const Point& p) {
        body(Point{number / shape[1], number % shape[1], p[2], p[3], p[4]});
      });
    }
  });
}

/// Moves `input` to the place that `tap` of `output` reads. Returns false if that is padding.
inline bool reach_input(const WindowAxes& axes, const Point& output, const Point& tap,
                        Point& input) {
  for (int axis = 2; axis < 5; ++axis) {
    const WindowAxis& a = axes[axis - 2];
    input[axis] = output[axis] * a.stride - a.before + tap[axis] * a.dilation;
    if (input[axis] < 0 || input[axis] >= a.input) return false;
  }
  return true;
}

/// Applies the epilogue to one output's sum, and stores it.
template <class T>
void finish_output(const ConvProblem& problem, Addresses at, const Point& output, double sum) {
  if (problem.bias.present())
    sum += kernel::widen(static_cast<const T*>(at[2])[output[1] * problem.bias.strides[0]]);
  if (problem.residual.present()) sum += value_at<T>(at[3], problem.residual, output);
  static_cast<T*>(at[4])[offset_of(problem.y, output)] =
      kernel::narrow<T>(kernel::activate(static_cast<kernel::Activation>(problem.activation),
                                         static_cast<float>(sum), problem.negative_slope));
}

}  // namespace stridon
