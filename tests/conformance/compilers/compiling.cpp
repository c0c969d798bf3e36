#include "conformance/compilers/compiling.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <print>

#include "conformance/compilers/machine_code.h"
#include "conformance/settings.h"
#include "core/errors.h"

namespace stridon::test {
namespace {

/// NVRTC reads its options before the source, so a kernel that does not exist shows it quickly.
void check_knows(const Compiler& compiler, const std::string& architecture) {
  try {
    compiler.compile({"kernel/basics.h", "none"}, architecture);
  } catch (const Error& error) {
    require<Error>(!std::string_view(error.what()).contains("--gpu-architecture"),
                   "{} does not know {}", compiler.version(), architecture);
  }
}

void expect_fits_hip_launch(const MachineCode& code, const KernelLaunch& launch,
                            const DeviceInfo& target) {
  EXPECT_EQ(code.wave_size, target.wave_size);
  EXPECT_EQ(launch.kernel.threads % target.wave_size, 0);
  EXPECT_EQ(code.static_shared_bytes, 0);
  EXPECT_EQ(code.functions, 1) << "a function was not inlined, and cannot call block_count()";
  ASSERT_EQ(code.arguments.size(), 2);
  EXPECT_EQ(std::pair(code.arguments[0].offset, code.arguments[0].bytes), std::pair(0, 4));
  // The host's arguments, then at least one pointer.
  const int pointers = (code.arguments[1].bytes - static_cast<int>(launch.arguments.size())) / 8;
  EXPECT_TRUE(pointers >= 1 && pointers <= static_cast<int>(max_step_slots)) << pointers;
}

}  // namespace

std::vector<std::string> compiled_architectures() {
  std::vector<std::string> names;
  for (const GpuModel& model : target_models()) {
    if (model.architecture != "sm_86" || settings().all_targets) {
      names.emplace_back(model.architecture);
    }
  }
  return names;
}

const Compiler* find_compiler(const DeviceInfo& target, std::string& obstacle) {
  const std::string name = target.kind == DeviceKind::hip ? "hiprtc" : "nvrtc";
  if (!settings().devices.empty() && !std::ranges::contains(settings().devices, name)) {
    obstacle = name + " is not selected";
    return nullptr;
  }
  static std::map<DeviceKind, std::unique_ptr<Compiler>> loaded;
  std::unique_ptr<Compiler>& compiler = loaded[target.kind];
  try {
    if (compiler == nullptr) compiler = load_compiler(target.kind);
    if (target.kind == DeviceKind::cuda) check_knows(*compiler, target.architecture);
    return compiler.get();
  } catch (const Error& error) {
    obstacle = error.what();
    EXPECT_FALSE(settings().require_compilers) << obstacle;
    return nullptr;
  }
}

void expect_compiles(const Compiler& compiler, const KernelLaunch& launch, const DeviceInfo& target,
                     bool is_tuned) {
  const Kernel& kernel = launch.kernel;
  const std::string subject =
      formatted("{}<{}> for {}", kernel.function, kernel.template_arguments, target.architecture);
  SCOPED_TRACE(subject);
  try {
    const MachineCode code = read_machine_code(compiler.compile(kernel, target.architecture));
    if (settings().verbose) {
      std::println("{} registers, {} spilled, {} bytes of scratch: {}", code.registers,
                   code.spilled_registers, code.scratch_bytes, subject);
    }
    EXPECT_GT(code.registers, 0);
    EXPECT_FALSE(code.loses_negative_zero);
    EXPECT_FALSE(code.keeps_constants_in_memory) << "a template argument needs known<>";
    if (target.kind == DeviceKind::hip) expect_fits_hip_launch(code, launch, target);
    // Hopper's kernels were tuned by their times, spills and all.
    if (!is_tuned || code.scratch_bytes == 0 || target.hopper) return;
    // NVRTC alone is told to give up registers for resident blocks. No other cause will do.
    Kernel alone = kernel;
    alone.resident_blocks = 1;
    EXPECT_EQ(read_machine_code(compiler.compile(alone, target.architecture)).scratch_bytes, 0);
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

}  // namespace stridon::test
