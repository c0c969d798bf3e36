#pragma once

#include <utility>

#include "core/format.h"
#include "stridon/error.h"

namespace stridon {

template <class Kind = ValueError, class... Args>
[[noreturn]] void fail(std::format_string<Args...> message, Args&&... args) {
  throw Kind(formatted(message, std::forward<Args>(args)...));
}

template <class Kind = ValueError, class... Args>
void require(bool condition, std::format_string<Args...> message, Args&&... args) {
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
