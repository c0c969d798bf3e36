// Hopper's barriers and box copies, with the rules of their use. A copy is done as soon as it
// starts.

#include <bit>

#include "core/errors.h"
#include "emulator/scheduler.h"
#include "kernel/pipeline.h"
#include "stridon/export.h"

namespace stridon::kernel {
namespace {

void end_lap_if_complete(Barrier* barrier) {
  if (barrier->missing != 0 || barrier->bytes != 0) return;
  barrier->missing = barrier->arrivals;
  barrier->lap ^= 1U;
}

void check_rules(const TensorMap& map) {
  require<Error>(reinterpret_cast<std::uintptr_t>(map.address) % 16 == 0,
                 "a mapped tensor is unaligned");
  require<Error>(std::has_single_bit(map.box[0]) && map.box[0] >= 8 && map.box[0] <= 64,
                 "a box has lines of {} elements", map.box[0]);
  for (int axis = 0; axis < 5; ++axis) {
    const u64 stride = axis == 0 ? 0 : map.strides[axis - 1];
    require<Error>(
        map.extents[axis] - 1 < u64{1} << 32 && stride % 16 == 0 && stride < u64{1} << 40,
        "axis {} of a map has the extent {} and the stride {}", axis, map.extents[axis], stride);
    require<Error>(map.box[axis] >= 1 && map.box[axis] <= TensorMap::widest_box &&
                       map.steps[axis] >= 1 && map.steps[axis] <= TensorMap::most_steps,
                   "axis {} of a box has the extent {} and the step {}", axis, map.box[axis],
                   map.steps[axis]);
  }
}

}  // namespace

STRIDON_API void arrive(Barrier* barrier) {
  require<Error>(barrier->missing != 0, "a barrier has too many arrivals");
  --barrier->missing;
  end_lap_if_complete(barrier);
}

STRIDON_API void wait_out(Barrier* barrier, int parity) {
  test::wait_for_change(barrier->lap, parity);
}

STRIDON_API void start_box_copy(void* to, const TensorMap& map, const int (&corner)[5],
                                Barrier* barrier) {
  check_rules(map);
  const auto first = static_cast<int>(static_cast<u8*>(to) - aligned_shared_memory());
  require<Error>(first % 128 == 0 && corner[0] % 8 == 0, "a box is unaligned");
  const Swizzle swizzle = Swizzle::of(2 * map.box[0]);
  int offset = first;
  for (int line = 0;; ++line) {
    const auto* from = static_cast<const u8*>(map.address);
    bool found = true;
    int rest = line;
    for (int axis = 1; axis < 5; ++axis) {
      const int count = divide_up<int>(map.box[axis], map.steps[axis]);
      const auto index = static_cast<u64>(i64{corner[axis]} + i64{rest % count} * map.steps[axis]);
      found = found && index < map.extents[axis];
      if (found) from += index * map.strides[axis - 1];
      rest /= count;
    }
    if (rest != 0) break;
    for (i64 index = corner[0]; index < corner[0] + map.box[0]; ++index, offset += 2) {
      *reinterpret_cast<u16*>(aligned_shared_memory() + swizzle(offset)) =
          found && static_cast<u64>(index) < map.extents[0]
              ? reinterpret_cast<const u16*>(from)[index]
              : 0;
    }
  }
  barrier->bytes -= offset - first;
  end_lap_if_complete(barrier);
}

}  // namespace stridon::kernel
