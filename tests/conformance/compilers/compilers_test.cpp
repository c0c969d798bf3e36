// NVRTC and hipRTC take the kernels of every algorithm, for every target.

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <set>

#include "api/planning.h"
#include "conformance/cases.h"
#include "conformance/compilers/compiling.h"
#include "conformance/compilers/launches.h"
#include "conformance/settings.h"

namespace stridon::test {
namespace {

struct Instantiation {
  KernelLaunch launch;
  std::string origin;     ///< The switches for stridon_cubin.
  bool is_tuned = false;  ///< Whether a case's default choice has it, other than a last resort.
};

/// What the first recipes of all algorithms launch, over all cases.
struct Survey {
  /// By function, then by source.
  std::map<std::string, std::map<std::string, Instantiation>> kernels;
  /// Those that took a case, such as "conv gpu_planes".
  std::set<std::string> algorithms;

  explicit Survey(const DeviceInfo& device) {
    for (const std::string& op : operator_names()) {
      for (const Case& tested : all_cases(op)) {
        add(op, tested.problem, device);
      }
    }
  }

 private:
  void add(const std::string& op, const Problem& problem, const DeviceInfo& device) {
    const std::vector<Offer> found = in_full(offers(problem, device));
    const std::string usual = choose(found, device).explanation.choice.name;
    for (const Offer& offer : found) {
      if (!settings().algorithm.empty() && settings().algorithm != offer.algorithm) continue;
      const Choice choice = choose({offer}, device);
      for (const KernelLaunch& launch : launches_of(choice.recipe)) {
        algorithms.insert(formatted("{} {}", op, offer.algorithm));
        const std::string origin = formatted("'{}' {}", problem.text(), offer.algorithm);
        Instantiation& known = kernels[launch.kernel.function]
                                   .try_emplace(launch.kernel.source(), launch, origin)
                                   .first->second;
        known.is_tuned |=
            choice.explanation.choice.name == usual && offer.algorithm != "gpu_general";
      }
    }
  }
};

std::size_t turn_of(const DeviceInfo& device) {
  const std::vector<std::string> targets = compiled_architectures();
  return std::ranges::find(targets, device.architecture) - targets.begin();
}

/// Compiling is slow, so each target takes one instantiation of a kernel: a tuned one, if there is
/// one. Targets take turns at the element types, and at the instantiations of each.
std::vector<Instantiation> sample_of(const std::map<std::string, Instantiation>& all,
                                     const DeviceInfo& device) {
  std::vector<Instantiation> found;
  found.reserve(all.size());
  for (const auto& [source, each] : all) found.push_back(each);
  if (settings().all_candidates) return found;

  const auto prefer = [&](const auto& wanted) {
    if (std::ranges::any_of(found, wanted)) std::erase_if(found, std::not_fn(wanted));
  };
  const std::size_t turn = turn_of(device);
  // Matrix units are mostly for 16 bits.
  const bool matrices = device.matrix_tiles || device.matrix_cores != MatrixCores::none;
  const char* const narrow = turn % 2 == 0 ? "Half" : "BFloat";
  prefer([](const Instantiation& each) { return each.is_tuned; });
  prefer([&](const Instantiation& each) {
    return each.launch.kernel.template_arguments.starts_with(matrices ? narrow : "float");
  });
  return {found[turn % found.size()]};
}

using Targets = testing::TestWithParam<std::string>;

TEST_P(Targets, CompileEachKernelWithoutSpilling) {
  const DeviceInfo device = describe_target(GetParam());
  std::string obstacle;
  const Compiler* const compiler = find_compiler(device, obstacle);
  if (compiler == nullptr) GTEST_SKIP() << obstacle;
  const Survey survey(device);
  EXPECT_FALSE(survey.kernels.empty());
  // Hopper has kernels of its own, so it leaves none to its neighbours.
  const bool alternates = settings().alternate_targets && !device.hopper;
  for (const auto& [function, instantiations] : survey.kernels) {
    if (alternates && (std::hash<std::string>{}(function) + turn_of(device)) % 2 == 0) continue;
    for (const auto& [launch, origin, is_tuned] : sample_of(instantiations, device)) {
      SCOPED_TRACE(formatted("stridon_cubin {} {}", origin, device.architecture));
      expect_compiles(*compiler, launch, device, is_tuned);
    }
  }
}

/// Those that NVIDIA's oldest target has.
TEST(AmdTargets, PlanEveryPortableAlgorithm) {
  const std::set<std::string> portable = Survey(describe_target("sm_75")).algorithms;
  for (const GpuModel& model : target_models()) {
    const DeviceInfo device = describe_gpu(model);
    if (device.kind != DeviceKind::hip) continue;
    EXPECT_THAT(Survey(device).algorithms, testing::IsSupersetOf(portable)) << model.architecture;
  }
}

INSTANTIATE_TEST_SUITE_P(, Targets, testing::ValuesIn(compiled_architectures()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace stridon::test
