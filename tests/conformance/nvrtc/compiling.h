#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <string>

#include "conformance/nvrtc/launches.h"
#include "conformance/settings.h"
#include "device/cuda/nvrtc.h"

namespace stridon::test {

/// Says why, if NVRTC is missing or not selected.
inline std::string load_nvrtc(std::unique_ptr<cuda::Nvrtc>& compiler) {
  if (!settings().devices.empty() && std::ranges::count(settings().devices, "nvrtc") == 0) {
    return "nvrtc is not selected";
  }
  try {
    compiler = std::make_unique<cuda::Nvrtc>(newest_nvrtc);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

/// Returns false, and expects nothing, if this NVRTC does not know the architecture.
inline bool expect_compiles(const cuda::Nvrtc& compiler, const Kernel& kernel,
                            const std::string& architecture) {
  try {
    EXPECT_TRUE(compiler.compile(kernel, architecture).starts_with("\177ELF")) << kernel.source();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("--gpu-architecture") != std::string_view::npos) {
      return false;
    }
    ADD_FAILURE() << error.what();
  }
  return true;
}

}  // namespace stridon::test
