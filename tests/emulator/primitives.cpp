// What kernel/platform_host.h leaves to the emulator. Loaded kernels find these in the executable.
//
// A new wave operation takes a record of one lane's operands and results, and a function that
// works out every lane's results from all the records.

#include <numeric>

#include "core/errors.h"
#include "emulator/scheduler.h"
#include "kernel/numbers.h"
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

template <class Record>
Record& record_of(Records lanes, int lane) {
  return *static_cast<Record*>(test::tile_record(lanes, lane));
}

struct BlockRead {
  Vector<u16, 8> row;
  int count;
  bool transposed;
  u32* words;

  static void complete(Records lanes) {
    for (int lane = 0; lane < 32; ++lane) {
      const auto& own = record_of<BlockRead>(lanes, lane);
      for (int block = 0; block < own.count; ++block) {
        Vector<u16, 2> pair{};
        for (int i = 0; i < 2; ++i) {
          int row = lane / 4;
          int column = lane % 4 * 2 + i;
          if (own.transposed) exchange(row, column);
          pair[i] = record_of<BlockRead>(lanes, 8 * block + row).row[column];
        }
        own.words[block] = bit_cast<u32>(pair);
      }
    }
  }
};

struct BlockProduct {
  float* sums;
  const u32* left;
  const u32* right;
  int depth;
  bool bfloat;

  float element(u32 word, int half) const {
    const auto bits = static_cast<u16>(word >> (16 * half));
    return bfloat ? widen(BFloat{bits}) : widen(Half{bits});
  }

  static void complete(Records lanes) {
    float left[16][16] = {};
    float right[8][16] = {};
    for (int lane = 0; lane < 32; ++lane) {
      const auto& own = record_of<BlockProduct>(lanes, lane);
      for (int i = 0; i < 2 * own.depth; ++i) {
        const int block = i / 2;
        const int upper = 2 * block;
        const int k = 8 * block + lane % 4 * 2 + i % 2;
        left[lane / 4][k] = own.element(own.left[upper], i % 2);
        left[lane / 4 + 8][k] = own.element(own.left[upper + 1], i % 2);
        right[lane / 4][k] = own.element(own.right[block], i % 2);
      }
    }
    for (int lane = 0; lane < 32; ++lane) {
      const auto& own = record_of<BlockProduct>(lanes, lane);
      for (int i = 0; i < 4; ++i) {
        const auto& row = left[lane / 4 + i / 2 * 8];
        const auto& column = right[lane % 4 * 2 + i % 2];
        own.sums[i] = static_cast<float>(std::inner_product(
            std::begin(row), std::end(row), std::begin(column), double{own.sums[i]}));
      }
    }
  }
};

}  // namespace

STRIDON_API void read_blocks(const void* row, int count, bool transposed, u32* words) {
  static constexpr test::WaveOperation operation{"a read of blocks", BlockRead::complete};
  BlockRead record{{}, count, transposed, words};
  if (lane_index() < 8 * count) {
    require<Error>(reinterpret_cast<std::uintptr_t>(row) % 16 == 0, "a block's row is unaligned");
    record.row = read<8>(static_cast<const u16*>(row));
  }
  test::wait_for_wave(operation, &record);
}

STRIDON_API void multiply_blocks(float* sums, const u32* left, const u32* right, int depth,
                                 bool bfloat) {
  static constexpr test::WaveOperation operation{"a product of blocks", BlockProduct::complete};
  BlockProduct record{sums, left, right, depth, bfloat};
  test::wait_for_wave(operation, &record);
}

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
