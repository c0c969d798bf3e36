#pragma once

#include "device/backend.h"

namespace stridon {

Backend& cpu_backend();

}  // namespace stridon
