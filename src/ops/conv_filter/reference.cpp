#include "ops/conv/reference.h"

#include "ops/conv_filter/problem.h"

namespace stridon {
namespace {

template <class T>
void correlate(const ConvProblem& problem, Addresses at) {
  Dims places = problem.y.shape;
  places[1] = 1;
  for_each_result(problem.w.shape, places, [&](const Point& tap) {
    const std::int64_t channel = tap[0] / problem.group_outputs() * problem.group_inputs() + tap[1];
    double sum = 0;
    for_each_point(places, [&](Point output) {
      output[1] = tap[0];
      Point input{output[0], channel};
      if (!reach_input(problem.axes, output, tap, input)) return;
      sum += value_at<T>(at[0], problem.x, input) * value_at<T>(at[1], problem.y, output);
    });
    static_cast<T*>(at[2])[offset_of(problem.w, tap)] = kernel::narrow<T>(static_cast<float>(sum));
  });
}

}  // namespace

Proposal reference(const FilterProblem& problem, const DeviceInfo& /*device*/) {
  Recipe recipe{"one tap at a time, summed in float64"};
  recipe.run_on_host(problem.slots(), [forward = problem.forward](Addresses at) {
    with_float_type(forward.x.dtype, [&]<class T>(T) { correlate<T>(forward, at); });
  });
  return {{recipe}};
}

}  // namespace stridon
