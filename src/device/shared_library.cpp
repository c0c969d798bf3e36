#include "device/shared_library.h"

#include <dlfcn.h>

#include "core/errors.h"

namespace stridon {

SharedLibrary::SharedLibrary(const std::vector<std::string>& names, const std::string& missing) {
  std::string first_cause;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      name_ = name;
      return;
    }
    if (first_cause.empty()) first_cause = dlerror();
  }
  fail<Error>("{} ({})", missing, first_cause);
}

SharedLibrary::Symbol SharedLibrary::operator[](const char* symbol) const {
  void* const address = dlsym(handle_, symbol);
  require<Error>(address != nullptr, "{} is too old: it has no {}", name_, symbol);
  return {address};
}

}  // namespace stridon
