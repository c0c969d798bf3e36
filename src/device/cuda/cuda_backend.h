#pragma once

#include "device/backend.h"

namespace stridon {

// Both throw an Error that says what is missing.

int cuda_device_count();
Backend& cuda_backend(int index);

}  // namespace stridon
