#pragma once

// What every C function does at its edge: checks pointers, and turns exceptions into statuses.

#include <span>
#include <string_view>

#include "core/errors.h"
#include "stridon/stridon.h"

namespace stridon::c_api {

/// A fault that only C can express. Its message gets the name of the C function.
class BadArgument : public ValueError {
 public:
  using ValueError::ValueError;
};

/// Keeps the message of the exception that is being handled, and gives its status.
stridon_status record_failure(const char* function) noexcept;

template <class Body>
stridon_status guarded(const char* function, const Body& body) noexcept {
  try {
    body();
    return STRIDON_OK;
  } catch (...) {
    return record_failure(function);
  }
}

template <class Value>
Value* non_null(std::string_view name, Value* pointer) {
  require<BadArgument>(pointer != nullptr, "{} is null", name);
  return pointer;
}

template <class Value>
std::span<Value> array_at(std::string_view name, Value* first, std::size_t count) {
  return {count == 0 ? first : non_null(name, first), count};
}

template <class List>
const auto& entry_at(const List& list, std::size_t place) {
  require<BadArgument>(place < list.size(), "place is {}, but there are only {} entries", place,
                       list.size());
  return list[place];
}

/// `result` is checked first, so that a null one leaks nothing.
template <class Handle, class Make>
void give_handle(std::string_view name, Handle** result, const Make& make) {
  non_null(name, result);
  *result = new Handle{make()};
}

/// Gives a copy, for stridon_text_destroy.
void give_text(std::string_view name, char** result, const std::string& text);

}  // namespace stridon::c_api
