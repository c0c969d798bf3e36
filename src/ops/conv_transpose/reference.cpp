#include "ops/conv/reference.h"

#include "ops/conv_transpose/problem.h"

namespace stridon {
namespace {

template <class T>
void transpose(const ConvProblem& problem, Addresses at) {
  const std::int64_t group_inputs = problem.w.shape[0] / problem.groups;
  const std::int64_t group_outputs = problem.w.shape[1];
  Dims filter = problem.w.shape;
  filter[0] = group_inputs;
  filter[1] = 1;
  for_each_result(problem.y.shape, filter, [&](const Point& output) {
    double sum = 0;
    for_each_point(filter, [&](Point tap) {
      tap[0] += output[1] / group_outputs * group_inputs;
      tap[1] = output[1] % group_outputs;
      Point input{output[0], tap[0]};
      for (int axis = 2; axis < 5; ++axis) {
        const WindowAxis& a = problem.axes[axis - 2];
        const std::int64_t start = output[axis] + a.before - tap[axis] * a.dilation;
        input[axis] = start / a.stride;
        if (start < 0 || start % a.stride != 0 || input[axis] >= a.output) return;
      }
      sum += value_at<T>(at[0], problem.x, input) * value_at<T>(at[1], problem.w, tap);
    });
    finish_output<T>(problem, at, output, sum);
  });
}

}  // namespace

Proposal reference(const TransposedProblem& problem, const DeviceInfo& /*device*/) {
  Recipe recipe{"one output at a time, summed in float64"};
  recipe.run_on_host(problem.scatter.slots, [scatter = problem.scatter](Addresses at) {
    with_float_type(scatter.x.dtype, [&]<class T>(T) { transpose<T>(scatter, at); });
  });
  return {{recipe}};
}

}  // namespace stridon
