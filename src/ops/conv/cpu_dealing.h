#pragma once

#include "ops/cpu_tiles.h"

namespace stridon::tiles {

/// Lane l of each pixel of `to` takes word `sources[l]` of that pixel of `from`. `sources` ascend,
/// and a vector past the end of `from` must be readable.
void deal_lanes(const float* from, i64 from_pitch, const i32* sources, i64 pixels, float* to);

}  // namespace stridon::tiles
