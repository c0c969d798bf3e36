#include "device/hip/hiprtc.h"

#include <dlfcn.h>

#include "core/format.h"
#include "device/hip/libraries.h"

namespace stridon::hip {

Hiprtc::Hiprtc()
    : Compiler({library_names("STRIDON_HIPRTC", "hiprtc", rocm_versions),
                "hipRTC was not found: install ROCm 6 or 7, or set STRIDON_HIPRTC to the path of "
                "libhiprtc.so"},
               "hiprtc", "Code") {
  // hiprtcVersion() does not follow ROCm's releases. The file's name does, unless a wheel holds it.
  std::error_code ignored;
  const std::filesystem::path file = std::filesystem::canonical(library().file(), ignored);
  version_ = formatted("{} of {} bytes", file.filename().string(),
                       std::filesystem::file_size(file, ignored));
  // It finds LLVM by its own run path, which a sanitizer's dlopen loses, and then crashes.
  for (const char* const name : {"libamd_comgr.so.3", "libamd_comgr.so.2"}) {
    if (dlopen((file.parent_path() / name).c_str(), RTLD_LAZY | RTLD_LOCAL) != nullptr) break;
  }
}

std::vector<std::string> Hiprtc::options(const std::string& architecture) const {
  // A bare architecture gives code for any setting of XNACK and ECC. Kernels ask for each fused
  // multiply-add, and read memory through types other than those that wrote it.
  return {"-std=c++20",
          "-O3",
          "-ffp-contract=off",
          "-fno-strict-aliasing",
          "--offload-arch=" + architecture,
          formatted("-DSTRIDON_WAVE_SIZE={}", wave_size_of(architecture)),
          formatted("-DSTRIDON_GRID_WIDTH={}", grid_width)};
}

std::string Hiprtc::source(const Kernel& kernel) const {
  // The first is NVRTC's -default-device. A function that is not inlined cannot reach the kernel's
  // arguments. Neither may hold for the entry point, so STRIDON_ENTRY ends both.
  return "#pragma clang force_cuda_host_device begin\n"
         "#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)\n" +
         kernel.source();
}

}  // namespace stridon::hip
