// The host's side of kernel/staging.h.

#pragma once

#include "kernel/staging.h"
#include "stridon/layout.h"

namespace stridon {

/// The widest accesses to a tensor by `waves` waves, of at most `width` columns or `depth`
/// channels.
kernel::Staging staging_accesses(const Layout& layout, int waves, int width, int depth);

/// Chooses the box of units that covers the moved part in the fewest passes.
void choose_pass(kernel::Staging& staging, int wave_size);

/// Gaps, in units of 16 bytes.
struct Gaps {
  int band = 0;
  int image = 0;
};

/// Sets the pitches, for readers of the first `rows` rows and `columns` columns of each image.
void lay_out(kernel::Staging& staging, int rows, int columns, int element_bytes, Gaps gaps);

}  // namespace stridon
