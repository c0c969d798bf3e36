#include "conformance/driver.h"

#include <gtest/gtest.h>

#include "api/planning.h"
#include "conformance/activity.h"
#include "conformance/settings.h"

namespace stridon::test {
namespace {

void for_each_trial(const Problem& problem, const std::vector<DataKind>& kinds,
                    const std::function<void(const Trial&, const std::string& data)>& check) {
  const std::uint64_t seed = settings().seed;
  for (const DataKind kind : settings().data.empty() ? kinds : settings().data) {
    check(Trial(problem, make_inputs(problem, kind, seed)),
          formatted("STRIDON_TEST_DATA={} STRIDON_TEST_SEED={}", name(kind), seed));
    if (testing::Test::HasFailure()) break;  // The other kinds would most likely say the same.
  }
}

}  // namespace

void expect_no_fault(const Problem& problem, const TestDevice& device, const std::string& candidate,
                     const std::string& data, const FaultFinder& find_fault) {
  const Choice choice =
      choose(problem, device.backend->info(), {.algorithm = candidate, .reproducible = false});
  const std::string description = formatted(
      "  {} on {}: {}\n"
      "  STRIDON_TEST_PROBLEM='{}' {} STRIDON_TEST_DEVICES={} STRIDON_TEST_ALGORITHM='{}'",
      candidate, device.name, choice.explanation.choice.summary, problem.text(), data, device.name,
      candidate);
  const Activity activity(description);
  std::optional<std::string> fault;
  try {
    fault = find_fault(device, plan(*device.backend, problem, choice));
  } catch (const Error& error) {
    fault = error.what();
  }
  if (fault) ADD_FAILURE() << *fault << '\n' << description;
}

int expect_conformance(const Trial& trial, const std::string& data, const Omission& is_omitted) {
  int tried = 0;
  for (const TestDevice& device : test_devices()) {
    const TargetScope scope(device);
    for (const std::string& candidate : device.candidates(trial.problem())) {
      if (is_omitted && is_omitted(device, candidate)) continue;
      expect_no_fault(trial.problem(), device, candidate, data,
                      std::bind_front(&Trial::find_fault, &trial));
      ++tried;
    }
  }
  return tried;
}

int expect_conformance(const Problem& problem, const std::vector<DataKind>& kinds,
                       const Omission& is_omitted) {
  int tried = 0;
  for_each_trial(problem, kinds, [&](const Trial& trial, const std::string& data) {
    tried += expect_conformance(trial, data, is_omitted);
  });
  return tried;
}

void expect_conformance(const Problem& problem, const std::vector<DataKind>& kinds,
                        const TestDevice& device, const std::string& candidate) {
  for_each_trial(problem, kinds, [&](const Trial& trial, const std::string& data) {
    expect_no_fault(problem, device, candidate, data, std::bind_front(&Trial::find_fault, &trial));
  });
}

}  // namespace stridon::test
