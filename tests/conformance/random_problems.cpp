#include "conformance/random_problems.h"

#include "conformance/random_layouts.h"

namespace stridon::test {

Problem with_awkward_outputs(Random& dice, const Problem& problem) {
  std::vector<Layout> outputs = problem.outputs();
  for (Layout& output : outputs) {
    if (!output.present() || dice.one_in(3)) continue;
    output = awkward_layout(dice, Role::output, output.dtype, output.shape);
  }
  return {problem.operation(), problem.inputs(), outputs};
}

Dims spatial_argument(Random& dice, int rank, std::int64_t low, std::int64_t high) {
  Dims values;
  if (dice.one_in(3)) return values;
  for (int axis = 0; axis < rank; ++axis) values.push_back(dice.between(low, high));
  return values;
}

}  // namespace stridon::test
