#include "ops/conv/reference.h"

namespace stridon {
namespace {

template <class T>
void convolve(const ConvProblem& problem, Addresses at) {
  Dims filter = problem.w.shape;
  filter[0] = 1;
  for_each_result(problem.y.shape, filter, [&](const Point& output) {
    const std::int64_t first_channel = output[1] / problem.group_outputs() * problem.group_inputs();
    double sum = 0;
    for_each_point(filter, [&](Point tap) {
      Point input{output[0], first_channel + tap[1]};
      if (!reach_input(problem.axes, output, tap, input)) return;
      tap[0] = output[1];
      sum += value_at<T>(at[0], problem.x, input) * value_at<T>(at[1], problem.w, tap);
    });
    finish_output<T>(problem, at, output, sum);
  });
}

}  // namespace

Proposal reference(const ConvProblem& problem, const DeviceInfo& /*device*/) {
  if (!problem.plain()) return refuse("a transposed convolution has its own reference");
  Recipe recipe{"one output at a time, summed in float64"};
  recipe.run_on_host(problem.slots, [problem](Addresses at) {
    with_float_type(problem.x.dtype, [&]<class T>(T) { convolve<T>(problem, at); });
  });
  return {{recipe}};
}

}  // namespace stridon
