#include "device/cpu/cpu_backend.h"

#include <hwy/targets.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "core/errors.h"

namespace stridon {
namespace {

/// "AMD EPYC 9654, ", where the system names it.
std::string read_model() {
  std::ifstream description("/proc/cpuinfo");
  for (std::string line; std::getline(description, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(": ") + 2) + ", ";
  }
  return {};
}

class CpuBackend final : public Backend {
 public:
  const DeviceInfo& info() const override { return info_; }

  std::string identity() const override {
    static const std::string model = read_model();
    return fmt::format("{}{}, {} threads", model, info_.name, thread_count());
  }

  std::shared_ptr<void> allocate(std::size_t bytes, Stream /*stream*/) override {
    void* memory = nullptr;
    require<Error>(posix_memalign(&memory, 64, bytes) == 0, "out of memory: no room for {} bytes",
                   bytes);
    return {memory, std::free};
  }

  void copy(void* to, const void* from, std::size_t bytes, Stream /*stream*/) override {
    std::memmove(to, from, bytes);
  }

  void synchronize(Stream /*stream*/) override {}

 private:
  std::unique_ptr<LoadedKernel> load(const Kernel& kernel) override {
    fail<Error>("the CPU cannot run the GPU kernel {}", kernel.function);
  }

  DeviceInfo info_{
      .name = fmt::format("CPU with {}", hwy::TargetName(hwy::SupportedAndGeneratedTargets()[0]))};
};

}  // namespace

Backend& cpu_backend() {
  static CpuBackend backend;
  return backend;
}

}  // namespace stridon
