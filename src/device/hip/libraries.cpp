#include "device/hip/libraries.h"

#include <cstdlib>

#include "core/format.h"
#include "device/shared_library.h"

namespace stridon::hip {

std::vector<std::string> library_names(const char* variable, std::string_view stem,
                                       const std::vector<int>& versions) {
  if (const char* path = std::getenv(variable); path != nullptr && *path != '\0') return {path};
  std::vector<std::string> names;
  const auto look_in = [&](const std::filesystem::path& folder) {
    for (const int version : versions) {
      names.push_back(folder / formatted("lib{}.so.{}", stem, version));
    }
  };
  for (const int version : rocm_versions) {
    const auto runtime = SharedLibrary::file_if_loaded(formatted("libamdhip64.so.{}", version));
    if (runtime.empty()) continue;
    names.push_back(runtime.parent_path() / formatted("lib{}.so", stem));  // As a wheel has it.
    look_in(runtime.parent_path());
  }
  look_in({});
  const char* const rocm = std::getenv("ROCM_PATH");
  look_in(std::filesystem::path(rocm == nullptr || *rocm == '\0' ? "/opt/rocm" : rocm) / "lib");
  return names;
}

}  // namespace stridon::hip
