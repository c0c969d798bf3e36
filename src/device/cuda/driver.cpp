#include "device/cuda/driver.h"

#include "core/errors.h"

namespace stridon::cuda {

const Driver& Driver::get() {
  static const Driver& driver = *[] {
    const Driver loaded;
    loaded.check(loaded.init(0), "the NVIDIA driver did not start");
    // Never destroyed: static objects elsewhere may free memory as the process ends.
    return new Driver(loaded);
  }();
  return driver;
}

void Driver::check(Result result, std::string_view action) const {
  if (result == 0) return;
  const char* text = nullptr;
  error_text(result, &text);
  fail<Error>("{}: {} (CUDA error {})", action, text == nullptr ? "unknown cause" : text, result);
}

}  // namespace stridon::cuda
