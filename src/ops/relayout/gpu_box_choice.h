#pragma once

#include <vector>

#include "ops/relayout/gpu_units.h"

namespace stridon {

/// How a tensor's innermost axes in a box make contiguous rows.
struct BoxRows {
  std::size_t axes = 0;
  std::int64_t grain = 1;  ///< Units for each step along the last of them.
  std::int64_t length = 1;
};

struct Box {
  std::vector<std::int64_t> extents;
  BoxRows source_rows{};
  int load_units = 1;  ///< In a word of the source. Rows that would be all ends go unit by unit.
  bool writes_sectors =
      false;       ///< Else the destination has gaps close together, and goes by units.
  BoxRows rows{};  ///< The destination's.
  /// How many steps along the rows' last axis belong to the next box.
  std::int64_t margin = 0;
};

/// The box of at most `units` that costs least in short rows, parts of sectors and repeated work.
Box choose_box(const UnitCopy& copy, std::int64_t units);

}  // namespace stridon
