#include "device/cuda/nvrtc.h"

#include <cstdlib>
#include <vector>

#include "core/errors.h"

namespace stridon::cuda {
namespace {

// The first with C++20 and __builtin_bit_cast.
constexpr int oldest_major = 12;
constexpr int oldest_minor = 3;

std::vector<std::string> library_names(int newest_major) {
  if (const char* path = std::getenv("STRIDON_NVRTC"); path != nullptr && *path != '\0') {
    return {path};
  }
  require<Error>(newest_major >= oldest_major, "the driver supports CUDA {}, but {} is needed",
                 newest_major, oldest_major);
  const char* const toolkit = std::getenv("CUDA_HOME");
  std::vector<std::string> names;
  for (int major = newest_major; major >= oldest_major; --major) {
    const std::string name = formatted("libnvrtc.so.{}", major);
    names.push_back(name);
    names.push_back(formatted("{}/lib64/{}", toolkit ? toolkit : "/usr/local/cuda", name));
  }
  return names;
}

}  // namespace

Nvrtc::Nvrtc(int newest_major)
    : Compiler({library_names(newest_major),
                "NVRTC was not found: install the CUDA toolkit, or set STRIDON_NVRTC to the path "
                "of libnvrtc.so"},
               "nvrtc", "CUBIN") {
  check(version_(&major_, &minor_));
  require<Error>(std::pair{major_, minor_} >= std::pair{oldest_major, oldest_minor},
                 "NVRTC {}.{} is too old: {}.{} or later is needed", major_, minor_, oldest_major,
                 oldest_minor);
}

std::string Nvrtc::version() const { return formatted("NVRTC {}.{}", major_, minor_); }

std::vector<std::string> Nvrtc::options(const std::string& architecture) const {
  // Kernels ask for each fused multiply-add, so that rounding is the same under every compiler.
  // Hopper's own instructions need the suffix.
  return {"-std=c++20", "-default-device", "-fmad=false",
          "-arch=" + architecture + (architecture == "sm_90" ? "a" : "")};
}

}  // namespace stridon::cuda
