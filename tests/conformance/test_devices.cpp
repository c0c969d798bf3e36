#include "conformance/test_devices.h"

#include <hwy/targets.h>

#include <algorithm>

#include "api/planning.h"
#include "conformance/settings.h"

namespace stridon::test {
namespace {

/// "cpu" stands for each of its targets, and "cpu:AVX2" for one.
void add_cpu_targets(std::vector<TestDevice>& found, const std::string& wanted) {
  Backend& backend = backend_of({});  // It names itself after the best target, so it comes first.
  const std::size_t before = found.size();
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    const std::string name = formatted("cpu:{}", hwy::TargetName(target));
    if (wanted == "cpu" || wanted == name) found.push_back({name, &backend, nullptr, target});
  }
  require(found.size() > before, "'{}' is not a Highway target of this machine", wanted);
}

/// Convolution's last resort shares no load among its products, and for a filter's gradient takes a
/// block of threads for each weight.
bool is_slow_to_emulate(const Problem& problem, const Verdict& verdict) {
  if (verdict.algorithm != "gpu_general" || verdict.chosen) return false;
  const std::int64_t results = problem.outputs()[0].elements();
  if (std::holds_alternative<ConvBackwardFilter>(problem.operation())) return results > 1000;
  if (!std::holds_alternative<Conv>(problem.operation())) return false;
  const Layout& w = problem.inputs()[1];
  return results * w.elements() > 1'000'000 * w.shape[0];
}

std::vector<TestDevice> find_devices() {
  std::vector<std::string> names = settings().devices;
  if (names.empty()) {
    names = {"cpu", "wave32", "wave64"};
    if (settings().all_targets) {
      names.insert(names.end(), sampled_targets.begin(), sampled_targets.end());
    }
    for (const DeviceStatus& status : devices()) {
      if (status.usable && status.device != Device{}) names.push_back(status.device.text());
    }
  }
  std::vector<TestDevice> found;
  for (const std::string& name : names) {
    if (name.starts_with("cpu")) {
      add_cpu_targets(found, name);
    } else if (name.starts_with("wave") || name.starts_with("gfx") || name.starts_with("sm_")) {
      found.push_back(emulated_device(name));
    } else if (name != "nvrtc" && name != "hiprtc") {
      found.push_back({name, &backend_of(Device::parse(name))});
    }
  }
  return found;
}

}  // namespace

bool TestDevice::is_first_cpu() const {
  return is_cpu() && std::ranges::find_if(test_devices(), &TestDevice::is_cpu)->name == name;
}

std::vector<std::string> TestDevice::candidates(const Problem& problem) const {
  const std::string& wanted = settings().algorithm;
  std::vector<std::string> names;
  for (const Verdict& verdict : choose(problem, backend->info()).explanation.verdicts) {
    if (verdict.reference && !is_first_cpu()) continue;  // It is the same code under every target.
    if (emulator != nullptr && wanted.empty() && is_slow_to_emulate(problem, verdict)) continue;
    for (const Candidate& candidate : verdict.candidates) {
      // Each further recipe costs the emulator a compilation.
      const bool usual = emulator == nullptr || settings().all_candidates ||
                         &candidate == &verdict.candidates.front();
      if (wanted == candidate.name || (usual && (wanted.empty() || wanted == verdict.algorithm))) {
        names.push_back(candidate.name);
      }
    }
  }
  return names;
}

TestDevice emulated_device(const std::string& name) {
  const std::string wide = name == "wave64" ? "gfx942" : name;
  Emulator& emulator = Emulator::of(name == "wave32" ? "sm_90" : wide);
  return {name, &emulator, &emulator};
}

const std::vector<TestDevice>& test_devices() {
  static const std::vector<TestDevice> found = find_devices();
  return found;
}

const TestDevice* find_emulated_device(int wave_size) {
  const auto found =
      std::ranges::find(test_devices(), formatted("wave{}", wave_size), &TestDevice::name);
  return found == test_devices().end() ? nullptr : &*found;
}

TargetScope::TargetScope(const TestDevice& device) {
  hwy::SetSupportedTargetsForTest(device.highway_target);
}

TargetScope::~TargetScope() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace stridon::test
