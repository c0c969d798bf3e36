#pragma once

#include <format>
#include <string>
#include <string_view>
#include <utility>

#include "stridon/dims.h"
#include "stridon/dtype.h"

template <>
struct std::formatter<stridon::Dims> : std::formatter<std::string_view> {
  std::format_context::iterator format(const stridon::Dims& dims,
                                       std::format_context& context) const;
};

template <>
struct std::formatter<stridon::DType> : std::formatter<std::string_view> {
  std::format_context::iterator format(stridon::DType dtype, std::format_context& context) const;
};

namespace stridon {

std::string formatted_from(std::string_view pattern, std::format_args args);

/// std::format, which would itself add seconds to the compilation of each file that called it.
template <class... Args>
std::string formatted(std::format_string<Args...> pattern, Args&&... args) {
  return formatted_from(pattern.get(), std::make_format_args(args...));
}

template <class Items>
std::string join(const Items& items, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) text += formatted("{}{}", std::exchange(before, separator), item);
  return text;
}

}  // namespace stridon
