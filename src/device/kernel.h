#pragma once

#include <array>
#include <bit>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "stridon/dtype.h"

namespace stridon {

inline constexpr std::size_t argument_alignment = 64;

/// One instantiation of a kernel template. Its text comes from the library alone, never from users.
struct Kernel {
  std::string file;      ///< From src/, such as "ops/pool/gpu_general_kernel.h".
  std::string function;  ///< In stridon::kernel. It names the entry point too.
  std::string template_arguments{};
  int threads = 256;
  /// The compiler holds back registers so that this many blocks fit on a processor.
  int resident_blocks = 1;
  int tensor_maps = 0;  ///< How many kernel::TensorMap open its arguments.
  /// It may start while the launch before it ends, since it calls wait_for_earlier_launches().
  bool starts_early = false;

  /// The translation unit that defines the entry point.
  std::string source() const;
  std::string entry_point() const { return "stridon_" + function; }
};

struct SourceFile {
  const char* path;
  const char* text;
};

/// Every file that a kernel may include: kernel/*.h and ops/*/*_kernel.h.
std::span<const SourceFile> kernel_files();

/// A dtype stands for its element type.
std::string template_argument(DType dtype);
std::string template_argument(int value);
std::string template_argument(std::span<const int> words);

/// A struct of int-sized constants stands for itself.
template <class Config>
  requires std::is_aggregate_v<Config>
std::string template_argument(const Config& config) {
  static_assert(std::has_unique_object_representations_v<Config> && alignof(Config) == sizeof(int));
  const auto words = std::bit_cast<std::array<int, sizeof(Config) / sizeof(int)>>(config);
  return template_argument(std::span<const int>(words));
}

template <class First, class... Rest>
std::string template_arguments(const First& first, const Rest&... rest) {
  return (template_argument(first) + ... + (", " + template_argument(rest)));
}

}  // namespace stridon
