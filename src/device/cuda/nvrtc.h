#pragma once

#include <cstddef>
#include <string>

#include "device/kernel.h"
#include "device/shared_library.h"

namespace stridon::cuda {

/// NVIDIA's run-time compiler. It needs no driver and no GPU.
class Nvrtc {
 public:
  /// Loads STRIDON_NVRTC if it is set. Else takes the newest NVRTC up to `newest_major` from the
  /// loader's path or a CUDA toolkit. Throws an Error that says what is missing.
  explicit Nvrtc(int newest_major);

  /// Such as "13.0".
  std::string version() const;

  /// Machine code for an architecture such as "sm_90".
  std::string compile(const Kernel& kernel, const std::string& architecture) const;

  /// All that compile()'s result depends on, other than the embedded kernel files.
  std::string cache_key(const Kernel& kernel, const std::string& architecture) const;

 private:
  using Program = void*;
  using Texts = const char* const*;

  void check(int result) const;

  SharedLibrary library_;
  int (*version_)(int*, int*) = library_["nvrtcVersion"];
  const char* (*error_text_)(int) = library_["nvrtcGetErrorString"];
  int (*create_)(Program*, const char*, const char*, int, Texts,
                 Texts) = library_["nvrtcCreateProgram"];
  int (*destroy_)(Program*) = library_["nvrtcDestroyProgram"];
  int (*compile_)(Program, int, Texts) = library_["nvrtcCompileProgram"];
  int (*log_size_)(Program, std::size_t*) = library_["nvrtcGetProgramLogSize"];
  int (*log_)(Program, char*) = library_["nvrtcGetProgramLog"];
  int (*binary_size_)(Program, std::size_t*) = library_["nvrtcGetCUBINSize"];
  int (*binary_)(Program, char*) = library_["nvrtcGetCUBIN"];
};

}  // namespace stridon::cuda
