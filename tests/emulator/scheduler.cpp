#include "emulator/scheduler.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/errors.h"
#include "emulator/fiber.h"
#include "emulator/shared_memory.h"

namespace stridon::test {
namespace {

constexpr int max_wave_size = 64;

enum class Status : std::uint8_t {
  ready,
  waits_for_wave,
  waits_for_block,
  waits_for_change,
  returned
};

struct Thread {
  std::unique_ptr<Fiber> fiber;
  Status status = Status::ready;
  const char* barrier = nullptr;
  const WaveOperation* operation = nullptr;
  void* record = nullptr;
  const std::uint8_t* watched = nullptr;
  std::uint8_t old_value = 0;

  bool can_run() const {
    return status == Status::ready || (status == Status::waits_for_change && *watched != old_value);
  }

  std::string place() const {
    return status == Status::waits_for_wave ? operation->name
                                            : formatted("sync_block ({})", barrier);
  }
};

// One grid runs at a time. Fibers outlive it, to serve the next.
std::mutex running;
std::vector<Thread> threads;
ThreadState current;

void suspend_as(Status status) {
  Thread& thread = threads[current.thread];
  thread.status = status;
  thread.fiber->suspend();
}

void serve_blocks() {
  for (;;) {
    current.launch->entry(current.launch->parameters);
    suspend_as(Status::returned);
  }
}

int in_order(int step, int count, bool reverse) { return reverse ? count - 1 - step : step; }

[[noreturn]] void fail_to_meet(const Thread& a, const Thread& b) {
  fail<Error>("in block {}, thread {} waits at {}, but thread {} at {}", current.block,
              &a - threads.data(), a.place(), &b - threads.data(), b.place());
}

std::span<Thread>::iterator first_watcher(std::span<Thread> some) {
  return std::ranges::find(some, Status::waits_for_change, &Thread::status);
}

void wake(std::span<Thread> waiting) {
  for (Thread& thread : waiting) {
    if (thread.status != Status::returned) thread.status = Status::ready;
  }
}

/// Completes the operation that the lanes wait at, if there is one.
bool release_wave(std::span<Thread> lanes) {
  const auto first = std::ranges::find(lanes, Status::waits_for_wave, &Thread::status);
  if (first == lanes.end() || first_watcher(lanes) != lanes.end()) return false;
  std::array<void*, max_wave_size> records{};
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
    const Thread& thread = lanes[lane];
    if (thread.status == Status::returned) continue;
    if (thread.status != Status::waits_for_wave || thread.operation != first->operation) {
      fail_to_meet(*first, thread);
    }
    records[lane] = thread.record;
  }
  first->operation->complete(std::span(records).first(lanes.size()));
  wake(lanes);
  return true;
}

/// Lets the threads past sync_block(), if all wait there. Returns whether any can run.
bool release_block(std::span<Thread> block) {
  if (const auto stuck = first_watcher(block); stuck != block.end()) {
    require<Error>(std::ranges::any_of(block, &Thread::can_run),
                   "in block {}, thread {} waits at a barrier that nothing will open",
                   current.block, stuck - block.begin());
    return true;
  }
  const auto first = std::ranges::find(block, Status::waits_for_block, &Thread::status);
  if (first == block.end()) return false;
  for (const Thread& thread : block) {
    if (thread.status == Status::waits_for_block && thread.barrier != first->barrier &&
        std::strcmp(thread.barrier, first->barrier) != 0) {
      fail_to_meet(*first, thread);
    }
  }
  wake(block);
  return true;
}

/// Until each lane has returned or waits for another wave.
void run_wave(const GridLaunch& launch, int wave) {
  const int first = wave * launch.wave_size;
  const std::span lanes = std::span(threads).subspan(first, launch.wave_size);
  do {
    for (int step = 0; step < launch.wave_size; ++step) {
      const int lane = in_order(step, launch.wave_size, launch.schedule.reverse_lanes);
      if (!lanes[lane].can_run()) continue;
      current.thread = first + lane;
      lanes[lane].fiber->resume();
    }
  } while (release_wave(lanes));
}

void run_block(const GridLaunch& launch) {
  const std::span block = std::span(threads).first(launch.threads);
  for (Thread& thread : block) thread.status = Status::ready;
  const int waves = launch.threads / launch.wave_size;
  do {
    for (int step = 0; step < waves; ++step) {
      run_wave(launch, in_order(step, waves, launch.schedule.reverse_waves));
    }
  } while (release_block(block));
}

}  // namespace

void run_grid(const GridLaunch& launch) {
  const std::scoped_lock lock(running);
  while (std::ssize(threads) < launch.threads) {
    threads.push_back({std::make_unique<Fiber>(serve_blocks)});
  }
  SharedMemory shared(launch.shared_bytes, launch.schedule.shared_poison);
  current = {.launch = &launch, .shared_memory = shared.data()};
  try {
    for (int step = 0; step < launch.blocks; ++step) {
      current.block = in_order(step, launch.blocks, launch.schedule.reverse_blocks);
      shared.forget_contents();
      run_block(launch);
    }
  } catch (const Error&) {
    threads.clear();  // Their fibers are in the middle of the kernel.
    throw;
  }
  shared.require_intact_guards();
}

const ThreadState& running_thread() { return current; }

void wait_for_block(const char* site) {
  threads[current.thread].barrier = site;
  suspend_as(Status::waits_for_block);
}

void wait_for_change(const std::uint8_t& byte, std::uint8_t value) {
  if (byte != value) return;
  threads[current.thread].watched = &byte;
  threads[current.thread].old_value = value;
  suspend_as(Status::waits_for_change);
}

void* tile_record(std::span<void* const> records, int lane) {
  require<Error>(records.size() == 32 && records[lane] != nullptr, "a matrix tile takes 32 lanes");
  return records[lane];
}

void wait_for_wave(const WaveOperation& operation, void* record) {
  Thread& thread = threads[current.thread];
  thread.operation = &operation;
  thread.record = record;
  suspend_as(Status::waits_for_wave);
}

}  // namespace stridon::test
