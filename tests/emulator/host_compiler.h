#pragma once

#include "device/kernel.h"
#include "emulator/scheduler.h"

namespace stridon::test {

/// Compiles a kernel with the host's C++ compiler and loads it for good. Its file is one of the
/// embedded ones or, for a test's own kernel, a path from tests/.
///
/// Libraries are kept in the build directory under a digest of just the files that they include,
/// so that an edit recompiles only the kernels that it can change.
EntryPoint compile_for_host(const Kernel& kernel, int wave_size);

}  // namespace stridon::test
