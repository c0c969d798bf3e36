#include "kernel/activation.h"
#include "ops/conv/problem.h"
#include "ops/elements.h"
#include "ops/points.h"

namespace stridon {
namespace {

template <class T>
void convolve(const ConvProblem& problem, Addresses at) {
  const auto value = [&](int operand, std::int64_t offset) -> double {
    return kernel::widen(static_cast<const T*>(at[operand])[offset]);
  };
  Dims filter = problem.w.shape;
  filter[0] = 1;
  for_each_point(problem.y.shape, [&](const Point& output) {
    const std::int64_t first_channel = output[1] / problem.group_outputs() * problem.group_inputs();
    double sum = 0;
    for_each_point(filter, [&](Point tap) {
      Point input{output[0], first_channel + tap[1]};
      for (int axis = 2; axis < 5; ++axis) {
        const WindowAxis& a = problem.axes[axis - 2];
        input[axis] = output[axis] * a.stride - a.before + tap[axis] * a.dilation;
        if (input[axis] < 0 || input[axis] >= a.input) return;
      }
      tap[0] = output[1];
      sum += value(0, offset_of(problem.x, input)) * value(1, offset_of(problem.w, tap));
    });
    if (problem.bias.present()) sum += value(2, output[1] * problem.bias.strides[0]);
    if (problem.residual.present()) sum += value(3, offset_of(problem.residual, output));
    static_cast<T*>(at[4])[offset_of(problem.y, output)] =
        kernel::narrow<T>(kernel::activate(static_cast<kernel::Activation>(problem.activation),
                                           static_cast<float>(sum), problem.negative_slope));
  });
}

}  // namespace

Proposal reference(const ConvProblem& problem, const DeviceInfo& /*device*/) {
  Recipe recipe{"one output at a time, summed in float64"};
  recipe.run_on_host(problem.slots, [problem](Addresses at) {
    with_float_type(problem.x.dtype, [&]<class T>(T) { convolve<T>(problem, at); });
  });
  return {{recipe}};
}

}  // namespace stridon
