// Sorts a list of entries, stably and best first. A list that fits the cache is quicksorted. For a
// longer one, a sample gives the keys that divide it into buckets. Each chunk of the list is
// partitioned by them in the cache, and then each bucket gathers its part of every chunk, in order,
// and is quicksorted. A heavily tied key gets a bucket of its own, which needs no sorting.

#pragma once

#include <memory>
#include <vector>

#include "ops/topk/cpu_cutoff.h"

namespace stridon::topk_cpu {

template <class K>
inline constexpr int64_t longest_quicksort = (512 << 10) / sizeof(K);
inline constexpr int64_t chunk_entries = 1 << 15;
/// About the nanoseconds that a sort takes for each entry.
inline constexpr double entry_cost = 4;

/// One thread's own entries, on the heap.
template <class K>
class EntryBuffer {
 public:
  /// Room for `count` entries. It forgets those that it held.
  Entries<K> reserve(int64_t count) {
    if (count + slack > capacity_) {
      capacity_ = count + count / 2 + slack;
      memory_ = std::make_unique_for_overwrite<K[]>(2 * capacity_);
    }
    return {memory_.get(), memory_.get() + capacity_};
  }

 private:
  std::unique_ptr<K[]> memory_;
  int64_t capacity_ = 0;
};

template <class K>
class BucketSort {
 public:
  BucketSort(const Worker<K>& worker, Entries<K> list, int64_t count)
      : worker_(worker), list_(list), count_(count), chunks_(divide_up(count, chunk_entries)) {
    choose_pivots();
    ends_.resize(chunks_ * buckets());
    worker.share(chunks_, entry_cost * chunk_entries, [&](int64_t first, int64_t last) {
      std::array<EntryBuffer<K>, 2> buffers;
      for (int64_t chunk = first; chunk < last; ++chunk) {
        const int64_t size = std::min(chunk_entries, count - chunk * chunk_entries);
        const Entries<K> entries = buffers[0].reserve(size);
        copy_entries(list + chunk * chunk_entries, size, entries);
        divide(chunk, entries, buffers[1].reserve(size), {0, size}, {0, buckets()});
      }
    });
  }

  template <class Sink>
  void finish(int64_t wanted, const Sink& sink) const {
    // A lone key's bucket may be huge, so that is shared out by chunks.
    std::vector<Task> tasks;
    int64_t place = 0;
    for (int64_t bucket = 0; bucket < buckets() && place < wanted; ++bucket) {
      for (int64_t chunk = 0; chunk < chunks_ && place < wanted;) {
        Task task{bucket, {chunk, chunk}, place, 0};
        for (; chunk < chunks_ && (task.count < chunk_entries || !is_lone(bucket)); ++chunk) {
          task.count += part(chunk, bucket).second;
        }
        task.chunks.last = chunk;
        tasks.push_back(task);
        place += task.count;
      }
    }
    worker_.share(std::ssize(tasks), entry_cost * chunk_entries, [&](int64_t first, int64_t last) {
      std::array<EntryBuffer<K>, 3> buffers;
      for (const Task& task : std::span(tasks).subspan(first, last - first)) {
        const int64_t count = std::min(task.count, wanted - task.place);
        sink(sort_bucket(task, count, buffers), count, task.place);
      }
    });
  }

 private:
  struct Range {
    int64_t first;
    int64_t last;
  };
  struct Task {
    int64_t bucket;
    Range chunks;
    int64_t place;
    int64_t count;
  };

  int64_t buckets() const { return std::ssize(pivots_) + 1; }

  bool is_lone(int64_t bucket) const {
    const K high = bucket == 0 ? most_key<K> : pivots_[bucket - 1];
    return high == (bucket + 1 == buckets() ? least_key<K> : pivots_[bucket] + 1);
  }

