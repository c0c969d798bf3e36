#include "ops/staging.h"

#include <algorithm>

#include "core/layouts.h"
#include "ops/launch.h"
#include "ops/spatial.h"
#include "ops/window_tiles.h"

namespace stridon {

kernel::Staging staging_accesses(const Layout& layout, int waves, int width, int depth) {
  kernel::Staging staging{};
  staging.waves = waves;
  const bool last = waves > 1 && is_channels_last(layout);
  staging.channels_last = last;
  staging.width = last ? 1 : std::min(vector_width(layout, 4), width);
  staging.depth = last ? std::min({vector_width(layout, 1), waves, depth}) : 1;
  staging.unit = staging.depth > 1 ? 4 / element_bytes(layout.dtype) : staging.width;
  staging.spread = 1;
  return staging;
}

void choose_pass(kernel::Staging& staging, int wave_size) {
  const int slots = wave_size * staging.depth;
  const kernel::Extents& moved = staging.moved;
  const int units = moved.columns / staging.unit;
  kernel::Staging trial = staging;
  // Cutting rows shorter than this would scatter a wave's accesses.
  const int shortest = std::min(units, staging.channels_last ? 4 : 16 / staging.width);
  for (int across = std::min(units, slots); across >= shortest; --across) {
    for (int down = std::min(moved.rows, slots / across); down >= 1; down /= 2) {
      const int rows = even_tile(moved.rows, down);
      trial.pass = {std::min(moved.images, slots / across / rows), rows, across * staging.unit};
      if (staging.pass.rows == 0 || trial.passes() < staging.passes()) staging.pass = trial.pass;
    }
  }
}

void lay_out(kernel::Staging& staging, int rows, int columns, int element_bytes, Gaps gaps) {
  const int moved_end = (staging.left + staging.moved.columns) * element_bytes;
  const int read_end = columns * element_bytes;
  const int left = staging.left * element_bytes;
  // A row's zeros on the right are the next row's on the left, and so for images.
  staging.row_pitch = round_up(std::max(moved_end, read_end - left), 16);
  staging.band_pitch = staging.band_rows * staging.row_pitch + 16 * gaps.band;
  const int last_read = staging.row_offset(rows - 1) + read_end;
  const int last_moved = staging.row_offset(staging.top + staging.moved.rows - 1) + moved_end;
  const int first_moved = staging.row_offset(staging.top) + left;
  staging.image_pitch =
      round_up(std::max(last_moved, last_read - first_moved), 16) + 16 * gaps.image;
  staging.channel_pitch = staging.moved.images * staging.image_pitch;

  const int vectors = staging.waves / staging.depth;
  staging.vector_channels = staging.depth;
  staging.vector_pitch = staging.depth * staging.channel_pitch;
  if (staging.channels_last && vectors > 1) {
    // Lanes with different channels then share out the banks.
    constexpr int all_banks = 128;
    staging.vector_pitch +=
        (std::max(all_banks / vectors, 16) - staging.vector_pitch) & (all_banks - 1);
  }
  // The lanes that a read of two blocks ignores point 16 bytes further.
  staging.bytes = vectors * staging.vector_pitch +
                  round_up(std::max(last_read - staging.image_pitch, 0), 16) + 16;
}

}  // namespace stridon
