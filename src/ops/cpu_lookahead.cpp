#include "ops/cpu_lookahead.h"

#include <algorithm>

#include "core/layouts.h"
#include "device/cpu/caches.h"
#include "ops/cpu_staging.h"

namespace stridon::tiles {

Lookahead::Lookahead(const Layout& layout, const void* tensor, const Box& box) : tensor_(tensor) {
  const i64 element = element_bytes(layout.dtype);
  i64 run_bytes = element;
  i64 runs = 1;
  int axes = 0;
  for (const int axis :
       layout.strides[1] == 1 ? std::array{1, 4, 3, 2, 0} : std::array{4, 3, 2, 1, 0}) {
    const Axis next{box[axis].count, layout.strides[axis] * element};
    if (next.count == 1) continue;
    if (axes == 0 && next.bytes == run_bytes) {
      run_bytes *= next.count;
    } else {
      outer_[axes++] = next;
      runs *= next.count;
    }
  }
  if (run_bytes < cache_line / 2) return;
  run_start_ = offset_of(layout, box) * element;
  run_lines_ = divide_up(run_bytes, cache_line);
  lines_left_ = runs * run_lines_;
}

void Lookahead::advance() {
  i64 wanted = std::min(lines_a_step_, lines_left_);
  lines_left_ -= wanted;
  while (wanted > 0) {
    const i64 end = std::min(line_ + wanted, run_lines_);
    for (i64 line = line_; line < end; ++line) prefetch(tensor_, run_start_ + line * cache_line);
    wanted -= end - line_;
    line_ = end;
    if (end == run_lines_) start_next_run();
  }
}

void Lookahead::start_next_run() {
  line_ = 0;
  for (Axis& axis : outer_) {
    run_start_ += axis.bytes;
    if (++axis.position < axis.count) return;
    run_start_ -= axis.count * axis.bytes;
    axis.position = 0;
  }
}

}  // namespace stridon::tiles
