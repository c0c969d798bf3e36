#pragma once

// The whole C++ interface.
#include "stridon/plan.h"  // IWYU pragma: export
