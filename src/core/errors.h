#pragma once

#include <fmt/format.h>

#include <utility>

#include "stridon/dims.h"
#include "stridon/dtype.h"
#include "stridon/error.h"

template <>
struct fmt::formatter<stridon::Dims> : fmt::formatter<fmt::string_view> {
  fmt::format_context::iterator format(const stridon::Dims& dims,
                                       fmt::format_context& context) const;
};

template <>
struct fmt::formatter<stridon::DType> : fmt::formatter<fmt::string_view> {
  auto format(stridon::DType dtype, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(stridon::name(dtype), context);
  }
};

namespace stridon {

template <class Kind = ValueError, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Kind(fmt::format(message, std::forward<Args>(args)...));
}

template <class Kind = ValueError, class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) [[unlikely]] {
    fail<Kind>(message, std::forward<Args>(args)...);
  }
}

/// Runs `body`, and puts `subject` before the message of any bad input that it finds.
template <class Body>
decltype(auto) blame(std::string_view subject, const Body& body) {
  try {
    return body();
  } catch (const ValueError& error) {
    fail<ValueError>("{}: {}", subject, error.what());
  } catch (const TypeError& error) {
    fail<TypeError>("{}: {}", subject, error.what());
  }
}

}  // namespace stridon
