// What kernel/platform_host.h leaves to the emulator. Loaded kernels find these in the executable.
//
// A new wave operation takes a record of one lane's operands and results, and a function that
// works out every lane's results from all the records.

#include "emulator/scheduler.h"
#include "kernel/platform_host.h"
#include "stridon/export.h"

namespace stridon::kernel {
namespace {

using Records = std::span<void* const>;

struct Shuffle {
  u32 word;
  int source;
  u32 result = 0;

  static void complete(Records lanes) {
    constexpr u32 undefined = 0xffbadbadU;  // What a lane that has returned passes: a NaN.
    for (void* const record : lanes) {
      if (record == nullptr) continue;
      Shuffle& lane = *static_cast<Shuffle*>(record);
      const auto* from = static_cast<const Shuffle*>(lanes[lane.source & (lanes.size() - 1)]);
      lane.result = from == nullptr ? undefined : from->word;
    }
  }
};

struct Ballot {
  bool vote;
  u64 result = 0;

  static void complete(Records lanes) {
    u64 votes = 0;
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      if (lanes[lane] != nullptr) votes |= u64{static_cast<Ballot*>(lanes[lane])->vote} << lane;
    }
    for (void* const record : lanes) {
      if (record != nullptr) static_cast<Ballot*>(record)->result = votes;
    }
  }
};

}  // namespace

STRIDON_API int thread_index() { return test::running_thread().thread; }
STRIDON_API int block_size() { return test::running_thread().launch->threads; }
STRIDON_API int block_index() { return test::running_thread().block; }
STRIDON_API int block_count() { return test::running_thread().launch->blocks; }
STRIDON_API void* shared_memory() { return test::running_thread().shared_memory; }

/// The kernel compiler turns each sync_block() into a call of this.
STRIDON_API void sync_block_at(const char* site) { test::wait_for_block(site); }
STRIDON_API void sync_block() { sync_block_at("in the portability layer"); }

STRIDON_API void sync_wave() {
  static constexpr test::WaveOperation operation{"sync_wave", [](Records /*lanes*/) {}};
  test::wait_for_wave(operation, nullptr);
}

STRIDON_API u32 shuffle_word(u32 word, int source) {
  static constexpr test::WaveOperation operation{"a shuffle", Shuffle::complete};
  Shuffle record{word, source};
  test::wait_for_wave(operation, &record);
  return record.result;
}

STRIDON_API u64 ballot_bits(bool vote) {
  static constexpr test::WaveOperation operation{"a ballot", Ballot::complete};
  Ballot record{vote};
  test::wait_for_wave(operation, &record);
  return record.result;
}

}  // namespace stridon::kernel
