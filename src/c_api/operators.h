#pragma once

#include "stridon/problem.h"
#include "stridon/stridon.h"

namespace stridon::c_api {

Operation from_c(const stridon_operation& operation);

}  // namespace stridon::c_api
