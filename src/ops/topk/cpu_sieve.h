// Collects the elements of a row that pass a cutoff, in order of position.
//
// If k is small beside the row, the row is dealt into groups, and one pass finds the best key of
// each. The k-th best of those cannot beat the row's k-th best, so it is a safe cutoff, and only
// blocks with a group that reaches it are read again. Whatever the data, fewer than k groups can
// beat it, which bounds what is collected.

#pragma once

#include <vector>

#include "ops/topk/cpu_cutoff.h"

namespace stridon::topk_cpu {

struct Grouping {
  int64_t depth = 0;   ///< The elements in a group.
  int64_t blocks = 0;  ///< None if groups would not pay. The row's last few elements are in none.

  Grouping() = default;

  Grouping(int64_t length, int64_t k, int64_t key_bytes, int64_t element_bytes) {
    // This balances the number of groups against the most that can be collected.
    depth = static_cast<int64_t>(std::sqrt(static_cast<float>(length) / static_cast<float>(k)));
    depth = std::min(depth, tile_keys / block_groups);
    // The scratch for a long row must be smaller than the row.
    const int64_t least_depth = length > 1 << 16 ? 4 * key_bytes / element_bytes : 3;
    if (depth >= least_depth) blocks = length / block_length();
    if (groups() < k) blocks = 0;
  }

  int64_t block_length() const { return depth * block_groups; }
  int64_t groups() const { return blocks * block_groups; }
  int64_t most_collected(int64_t k) const { return k * (depth + 1) + block_length(); }
};

template <class K>
class Sieve {
 public:
  /// With no groups, exactly the k best pass.
  Sieve(const Worker<K>& worker, const Row<K>& row, int64_t k, Grouping grouping)
      : worker_(worker), row_(row), grouping_(grouping) {
    if (k >= row.length) return;
    if (grouping.blocks == 0) {
      cutoff_ = find_cutoff(worker, row, k);
      return;
    }
    maxima_ = worker.new_keys(grouping.groups());
    worker.share(grouping.blocks, key_cost * static_cast<double>(grouping.block_length()),
                 [&](int64_t first, int64_t last) { find_maxima(first, last); });
    cutoff_ = {find_cutoff(worker, worker.row_of(maxima_, grouping.groups()), k).key, k};
  }

  /// Calls `sink(entries, count, place)` for each batch that passes, and returns the total.
  template <class Sink>
  int64_t collect(const Sink& sink) const {
    const int64_t chunk = 16 * std::max(tile_keys, 64 * grouping_.block_length());
    const int64_t chunks = divide_up(row_.length, chunk);
    if (!worker_.threaded || chunks < 8) return sift(0, row_.length, {0, cutoff_.ties}, sink).place;

    // A first pass counts each chunk's winners and ties, to tell the next where it starts.
    std::vector<Progress> starts(chunks);
    const auto for_each_chunk = [&](const auto& body) {
      worker_.share(chunks, key_cost * 16 * tile_keys, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) {
          body(i * chunk, std::min((i + 1) * chunk, row_.length), starts[i]);
        }
      });
    };
    for_each_chunk([&](int64_t first, int64_t last, Progress& counted) {
      counted = cutoff_.ties >= row_.length && cutoff_.key == least_key<K>
                    ? Progress{last - first, cutoff_.ties}
                    : sift(first, last, {0, cutoff_.ties}, [](Entries<K>, int64_t, int64_t) {});
    });
    Progress total{0, cutoff_.ties};
    for (Progress& start : starts) {
      const Progress counted = std::exchange(start, total);
      const int64_t ties = cutoff_.ties - counted.ties;
      const int64_t admitted = std::min(ties, total.ties);
      total = {total.place + counted.place - ties + admitted, total.ties - admitted};
    }
    for_each_chunk(
        [&](int64_t first, int64_t last, Progress start) { sift(first, last, start, sink); });
    return total.place;
  }

 private:
  struct Progress {
    int64_t place;  ///< Of the next element that passes.
    int64_t ties;   ///< That may still pass.
  };

  void find_maxima(int64_t first, int64_t last) const {
    const int64_t length = grouping_.block_length();
    if (row_.step == 1 && row_.loops.group_maxima != nullptr) {
      return row_.loops.group_maxima(row_.at(first * length), last - first, grouping_.depth,
                                     row_.largest, maxima_ + first * block_groups);
    }
    for (int64_t block = first; block < last; ++block) {
      row_.for_each_tile(block * length, (block + 1) * length, [&](const K* keys, auto...) {
        worker_.loops.identity.group_maxima(keys, 1, grouping_.depth, true,
                                            maxima_ + block * block_groups);
      });
    }
  }

  /// The next stretch of [first, last) that may hold an element that passes. `first` starts a
  /// block.
  std::pair<int64_t, int64_t> next_stretch(int64_t first, int64_t last, Cutoff<K> cutoff) const {
    const int64_t length = grouping_.block_length();
    // A shallow block is quicker to read than to skip.
    if (grouping_.depth < 16 || first >= grouping_.blocks * length) return {first, last};
    const K least = cutoff.key + (cutoff.ties == 0 && cutoff.key != most_key<K> ? 1 : 0);
    const int64_t end = std::min(divide_up(last, length), grouping_.blocks) * block_groups;
    const int64_t block =
        worker_.loops.find(maxima_, first / length * block_groups, end, least) / block_groups;
    return {std::min(block * length, last), std::min((block + 1) * length, last)};
  }

  template <class Sink>
  Progress sift(int64_t first, int64_t last, Progress progress, const Sink& sink) const {
    alignas(64) std::array<K, 2 * tile_keys + slack> keys;
    alignas(64) std::array<K, 2 * tile_keys + slack> positions;
    const Entries<K> batch{keys.data(), positions.data()};
    int64_t held = 0;
    const auto flush = [&] {
      sink(batch, held, progress.place);
      progress.place += std::exchange(held, 0);
    };
    Cutoff<K> cutoff{cutoff_.key, progress.ties};
    while (first < last) {
      const auto [from, to] = next_stretch(first, last, cutoff);
      row_.for_each_tile(from, to, [&](const K* tile, int64_t position, int64_t count) {
        held += worker_.loops.keep(tile, nullptr, position, count, cutoff, batch + held);
        if (held >= tile_keys) flush();
      });
      first = to;
    }
    flush();
    return {progress.place, cutoff.ties};
  }

  const Worker<K>& worker_;
  const Row<K>& row_;
  Grouping grouping_;
  K* maxima_ = nullptr;
  Cutoff<K> cutoff_{least_key<K>, row_.length};
};

}  // namespace stridon::topk_cpu
