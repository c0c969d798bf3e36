#include "device/cpu/cpu_backend.h"

#include <hwy/targets.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "core/errors.h"

namespace stridon {
namespace {

constexpr std::size_t huge_page = 2 << 20;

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
    return formatted("{}{}, {} threads", model, info_.name, thread_count());
  }

  std::shared_ptr<void> allocate(std::size_t bytes, Stream /*stream*/) override {
    void* memory = nullptr;
    const bool huge = bytes >= huge_page;
    require<Error>(posix_memalign(&memory, huge ? huge_page : 64, bytes) == 0,
                   "out of memory: no room for {} bytes", bytes);
#ifdef MADV_HUGEPAGE
    // Such pages spare address translations, and spread evenly over the caches' sets.
    if (huge) madvise(memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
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
      .name = formatted("CPU with {}", hwy::TargetName(hwy::SupportedAndGeneratedTargets()[0]))};
};

}  // namespace

Backend& cpu_backend() {
  static CpuBackend backend;
  return backend;
}

}  // namespace stridon
