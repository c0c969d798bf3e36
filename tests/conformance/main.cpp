// Makes a test of each case, so that GoogleTest can filter and shard them.

#include <gtest/gtest.h>

#include <cstdio>
#include <map>
#include <print>

#include "api/planning.h"
#include "api/tuning/comparison.h"
#include "conformance/activity.h"
#include "conformance/cases.h"
#include "conformance/driver.h"
#include "conformance/settings.h"

namespace stridon::test {
namespace {

void add_test(const std::string& suite, const std::string& name, const std::string& detail,
              const std::function<void()>& body) {
  class Test : public testing::Test {
   public:
    explicit Test(std::function<void()> test_body) : body_(std::move(test_body)) {}

   private:
    void TestBody() override { body_(); }

    std::function<void()> body_;
  };
  testing::RegisterTest(suite.c_str(), name.c_str(), nullptr,
                        detail.empty() ? nullptr : detail.c_str(), __FILE__, __LINE__,
                        [body]() -> testing::Test* { return new Test(body); });
}

/// To save compilations, the two emulators take turns at random cases, and at each algorithm
/// that both have for a fixed case.
bool is_left_to_other_emulator(const Case& tested, const TestDevice& device,
                               const std::string& candidate) {
  if (device.emulator == nullptr || !settings().devices.empty() || settings().all_targets)
    return false;
  const bool random = tested.name.starts_with("random");
  const auto hash = std::hash<std::string>{}(tested.problem.text() + (random ? "" : candidate));
  const TestDevice* const taker = find_emulated_device(hash % 2 == 0 ? 64 : 32);
  if (&device == taker) return false;
  return random || std::ranges::contains(taker->candidates(tested.problem), candidate);
}

void check_case(const Case& tested) {
  if (settings().algorithm.empty()) {
    for (const TestDevice& device : test_devices()) {
      EXPECT_NE(choose(tested.problem, device.backend->info()).explanation.choice.name, "")
          << "no algorithm on " << device.name << " takes " << tested.problem.text();
    }
  }
  const Omission is_omitted = std::bind_front(is_left_to_other_emulator, std::cref(tested));
  if (expect_conformance(tested.problem, tested.kinds, is_omitted) == 0)
    GTEST_SKIP() << "nothing took it";
}

/// Of the fixed cases that each algorithm takes, every few. Targets start at different ones.
void check_sample(const std::string& op, int target) {
  if (!settings().devices.empty() || settings().all_targets) {
    GTEST_SKIP() << "the selected devices take every case";
  }
  const TestDevice device = emulated_device(sampled_targets.at(target));
  std::map<std::string, std::vector<const Case*>> taken;
  const std::vector<Case> cases = fixed_cases(op);
  for (const Case& tested : cases) {
    EXPECT_NE(choose(tested.problem, device.backend->info()).explanation.choice.name, "")
        << "no algorithm takes " << tested.problem.text();
    if (tested.problem.outputs()[0].elements() == 0) continue;
    for (const std::string& name : device.candidates(tested.problem))
      taken[name].push_back(&tested);
  }
  constexpr std::size_t step = 9;
  for (const auto& [candidate, its] : taken) {
    for (std::size_t i = target * step / sampled_targets.size() % its.size(); i < its.size();
         i += step) {
      expect_conformance(its[i]->problem, its[i]->kinds, device, candidate);
    }
  }
}

/// The driver runs whatever accepts a case, so this needs to run nothing, and works in any shard.
void check_every_algorithm_is_exercised(const std::vector<Case>& cases) {
  std::map<std::string, int> uses;
  for (const TestDevice& device : test_devices()) {
    const TargetScope scope(device);
    // Hopper has every GPU algorithm. compilers_test.cpp sees to it that others have the portable.
    const DeviceInfo info = device.is_cpu() ? device.backend->info() : describe_target("sm_90");
    for (const Case& tested : cases) {
      if (tested.problem.outputs()[0].elements() == 0) continue;
      const Choice choice = choose(tested.problem, info);
      for (const Verdict& verdict : choice.explanation.verdicts) {
        uses[verdict.algorithm] += verdict.candidates.empty() ? 0 : 1;
      }
    }
  }
  if (test_devices().empty()) GTEST_SKIP() << "no device is selected";
  uses.erase("gpu_cudnn");  // It may be missing. cudnn_test.cpp gives it a stand-in.
  EXPECT_FALSE(uses.empty());
  for (const auto& [algorithm, count] : uses) {
    EXPECT_GT(count, 0) << algorithm << " refuses every case: add one to conformance/problems/";
  }
}

/// Right algorithms must pass the tuner's own check, on whatever inputs it makes up.
void check_tuner(const std::vector<Case>& cases) {
  for (const TestDevice& device : test_devices()) {
    if (!device.is_first_cpu() && !device.is_real_gpu()) continue;
    const TargetScope scope(device);
    Backend& backend = *device.backend;
    for (const Case& tested : cases) {
      if (!Sample::can_make(tested.problem)) continue;
      const Activity activity("  the tuner's check of " + tested.problem.text());
      std::vector<Plan> plans;
      std::size_t workspace_bytes = 0;
      for (const std::string& name : device.candidates(tested.problem)) {
        const Choice choice =
            choose(tested.problem, backend.info(), {.algorithm = name, .reproducible = false});
        plans.push_back(plan(backend, tested.problem, choice));
        workspace_bytes = std::max(workspace_bytes, plans.back().workspace_bytes());
      }
      if (plans.empty()) continue;
      const Sample sample(backend, tested.problem, workspace_bytes);
      const std::vector<Snapshot> trusted = sample.results(sample.ready(plans.back()));
      plans.pop_back();
      for (const Plan& other : plans) {
        EXPECT_EQ(find_difference(tested.problem, trusted, sample.results(sample.ready(other))), "")
            << other.explain().choice.name << " on " << device.name << ": "
            << tested.problem.text();
      }
    }
  }
}

void check_given_problem() {
  const Problem problem = Problem::parse(settings().problem);
  const int tried = expect_conformance(problem, telling_data_kinds(problem));
  EXPECT_GT(tried, 0) << "no selected algorithm takes the problem on a selected device";
  std::println("{}\n{} plans tried", problem.text(), tried);
}

void add_tests() {
  test_devices();  // A device that cannot be used is one error, not one for each test.
  if (!settings().problem.empty()) {
    add_test("given", "problem", "", check_given_problem);
    GTEST_FLAG_SET(filter, "given.problem");
    return;
  }
  for (const std::string& op : operator_names()) {
    const std::vector<Case> cases = all_cases(op);
    for (const Case& tested : cases) {
      add_test(op, tested.name, tested.problem.text(), [tested] { check_case(tested); });
    }
    for (int target = 0; target < std::ssize(sampled_targets); ++target) {
      add_test(op, formatted("sample_on_{}", sampled_targets.at(target)), "",
               [op, target] { check_sample(op, target); });
    }
    add_test(op, "every_algorithm_is_exercised", "",
             [cases] { check_every_algorithm_is_exercised(cases); });
    add_test(op, "the_tuner_accepts_every_algorithm", "", [cases] { check_tuner(cases); });
  }
}

}  // namespace
}  // namespace stridon::test

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  testing::InitGoogleTest(&argc, argv);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  try {
    stridon::test::add_tests();
  } catch (const stridon::Error& error) {
    std::println(stderr, "{}", error.what());
    return 2;
  }
  return RUN_ALL_TESTS();
}
