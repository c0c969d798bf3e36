#include "device/kernel.h"

#include "core/errors.h"

namespace stridon {

std::string Kernel::source() const {
  const std::string arguments = template_arguments.empty() ? "" : "<" + template_arguments + ">";
  return formatted(
      "{}#include \"{}\"\nnamespace stridon::kernel {{\nSTRIDON_ENTRY({}, {}, {}, {}{})\n}}\n",
      starts_early ? "#define STRIDON_STARTS_EARLY\n" : "", file, entry_point(), threads,
      resident_blocks, function, arguments);
}

std::string template_argument(DType dtype) {
  switch (dtype) {
    case DType::int8: return "i8";
    case DType::uint8: return "u8";
    case DType::int16: return "i16";
    case DType::uint16: return "u16";
    case DType::int32: return "i32";
    case DType::uint32: return "u32";
    case DType::int64: return "i64";
    case DType::uint64: return "u64";
    case DType::float16: return "Half";
    case DType::bfloat16: return "BFloat";
    case DType::float32: return "float";
    case DType::float64: return "double";
    default: fail<Error>("kernels have no element type for {}", dtype);
  }
}

std::string template_argument(int value) { return std::to_string(value); }

std::string template_argument(std::span<const int> words) {
  return formatted("Words<{}>{{}}", join(words, ", "));
}

}  // namespace stridon