  std::pair<Entries<K>, int64_t> part(int64_t chunk, int64_t bucket) const {
    const int64_t first = bucket == 0 ? 0 : ends_[(bucket - 1) * chunks_ + chunk];
    return {list_ + (chunk * chunk_entries + first), ends_[bucket * chunks_ + chunk] - first};
  }

  void choose_pivots() {
    constexpr int64_t samples_per_bucket = 16;
    const int64_t samples = samples_per_bucket * std::clamp<int64_t>(2 * chunks_, 16, 1024);
    const Entries<K> sample{sample_keys(worker_, worker_.row_of(list_.keys, count_), samples),
                            worker_.new_keys(samples)};
    const Entries<K> sorted = worker_.new_entries(samples);
    worker_.loops.sort(sample, worker_.new_entries(samples), samples, samples, sorted);
    const auto add = [&](K pivot) {
      if (pivot < (pivots_.empty() ? most_key<K> : pivots_.back())) pivots_.push_back(pivot);
    };
    for (int64_t i = samples_per_bucket; i < samples; i += samples_per_bucket) {
      const K key = sorted.keys[i];
      add(key);
      if (key == sorted.keys[i - 1] && key != least_key<K>) add(key - 1);
    }
  }

  /// Partitions the entries for some places of a chunk among some buckets, back into the list.
  void divide(int64_t chunk, Entries<K> entries, Entries<K> spare, Range places, Range among) {
    const int64_t count = places.last - places.first;
    if (among.last - among.first == 1) {
      copy_entries(entries, count, list_ + (chunk * chunk_entries + places.first));
      ends_[among.first * chunks_ + chunk] = static_cast<std::uint16_t>(places.last);
      return;
    }
    const int64_t middle = std::midpoint(among.first, among.last);
    const int64_t above = worker_.loops.partition(entries, spare, count, pivots_[middle - 1]);
    const int64_t split = places.first + above;
    divide(chunk, entries, spare + (count - above), {places.first, split}, {among.first, middle});
    divide(chunk, spare, entries + above, {split, places.last}, {middle, among.last});
  }

  Entries<K> sort_bucket(const Task& task, int64_t wanted,
                         std::array<EntryBuffer<K>, 3>& buffers) const {
    const Entries<K> entries = buffers[0].reserve(task.count);
    for (int64_t chunk = task.chunks.first, held = 0; chunk < task.chunks.last; ++chunk) {
      const auto [from, count] = part(chunk, task.bucket);
      copy_entries(from, count, entries + held);
      held += count;
    }
    if (is_lone(task.bucket)) return entries;
    const Entries<K> sorted = buffers[1].reserve(task.count);
    worker_.loops.sort(entries, buffers[2].reserve(task.count), task.count, wanted, sorted);
    return sorted;
  }

  const Worker<K>& worker_;
  Entries<K> list_;
  int64_t count_;
  int64_t chunks_;
  std::vector<K> pivots_;  ///< Descending. Bucket b has what is left of the keys above pivot b.
  std::vector<std::uint16_t> ends_;  ///< For each bucket, where its part of each chunk ends.
};

/// About the keys of scratch that sort_list() takes. A bucket sort's buffers belong to its threads.
template <class K>
int64_t sort_scratch(int64_t count) {
  return count > longest_quicksort<K> ? 0 : 4 * (count + 2 * slack);
}

/// Hands the best `wanted` to `sink(entries, count, place)`, in batches. Overwrites the list.
template <class K, class Sink>
void sort_list(const Worker<K>& worker, Entries<K> list, int64_t count, int64_t wanted,
               const Sink& sink) {
  if (count > longest_quicksort<K> || (worker.threaded && wanted > chunk_entries)) {
    return BucketSort(worker, list, count).finish(wanted, sink);
  }
  const Entries<K> sorted = worker.new_entries(count);
  worker.loops.sort(list, worker.new_entries(count), count, wanted, sorted);
  sink(sorted, wanted, 0);
}

}  // namespace stridon::topk_cpu
