// Sorts a row of 8- or 16-bit elements by counting, a byte of the key at a time, low byte first.

#pragma once

#include <vector>

#include "ops/topk/cpu_row.h"

namespace stridon::topk_cpu {

/// Whether counting is quicker than selecting and comparing.
inline bool counting_pays(int64_t length, int64_t k, int64_t element_bytes) {
  return element_bytes <= 2 && k > length - length / 8 &&
         length >= 256 * element_bytes * element_bytes && length <= most_key<std::int32_t>;
}

/// About the keys of scratch that counting_sort() takes.
inline int64_t counting_scratch(int64_t length, int64_t element_bytes) {
  return element_bytes * (length + length / 2 + 4 * slack);
}

/// Entries whose keys are cut to 16 bits.
template <class K>
struct ShortEntries {
  std::int16_t* keys;
  K* positions;
};

/// Orders entries stably by `digit(key)`. `visit(first, last, body)` calls `body(key, position)`
/// for each of a range of them.
template <class K, class Visit, class Digit>
ShortEntries<K> counting_pass(const Worker<K>& worker, int64_t count, Visit visit, Digit digit) {
  using Counts = std::array<std::uint32_t, 256>;
  const int64_t chunk = worker.threaded ? std::max<int64_t>(count / 256, 1 << 15) : count;
  std::pmr::vector<Counts> counts(divide_up(count, chunk), &worker.scratch);
  const auto for_each_entry = [&](auto body) {
    worker.share(std::ssize(counts), static_cast<double>(chunk), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        visit(i * chunk, std::min((i + 1) * chunk, count),
              [body, digit, own = counts[i].data()](std::int16_t key, K position) {
                body(own[digit(key)]++, key, position);
              });
      }
    });
  };
  for_each_entry([](auto...) {});
  std::uint32_t place = 0;
  for (std::size_t value = 0; value < 256; ++value) {
    for (Counts& own : counts) place += std::exchange(own[value], place);
  }
  const ShortEntries<K> ordered{reinterpret_cast<std::int16_t*>(worker.new_keys(count / 2)),
                                worker.new_keys(count)};
  for_each_entry([ordered](std::uint32_t to, std::int16_t key, K position) {
    ordered.keys[to] = key;
    ordered.positions[to] = position;
  });
  return ordered;
}

/// Hands the best `wanted` to `sink(entries, count, place)`, in batches.
template <class K, class Sink>
void counting_sort(const Worker<K>& worker, const Row<K>& row, int64_t wanted, const Sink& sink) {
  // Flipping a key's bits puts the best first. Its highest byte keeps the sign bit as it is.
  const int flip = row.element_bytes == 1 ? 0x7f : 0xff;
  ShortEntries<K> entries = counting_pass(
      worker, row.length,
      [&](int64_t first, int64_t last, const auto& body) {
        row.for_each_tile(first, last, [body](const K* keys, int64_t position, int64_t count) {
          for (int64_t i = 0; i < count; ++i) {
            body(static_cast<std::int16_t>(keys[i]), static_cast<K>(position + i));
          }
        });
      },
      [flip](std::int16_t key) { return static_cast<std::uint8_t>(key ^ flip); });
  if (row.element_bytes == 2) {
    entries = counting_pass(
        worker, row.length,
        [entries](int64_t first, int64_t last, auto body) {
          for (int64_t i = first; i < last; ++i) body(entries.keys[i], entries.positions[i]);
        },
        [](std::int16_t key) { return static_cast<std::uint8_t>((key >> 8) ^ 0x7f); });
  }
  worker.share(wanted, 4 * key_cost, [&](int64_t first, int64_t last) {
    Tile<K> keys;
    for (; first < last; first += tile_keys) {
      const int64_t count = std::min(tile_keys, last - first);
      std::copy_n(entries.keys + first, count, keys.data());
      sink(Entries<K>{keys.data(), entries.positions + first}, count, first);
    }
  });
}

}  // namespace stridon::topk_cpu
