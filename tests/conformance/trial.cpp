#include "conformance/trial.h"

#include "api/planning.h"
#include "core/errors.h"

namespace stridon::test {

Trial::Trial(const Problem& problem, const std::vector<Values>& inputs)
    : problem_(problem), expectation_(problem, inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    operands_.add_input(problem.input_names()[i], problem.inputs()[i], inputs[i]);
  }
  for (std::size_t i = 0; i < problem.outputs().size(); ++i) {
    operands_.add_output(problem.output_names()[i], problem.outputs()[i]);
  }
}

void Trial::set_answer(int output, const std::vector<double>& numbers) {
  Values& answer = expectation_.answers[output];
  answer = Values(answer.dtype(), answer.shape(), numbers);
}

std::vector<Values> Trial::run(const TestDevice& device, const Plan& plan, int round) const {
  const std::size_t scratch_bytes = plan.workspace_bytes();
  return operands_.run(device, round, scratch_bytes, [&](auto inputs, auto outputs, void* scratch) {
    const Plan ready = has_constant_filter(problem_) ? plan.pack({}, inputs[1]) : plan;
    ready.run({}, inputs, outputs, {scratch, scratch_bytes});
  });
}

std::optional<std::string> Trial::find_fault(const TestDevice& device, const Plan& plan) const {
  try {
    const std::vector<Values> first = run(device, plan, 0);
    if (auto mistake = expectation_.find_mistake(problem_, first)) return mistake;
    const std::vector<Values> second = run(device, plan, 1);
    if (!plan.explain().choice.reproducible) return expectation_.find_mistake(problem_, second);
    return operands_.find_difference(first, second);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace stridon::test
