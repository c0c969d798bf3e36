// What the steps of cpu_rows share: a row as a source of keys, and the means to work on it.

#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <memory_resource>
#include <utility>

#include "device/cpu/threads.h"
#include "ops/topk/cpu_loops.h"

namespace stridon::topk_cpu {

using kernel::divide_up;

/// Elements become keys this many at a time, in the first-level cache.
inline constexpr int64_t tile_keys = 1024;
/// About the nanoseconds that a pass takes for each key.
inline constexpr double key_cost = 0.15;

template <class K>
using Tile = std::array<K, tile_keys + slack>;

template <class K>
struct Row {
  const std::uint8_t* elements;
  int64_t length;
  int64_t step;  ///< In elements.
  int64_t element_bytes;
  bool largest;
  ElementLoops<K> loops;

  const std::uint8_t* at(int64_t position) const {
    return elements + position * step * element_bytes;
  }

  void read(int64_t first, int64_t count, K* keys) const {
    loops.to_keys(at(first), step, count, largest, keys);
  }

  /// Calls `body(keys, position, count)` for each tile of [first, last).
  template <class Body>
  void for_each_tile(int64_t first, int64_t last, const Body& body) const {
    alignas(64) Tile<K> keys;
    for (; first < last; first += tile_keys) {
      const int64_t count = std::min(tile_keys, last - first);
      read(first, count, keys.data());
      body(keys.data(), first, count);
    }
  }
};

/// The loops, scratch memory and threads for one row.
template <class K>
struct Worker {
  const KeyLoops<K>& loops;
  std::pmr::monotonic_buffer_resource& scratch;
  bool threaded;

  K* new_keys(int64_t count) const {
    return static_cast<K*>(scratch.allocate((count + slack) * sizeof(K), 64));
  }
  Entries<K> new_entries(int64_t count) const { return {new_keys(count), new_keys(count)}; }

  Row<K> row_of(const K* keys, int64_t count) const {
    return {reinterpret_cast<const std::uint8_t*>(keys), count, 1, sizeof(K), true, loops.identity};
  }

  template <class Body>
  void share(int64_t count, double item_cost, const Body& body) const {
    if (threaded) return parallel_for(count, item_cost, std::cref(body));
    body(0, count);
  }
};

template <class K>
void copy_entries(Entries<K> from, int64_t count, Entries<K> to) {
  std::memcpy(to.keys, from.keys, count * sizeof(K));
  std::memcpy(to.positions, from.positions, count * sizeof(K));
}

}  // namespace stridon::topk_cpu
