// On Hopper, a block's first groups of four waves multiply, and the others load. They hand each
// other the slots of rings in shared memory.

#pragma once

#include "kernel/portability.h"

#ifdef __CUDACC_RTC__
#include "kernel/platform_hopper_cuda.h"  // IWYU pragma: export
#else
#include "kernel/platform_hopper_host.h"  // IWYU pragma: export
#endif

namespace stridon::kernel {

inline constexpr int group_waves = 4;
inline constexpr int group_threads = 128;

struct Crew {
  i32 multipliers;  ///< Groups, as are the loaders.
  i32 loaders;
  /// For each thread, or 0 if all keep what they start with.
  i32 multiplier_registers;
  i32 loader_registers;

  constexpr int threads() const { return (multipliers + loaders) * group_threads; }
};

/// Where a ring's slots lie in shared memory. Each has a barrier for being full, and one for being
/// free.
struct RingPlace {
  i32 first;
  i32 slot_bytes;
  i32 slots;
  i32 barriers;

  constexpr int barriers_end() const { return barriers + 2 * slots * int{sizeof(Barrier)}; }
};

inline Barrier* barrier_at(int offset) {
  return reinterpret_cast<Barrier*>(aligned_shared_memory() + offset);
}

/// How a wave arrives at a ring's barriers. Where threads themselves fill the slots, each arrives,
/// since race checkers do not follow one lane that speaks for the others.
template <bool EachThread>
struct Arrival {
  static constexpr int for_a_wave = EachThread ? 32 : 1;

  static void at(Barrier* barrier) {
    if constexpr (!EachThread) sync_wave();
    if (EachThread || lane_index() == 0) arrive(barrier);
  }
};

/// A thread's place in a ring.
struct Ring {
  const RingPlace& place;
  int slot = 0;
  int lap = 0;

  /// For all threads of the block, ahead of run_crew().
  static void set_up_barriers(const RingPlace& place, int fillers, int users) {
    for (int i = thread_index(); i < 2 * place.slots; i += block_size()) {
      set_up(barrier_at(place.barriers) + i, i % 2 == 0 ? fillers : users);
    }
  }

  int offset() const { return place.first + slot * place.slot_bytes; }
  Barrier* full() const { return barrier_at(place.barriers) + 2 * slot; }
  Barrier* free() const { return full() + 1; }

  void wait_until_free() const { wait_out(free(), lap ^ 1); }
  void wait_until_full() const { wait_out(full(), lap); }

  void advance() {
    if (++slot < place.slots) return;
    slot = 0;
    lap ^= 1;
  }
};

/// Calls `multiply(wave)` or `load(wave)`, with waves counted within each role.
template <Crew Roles, class Multiply, class Load>
void run_crew(const Multiply& multiply, const Load& load) {
  publish_shared_memory();
  sync_block();
  wait_for_earlier_launches();
  const int wave = uniform(wave_index());
  if (wave < Roles.multipliers * group_waves) {
    if constexpr (Roles.loader_registers != 0) raise_group_registers<Roles.multiplier_registers>();
    multiply(wave);
  } else {
    if constexpr (Roles.loader_registers != 0) lower_group_registers<Roles.loader_registers>();
    load(wave - Roles.multipliers * group_waves);
  }
}

}  // namespace stridon::kernel
