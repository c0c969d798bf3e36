#include "core/format.h"

std::string stridon::formatted_from(std::string_view pattern, std::format_args args) {
  return std::vformat(pattern, args);
}

std::format_context::iterator std::formatter<stridon::Dims>::format(
    const stridon::Dims& dims, std::format_context& context) const {
  return formatter<std::string_view>::format("[" + stridon::join(dims, ",") + "]", context);
}

std::format_context::iterator std::formatter<stridon::DType>::format(
    stridon::DType dtype, std::format_context& context) const {
  return formatter<std::string_view>::format(stridon::name(dtype), context);
}
