#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conformance/expectation.h"
#include "conformance/guarded_operands.h"
#include "conformance/test_devices.h"
#include "stridon/plan.h"

namespace stridon::test {

/// A problem with its data, on which any number of plans can be tried.
class Trial {
 public:
  Trial(const Problem& problem, const std::vector<Values>& inputs);

  const Problem& problem() const { return problem_; }

  /// Holds plans to this for one output, in place of what the reference gave.
  void set_answer(int output, const std::vector<double>& numbers);

  /// Runs the plan twice, and describes the first promise that it breaks. The runs differ in all
  /// that must not matter: the poison in and around operands and workspace, the order of a GPU's
  /// threads, and the number of the CPU's.
  std::optional<std::string> find_fault(const TestDevice& device, const Plan& plan) const;

 private:
  std::vector<Values> run(const TestDevice& device, const Plan& plan, int round) const;

  Problem problem_;
  Expectation expectation_;
  GuardedOperands operands_;
};

}  // namespace stridon::test
