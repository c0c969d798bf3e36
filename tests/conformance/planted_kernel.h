// A correct kernel, and its twins with one flaw each. A block reverses one row of `planted_width`
// words, a thread for each word: it swaps the waves through shared memory, then the lanes.

#pragma once

#include "kernel/lanes.h"

namespace stridon::kernel {

enum class Flaw : i32 {
  none,
  writes_before_output,
  writes_after_output,
  writes_after_workspace,
  writes_after_shared_memory,
  writes_input,
  reads_after_input,
  reads_misaligned_vector,
  skips_an_element,
  trusts_workspace,
  trusts_shared_memory,
  lacks_block_barrier,
  lacks_wave_barrier,
  depends_on_block_order,
  splits_block_barrier,
  splits_wave_operation,
  leaves_lanes_at_barrier,
};

inline constexpr int planted_width = 128;

struct PlantedRows {
  int count;
};

/// `src` points at the end of the first row. Shared memory holds two rows, and `scratch` a word.
template <int Planted>
void planted_reverse(const PlantedRows& rows, u32* src, u32* dst, u32* scratch) {
  constexpr auto flaw = static_cast<Flaw>(Planted);
  const int thread = thread_index();
  const int item = block_index() * planted_width + thread;
  const int items = rows.count * planted_width;
  u32* const words = src - (planted_width - 1);
  u32* const by_wave = shared<u32>();
  u32* const by_lane = by_wave + planted_width;

  u32 word = words[item];
  if (flaw == Flaw::reads_after_input && words[item + 1] == word) word = words[item + 1];
  if (flaw == Flaw::reads_misaligned_vector && item == 0) word = load<4>(words)[0];
  if (flaw == Flaw::trusts_workspace) word += *scratch;
  if (flaw == Flaw::trusts_shared_memory) word += by_wave[thread];
  by_wave[thread] = word;

  if (flaw == Flaw::splits_block_barrier && wave_index() == 0) {
    sync_block();  // NOLINT(bugprone-branch-clone)
  } else if (flaw != Flaw::lacks_block_barrier) {
    if (flaw == Flaw::leaves_lanes_at_barrier && lane_index() == 0) sync_wave();
    sync_block();
  }
  by_lane[thread] = by_wave[thread ^ (planted_width - wave_size)];

  if (flaw == Flaw::splits_wave_operation && lane_index() == 0) {
    ballot(true);
  } else if (flaw != Flaw::lacks_wave_barrier) {
    sync_wave();
  }
  if (flaw != Flaw::skips_an_element || item != 5) dst[item] = by_lane[thread ^ (wave_size - 1)];

  if (thread != 0) return;
  // The last block's word is right if that block runs last.
  if (flaw == Flaw::depends_on_block_order) dst[(rows.count - 1) * planted_width] = dst[item];
  if (flaw == Flaw::writes_before_output) dst[-1] = 0;
  if (flaw == Flaw::writes_after_output) dst[items] = 0;
  if (flaw == Flaw::writes_after_workspace) scratch[1] = 0;
  if (flaw == Flaw::writes_after_shared_memory) by_lane[planted_width] = 0;
  if (flaw == Flaw::writes_input) words[item] = ~word;
}

}  // namespace stridon::kernel
