#include "device/cuda/nvrtc.h"

#include <fmt/ranges.h>

#include <cstdlib>
#include <memory>
#include <vector>

#include "core/errors.h"

namespace stridon::cuda {
namespace {

constexpr int oldest_major = 12;  // The first with C++20.

std::vector<std::string> library_names(int newest_major) {
  if (const char* path = std::getenv("STRIDON_NVRTC"); path != nullptr && *path != '\0') {
    return {path};
  }
  require<Error>(newest_major >= oldest_major, "the driver supports CUDA {}, but {} is needed",
                 newest_major, oldest_major);
  const char* const toolkit = std::getenv("CUDA_HOME");
  std::vector<std::string> names;
  for (int major = newest_major; major >= oldest_major; --major) {
    const std::string name = fmt::format("libnvrtc.so.{}", major);
    names.push_back(name);
    names.push_back(fmt::format("{}/lib64/{}", toolkit ? toolkit : "/usr/local/cuda", name));
  }
  return names;
}

std::vector<std::string> options(const std::string& architecture) {
  // Kernels ask for each fused multiply-add, so that rounding is the same under every compiler.
  // Hopper's own instructions need the suffix.
  return {"-std=c++20", "-default-device", "-fmad=false",
          "-arch=" + architecture + (architecture == "sm_90" ? "a" : "")};
}

}  // namespace

Nvrtc::Nvrtc(int newest_major)
    : library_(library_names(newest_major),
               "NVRTC was not found: install the CUDA toolkit, or set STRIDON_NVRTC to the path of "
               "libnvrtc.so") {}

void Nvrtc::check(int result) const {
  if (result != 0) fail<Error>("NVRTC failed: {}", error_text_(result));
}

std::string Nvrtc::version() const {
  int major = 0;
  int minor = 0;
  check(version_(&major, &minor));
  return fmt::format("{}.{}", major, minor);
}

std::string Nvrtc::cache_key(const Kernel& kernel, const std::string& architecture) const {
  return fmt::format("nvrtc {} {}\n{}", version(), fmt::join(options(architecture), " "),
                     kernel.source());
}

std::string Nvrtc::compile(const Kernel& kernel, const std::string& architecture) const {
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const SourceFile& file : kernel_files()) {
    paths.push_back(file.path);
    texts.push_back(file.text);
  }
  Program program = nullptr;
  check(create_(&program, kernel.source().c_str(), "entry.cu", static_cast<int>(paths.size()),
                texts.data(), paths.data()));
  const std::unique_ptr<Program, int (*)(Program*)> destroyer(&program, destroy_);

  const auto fetch = [&](auto get_size, auto get_bytes) {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get_bytes(program, bytes.data()));
    return bytes;
  };
  const std::vector<std::string> flags = options(architecture);
  std::vector<const char*> arguments;
  arguments.reserve(flags.size());
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());
  if (compile_(program, static_cast<int>(arguments.size()), arguments.data()) != 0) {
    fail<Error>("NVRTC could not compile {}<{}> for {}: {}", kernel.function,
                kernel.template_arguments, architecture, fetch(log_size_, log_).c_str());
  }
  return fetch(binary_size_, binary_);
}

}  // namespace stridon::cuda
