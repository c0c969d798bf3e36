#include "stridon/dtype.h"

#include <array>

#include "core/errors.h"

namespace stridon {
namespace {

struct Entry {
  std::string_view name;
  int bits;
};

// In the order of DType.
constexpr auto entries = std::to_array<Entry>({
    {"none", 0},          {"bool", 8},        {"int4", 4},       {"uint4", 4},
    {"int8", 8},          {"uint8", 8},       {"int16", 16},     {"uint16", 16},
    {"int32", 32},        {"uint32", 32},     {"int64", 64},     {"uint64", 64},
    {"float8_e4m3fn", 8}, {"float8_e5m2", 8}, {"float16", 16},   {"bfloat16", 16},
    {"float32", 32},      {"float64", 64},    {"complex64", 64}, {"complex128", 128},
});
static_assert(entries.size() == static_cast<std::size_t>(DType::complex128) + 1);

const Entry& entry(DType dtype) {
  const auto code = static_cast<std::size_t>(dtype);
  require<TypeError>(code < entries.size(), "{} is not the code of a dtype", code);
  return entries[code];
}

}  // namespace

int bits(DType dtype) { return entry(dtype).bits; }

std::string_view name(DType dtype) { return entry(dtype).name; }

DType parse_dtype(std::string_view text) {
  for (std::size_t code = 1; code < entries.size(); ++code) {
    if (entries[code].name == text) return static_cast<DType>(code);
  }
  fail<TypeError>("'{}' is not a dtype", text);
}

}  // namespace stridon
