#pragma once

#include "ops/launch.h"
#include "ops/reduce/teams_kernel.h"

namespace stridon {

/// What teams are to share out.
struct TeamWork {
  bool along_rows = true;
  std::int64_t items = 1;
  std::int64_t steps = 1;  ///< Vectors in an item.
  int vector_bytes = 16;
  int most_steps = 4;  ///< For a member, if teams may be so large.
};

/// Teams as small as keep the device busy, since merging costs more than reading.
inline kernel::Teams choose_teams(const TeamWork& work, int threads, const DeviceInfo& device) {
  // Neighbouring threads should read at least two sectors together.
  const int together = std::min(2 * kernel::sector_bytes / work.vector_bytes, 16);
  const int largest =
      work.along_rows ? threads : threads / std::min(together, power_of_two(work.items));
  int size = power_of_two(divide_up<std::int64_t>(work.steps, work.most_steps));
  if (work.along_rows) size = std::max(size, std::min(together, power_of_two(work.steps) / 2));
  while (work.items * size < std::int64_t{512} * device.processors && 2 * size < work.steps &&
         size < largest) {
    size *= 2;
  }
  const auto bits = [](int value) { return std::countr_zero(static_cast<unsigned>(value)); };
  size = std::min(size, largest);
  return {bits(size), bits(threads / size)};
}

/// The values of shared memory that Member::merge needs for each of a member's own.
inline int merging_places(const kernel::Teams& teams, bool along_rows, const DeviceInfo& device) {
  const int wave_bits = std::countr_zero(static_cast<unsigned>(device.wave_size));
  const int sharers = teams.size() >> teams.bits_in_wave(along_rows, wave_bits);
  return sharers == 1 ? 0 : sharers * teams.count();
}

}  // namespace stridon
