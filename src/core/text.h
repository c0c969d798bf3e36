#pragma once

#include <charconv>
#include <memory>
#include <string_view>

#include "core/errors.h"

namespace stridon {

template <class Number>
Number parse_number(std::string_view text) {
  Number number{};
  const char* const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  require(error != std::errc::result_out_of_range, "'{}' is out of range", text);
  require(error == std::errc{} && stop == end, "'{}' is not a {}", text,
          std::is_integral_v<Number> ? "whole number" : "number");
  return number;
}

/// Reads "1,2,3", with or without brackets or spaces.
Dims parse_dims(std::string_view text);

/// "1,2,3".
std::string dims_text(const Dims& dims);

}  // namespace stridon
