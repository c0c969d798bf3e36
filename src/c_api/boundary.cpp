#include "c_api/boundary.h"

#include <cstring>
#include <new>
#include <string>

namespace stridon::c_api {
namespace {

constexpr const char* out_of_memory = "out of memory";

thread_local std::string kept_message;
thread_local const char* last_error = "";

stridon_status keep(stridon_status status, std::string message) {
  kept_message = std::move(message);
  last_error = kept_message.c_str();
  return status;
}

stridon_status keep_current_exception(const char* function) {
  try {
    throw;
  } catch (const BadArgument& error) {
    return keep(STRIDON_VALUE_ERROR, formatted("{}: {}", function, error.what()));
  } catch (const ValueError& error) {
    return keep(STRIDON_VALUE_ERROR, error.what());
  } catch (const TypeError& error) {
    return keep(STRIDON_TYPE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return keep(STRIDON_MACHINE_ERROR, out_of_memory);
  } catch (const std::exception& error) {
    return keep(STRIDON_MACHINE_ERROR, error.what());
  } catch (...) {
    return keep(STRIDON_MACHINE_ERROR, formatted("{}: an unknown exception", function));
  }
}

}  // namespace

stridon_status record_failure(const char* function) noexcept {
  try {
    return keep_current_exception(function);
  } catch (...) {
    // There was no room even for the message.
    last_error = out_of_memory;
    return STRIDON_MACHINE_ERROR;
  }
}

void give_text(std::string_view name, char** result, const std::string& text) {
  non_null(name, result);
  *result = new char[text.size() + 1];
  std::memcpy(*result, text.c_str(), text.size() + 1);
}

}  // namespace stridon::c_api

const char* stridon_last_error() { return stridon::c_api::last_error; }

const char* stridon_version() { return STRIDON_VERSION; }

// NOLINTNEXTLINE(readability-non-const-parameter): a const text is not the caller's to destroy.
void stridon_text_destroy(char* text) { delete[] text; }
