// Finds the k-th best key of a row. A short row is quickselected. For a long one, a sample gives
// two keys that almost surely bracket the answer, and one pass counts the keys outside and keeps
// those between. If the sample misleads, further passes halve the range of keys until they fit.

#pragma once

#include <atomic>
#include <cmath>
#include <mutex>
#include <numeric>

#include "ops/topk/cpu_row.h"

namespace stridon::topk_cpu {

inline constexpr int64_t longest_quickselect = 4096;

/// How a long row is sampled.
struct Sampling {
  int64_t samples;
  int64_t margin;    ///< In ranks of the sample, on each side: 3.5 standard deviations.
  int64_t capacity;  ///< Twice the keys that should lie between.

  explicit Sampling(int64_t length, int64_t k) {
    const double root = std::cbrt(static_cast<double>(length));
    const double share = static_cast<double>(k) / static_cast<double>(length);
    samples = length / static_cast<int64_t>(3 * root);
    margin = 3 + static_cast<int64_t>(
                     3.5 * std::sqrt(static_cast<double>(samples) * share * (1 - share)));
    capacity = std::min(4 * margin * (length / samples), length - 1);
  }
};

/// About the keys of scratch that find_cutoff() takes.
inline int64_t cutoff_scratch(int64_t length, int64_t k) {
  if (length <= longest_quickselect) return 2 * (length + 2 * slack);
  const Sampling sampling(length, k);
  return 3 * sampling.samples + sampling.capacity + 6 * slack +
         cutoff_scratch(sampling.capacity / 2, sampling.capacity / 4);
}

template <class K>
K* sample_keys(const Worker<K>& worker, const Row<K>& row, int64_t samples) {
  K* const sample = worker.new_keys(samples);
  const int64_t stride = row.length / samples;
  worker.share(samples, 10, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) row.read(sample_place(i, stride), 1, sample + i);
  });
  return sample;
}

template <class K>
std::pair<K, K> guess_bracket(const Worker<K>& worker, const Row<K>& row, int64_t k,
                              const Sampling& sampling) {
  const int64_t samples = sampling.samples;
  const K* const sample = sample_keys(worker, row, samples);
  K* const keys = worker.new_keys(samples);
  K* const spare = worker.new_keys(samples);
  const auto key_at = [&](int64_t rank) {
    if (rank < 1) return most_key<K>;
    if (rank > samples) return least_key<K>;
    std::copy_n(sample, samples, keys);
    return worker.loops.select(keys, spare, samples, rank).key;
  };
  const int64_t expected = k / (row.length / samples);
  return {key_at(expected + sampling.margin),
          key_at(std::min(expected - sampling.margin, samples))};
}

/// The keys between go to `room` in no fixed order, if they fit. Also returns how many there are.
template <class K>
std::pair<Tally, int64_t> bracket_row(const Worker<K>& worker, const Row<K>& row, K low, K high,
                                      std::span<K> room) {
  Tally total;
  std::mutex adding;
  std::atomic<int64_t> size = 0;
  worker.share(row.length, key_cost, [&](int64_t first, int64_t last) {
    Tally tally;
    std::array<K, 2 * tile_keys + slack> between;
    int64_t held = 0;
    row.for_each_tile(first, last, [&](const K* keys, int64_t position, int64_t count) {
      held += worker.loops.bracket(keys, count, low, high, tally, &between[held]);
      if (held < tile_keys && position + count != last) return;
      const int64_t place = size.fetch_add(held, std::memory_order_relaxed);
      if (place + held <= std::ssize(room)) std::copy_n(between.data(), held, room.data() + place);
      held = 0;
    });
    const std::scoped_lock lock(adding);
    total = {total.above + tally.above, total.from_high + tally.from_high,
             total.from_low + tally.from_low};
  });
  return {total, size};
}

template <class K>
Cutoff<K> find_cutoff(const Worker<K>& worker, const Row<K>& row, int64_t k) {
  if (row.length <= longest_quickselect) {
    K* const keys = worker.new_keys(row.length);
    row.read(0, row.length, keys);
    return worker.loops.select(keys, worker.new_keys(row.length), row.length, k);
  }
  const Sampling sampling(row.length, k);
  const std::span room(worker.new_keys(sampling.capacity), sampling.capacity);
  auto [low, high] = guess_bracket(worker, row, k, sampling);
  // The answer is in [floor, ceiling]. So are the keys that rank after `before`, up to `through`.
  K floor = least_key<K>;
  K ceiling = most_key<K>;
  int64_t before = 0;
  int64_t through = row.length;
  while (true) {
    const auto [tally, between] = bracket_row(worker, row, low, high, room);
    const int64_t above_low = tally.from_high + between;
    if (k <= tally.above) {
      std::tie(floor, through) = std::pair(high + 1, tally.above);
    } else if (k <= tally.from_high) {
      return {high, k - tally.above};
    } else if (k > tally.from_low) {
      std::tie(ceiling, before) = std::pair(low - 1, tally.from_low);
    } else if (k > above_low) {
      return {low, k - above_low};
    } else if (between <= sampling.capacity) {
      return find_cutoff(worker, worker.row_of(room.data(), between), k - tally.from_high);
    } else {
      std::tie(floor, through) = std::pair(low + 1, above_low);
      std::tie(ceiling, before) = std::pair(high - 1, tally.from_high);
    }
    const bool fits = through - before <= sampling.capacity;
    low = fits ? floor : std::midpoint(floor, ceiling);
    high = fits ? ceiling : low;
  }
}

/// The position of the last tie that a cutoff admits: the k-th best element itself.
template <class K>
int64_t locate(const Worker<K>& worker, const Row<K>& row, Cutoff<K> cutoff) {
  int64_t first = 0;
  // Ever shorter stretches are counted and skipped.
  int64_t stretch = row.length;
  while (stretch > tile_keys) {
    stretch = divide_up<int64_t>(stretch, 8);
    for (;; first += stretch) {
      Row<K> part = row;
      part.elements = row.at(first);
      part.length = std::min(stretch, row.length - first);
      const Tally tally = bracket_row(worker, part, cutoff.key, cutoff.key, {}).first;
      if (tally.from_high - tally.above >= cutoff.ties) break;
      cutoff.ties -= tally.from_high - tally.above;
    }
  }
  Tile<K> keys;
  Tile<K> positions;
  const int64_t count = std::min(stretch, row.length - first);
  row.read(first, count, keys.data());
  int64_t kept = worker.loops.keep(keys.data(), nullptr, first, count, cutoff,
                                   {keys.data(), positions.data()});
  while (keys[kept - 1] != cutoff.key) --kept;
  return positions[kept - 1];
}

}  // namespace stridon::topk_cpu
