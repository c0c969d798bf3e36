// NVIDIA's compiler takes every kernel, for the oldest architecture, Hopper and the newest.

#include "device/cuda/nvrtc.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "api/planning.h"
#include "conformance/cases.h"
#include "conformance/nvrtc/compiling.h"
#include "conformance/nvrtc/launches.h"
#include "conformance/settings.h"
#include "emulator/emulator.h"

namespace stridon::test {
namespace {

struct Architecture {
  std::string name;
  int max_shared_bytes;
  /// Compiling is slow, so each architecture takes one instantiation of a kernel, with this element
  /// type if there is one.
  std::string element;
};

void PrintTo(const Architecture& architecture, std::ostream* out) { *out << architecture.name; }

/// Each kernel function's instantiations, by their source.
std::map<std::string, std::map<std::string, Kernel>> kernels_of(const std::string& op,
                                                                const DeviceInfo& device) {
  std::map<std::string, std::map<std::string, Kernel>> kernels;
  for (const Case& tested : all_cases(op)) {
    for (const Verdict& verdict : choose(tested.problem, device).explanation.verdicts) {
      if (verdict.candidates.empty()) continue;
      const Choice choice = choose(tested.problem, device, {.algorithm = verdict.algorithm});
      for (const KernelLaunch& launch : launches_of(choice.recipe)) {
        kernels[launch.kernel.function].emplace(launch.kernel.source(), launch.kernel);
      }
    }
  }
  return kernels;
}

using Nvrtc = testing::TestWithParam<std::tuple<std::string, Architecture>>;

TEST_P(Nvrtc, CompilesEachKernel) {
  std::unique_ptr<cuda::Nvrtc> compiler;
  if (const std::string obstacle = load_nvrtc(compiler); !obstacle.empty())
    GTEST_SKIP() << obstacle;
  const Architecture& architecture = std::get<1>(GetParam());
  DeviceInfo device = describe_h100(architecture.name);
  device.max_shared_bytes = architecture.max_shared_bytes;

  const auto kernels = kernels_of(std::get<0>(GetParam()), device);
  EXPECT_FALSE(kernels.empty());
  for (const auto& [function, instantiations] : kernels) {
    auto sample = std::ranges::find_if(instantiations, [&](const auto& entry) {
      return entry.second.template_arguments.starts_with(architecture.element);
    });
    if (sample == instantiations.end()) sample = instantiations.begin();
    for (const auto& [source, kernel] : instantiations) {
      if (source != sample->first && !settings().all_candidates) continue;
      if (!expect_compiles(*compiler, kernel, architecture.name)) {
        GTEST_SKIP() << "this NVRTC does not know " << architecture.name;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Operators, Nvrtc,
    testing::Combine(testing::ValuesIn(operator_names()),
                     testing::Values(Architecture{"sm_75", 64 << 10, "BFloat"},
                                     Architecture{"sm_90", 227 << 10, "Half"},
                                     Architecture{"sm_120", 99 << 10, "float"})),
    [](const auto& test) { return std::get<0>(test.param) + "_" + std::get<1>(test.param).name; });

}  // namespace
}  // namespace stridon::test
