#include "device/hip/runtime.h"

#include <algorithm>

#include "core/errors.h"
#include "device/hip/libraries.h"

namespace stridon::hip {

const Runtime& Runtime::get() {
  static const Runtime& runtime = *[] {
    const Runtime loaded{
        {library_names("STRIDON_HIP", "amdhip64", rocm_versions), "ROCm 6 or 7 was not found"}};
    int version = 0;
    loaded.check(loaded.version(&version), "ROCm has no version");
    const int major = version / 10'000'000;
    require<Error>(std::ranges::contains(rocm_versions, major),
                   "{} is of ROCm {}, but ROCm 6 or 7 is needed", loaded.library.name(), major);
    // Never destroyed: static objects elsewhere may free memory as the process ends.
    return new Runtime(loaded);
  }();
  return runtime;
}

void Runtime::check(Result result, std::string_view action) const {
  if (result == 0) return;
  take_last_error();  // Else PyTorch would find it after its own next launch.
  fail<Error>("{}: {} (HIP error {})", action, error_text(result), result);
}

}  // namespace stridon::hip
