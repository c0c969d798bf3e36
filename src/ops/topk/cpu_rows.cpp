// For any problem, one row at a time. The k-th value is a cutoff (cpu_cutoff.h). For the k best, a
// sieve collects them, perhaps with a few more (cpu_sieve.h), and that list is sorted (cpu_sort.h)
// or trimmed; unsorted results are in order of position. Long sorts of 8- or 16-bit elements count
// instead (cpu_counting.h). Threads take whole rows if there are enough, and otherwise share each
// step of a row. Strided rows that lie side by side are first transposed, a panel at a time.

#include "ops/relayout/cpu_vectors.h"
#include "ops/relayout/cpu_walk.h"
#include "ops/topk/cpu_counting.h"
#include "ops/topk/cpu_results.h"
#include "ops/topk/cpu_sieve.h"
#include "ops/topk/cpu_sort.h"
#include "stridon/device.h"

namespace stridon {
namespace topk_cpu {
namespace {

// A row that needs more scratch than this has the workspace, and all the threads, to itself.
constexpr int64_t most_heap_bytes = 4 << 20;
constexpr int64_t stack_bytes = 32 << 10;
// Up to this, a row is still in the cache when its results are written.
constexpr int64_t cached_row_bytes = 512 << 10;

/// What is known before a run.
struct RowPlan {
  TopKProblem problem;
  Grouping grouping{};  ///< For a row of full length.
  int64_t scratch_bytes = 0;
  int64_t panel_rows = 0;
  double row_cost = 0;
};

template <class K>
Grouping grouping_for(const TopKProblem& problem, int64_t length) {
  return {length, problem.k, sizeof(K), bits(problem.dtype()) / 8};
}

template <class K>
int64_t scratch_keys(const TopKProblem& problem, const Grouping& grouping) {
  const int64_t k = problem.k;
  if (problem.mode == TopKMode::kth) return cutoff_scratch(problem.n, k);
  const int64_t element_bytes = bits(problem.dtype()) / 8;
  if (problem.mode == TopKMode::sorted && counting_pays(problem.n, k, element_bytes)) {
    return counting_scratch(problem.n, element_bytes);
  }
  const bool grouped = grouping.blocks != 0;
  const int64_t listed = grouped ? grouping.most_collected(k) : k;
  int64_t keys = grouping.groups() + 8 * slack;
  if (k < problem.n) keys += cutoff_scratch(grouped ? grouping.groups() : problem.n, k);
  if (problem.mode == TopKMode::unsorted) {
    return keys + (grouped ? 2 * listed + cutoff_scratch(listed, k) : 0);
  }
  return keys + 2 * listed + sort_scratch<K>(listed);
}

template <class K>
RowPlan plan_rows(const TopKProblem& problem) {
  RowPlan plan{problem, grouping_for<K>(problem, problem.n)};
  plan.scratch_bytes = scratch_keys<K>(problem, plan.grouping) * int64_t{sizeof(K)};
  plan.row_cost = 50 + key_cost * static_cast<double>(problem.n) +
                  (problem.mode == TopKMode::kth ? 0 : entry_cost * static_cast<double>(problem.k));
  if (problem.steps[x] != 1 && problem.rows.back().strides[x] == 1) {
    const int64_t element_bytes = bits(problem.dtype()) / 8;
    plan.panel_rows = std::min({problem.rows.back().extent, 128 / element_bytes,
                                2 * most_heap_bytes / (problem.n * element_bytes)});
  }
  return plan;
}

template <class K>
class RowRunner {
 public:
  RowRunner(const RowPlan& plan, Addresses at)
      : plan_(plan),
        problem_(plan.problem),
        operands_(problem_, at),
        loops_(loops_for<K>(problem_.dtype())) {}

  /// With no workspace, it finds its own scratch.
  void run(int64_t first, int64_t last, void* workspace, bool threaded) const {
    alignas(64) std::array<std::byte, stack_bytes> stack;
    std::unique_ptr<std::byte[]> heap;
    if (workspace == nullptr && plan_.scratch_bytes > stack_bytes) {
      heap = std::make_unique_for_overwrite<std::byte[]>(plan_.scratch_bytes);
      workspace = heap.get();
    }
    // Unusual data may need more than was planned, which then comes from the heap.
    std::pmr::monotonic_buffer_resource scratch(workspace != nullptr ? workspace : stack.data(),
                                                std::max(plan_.scratch_bytes, stack_bytes),
                                                std::pmr::new_delete_resource());
    const Worker<K> worker{*loops_.keys, scratch, threaded};
    if (plan_.panel_rows > 1) return run_panels(worker, first, last);
    for_each_position(problem_.rows, first, last, [&](const Offsets& row) {
      run_row(worker, row, operands_.elements(row), problem_.steps[x]);
    });
  }

 private:
  void run_panels(const Worker<K>& worker, int64_t first, int64_t last) const {
    const int64_t unit = operands_.element_bytes();
    // The extra line keeps the panel's rows out of each other's cache sets.
    const int64_t pitch = problem_.n * unit + 64;
    const auto panel = std::make_unique_for_overwrite<std::uint8_t[]>(plan_.panel_rows * pitch);
    const Offsets& strides = problem_.rows.back().strides;
    for_each_stretch(problem_.rows, first, last, [&](const Offsets& start, int64_t count) {
      for (int64_t done = 0; done < count; done += plan_.panel_rows) {
        const int64_t rows = std::min(plan_.panel_rows, count - done);
        const std::uint8_t* const corner = operands_.elements(start) + done * unit;
        const int64_t step = problem_.steps[x] * unit;
        worker.share(problem_.n, key_cost * static_cast<double>(rows),
                     [&](int64_t from, int64_t to) {
                       transpose(EvenRows{corner + from * step, step, to - from, rows, unit},
                                 &panel[from * unit], pitch);
                     });
        for (int64_t i = 0; i < rows; ++i) {
          run_row(worker, advanced(start, strides, done + i), &panel[i * pitch], 1);
        }
      }
    });
  }

  void run_row(const Worker<K>& worker, const Offsets& start, const std::uint8_t* elements,
               int64_t step) const {
    const Row<K> row{elements,         operands_.length(start), step, operands_.element_bytes(),
                     problem_.largest, loops_.elements};
    if (row.length < problem_.k) operands_.pad(start, row.length);
    if (problem_.k == 1 && !worker.threaded && step == 1 && row.length >= block_groups &&
        row.loops.find_best != nullptr) {
      K key;
      K position;
      row.loops.find_best(elements, row.length, row.largest, {&key, &position});
      operands_.write<K>(operands_.slots(start, 0, 1), {&key, &position});
    } else if (problem_.mode != TopKMode::kth) {
      if (row.length != 0) write_best(worker, start, row);
    } else if (row.length >= problem_.k) {
      Cutoff<K> cutoff = find_cutoff(worker, row, problem_.k);
      K position =
          operands_.is_shared(cutoff.key) ? static_cast<K>(locate(worker, row, cutoff)) : 0;
      operands_.write<K>(operands_.slots(start, 0, 1), {&cutoff.key, &position});
    }
    worker.scratch.release();
  }

  void write_best(const Worker<K>& worker, const Offsets& start, const Row<K>& row) const {
    const int64_t k = std::min(problem_.k, row.length);
    const bool sorted = problem_.mode == TopKMode::sorted;
    const bool cached =
        problem_.steps[x] == 1 && (!sorted || row.length * row.element_bytes <= cached_row_bytes);
    const auto write = [&](Entries<K> results, int64_t count, int64_t slot) {
      ResultLine line = operands_.slots(start, slot, count);
      line.cached = cached;
      operands_.write(line, results);
    };
    if constexpr (sizeof(K) == 4) {
      if (sorted && counting_pays(row.length, k, row.element_bytes))
        return counting_sort(worker, row, k, write);
    }
    const Grouping grouping =
        row.length == problem_.n ? plan_.grouping : grouping_for<K>(problem_, row.length);

    // Selecting from so few would cost as much as sorting them all.
    const int64_t passing = sorted && grouping.blocks == 0 && row.length <= 64 ? row.length : k;
    const Sieve<K> sieve(worker, row, passing, grouping);
    if (!sorted && grouping.blocks == 0) {
      sieve.collect(write);
      return;
    }
    const Entries<K> list =
        worker.new_entries(grouping.blocks == 0 ? passing : grouping.most_collected(k));
    const int64_t count = sieve.collect([&](Entries<K> batch, int64_t size, int64_t place) {
      copy_entries(batch, size, list + place);
    });
    if (sorted) return sort_list(worker, list, count, k, write);
    // NOLINTNEXTLINE(misc-const-correctness): keep() updates it.
    Cutoff<K> cutoff = find_cutoff(worker, worker.row_of(list.keys, count), k);
    write(list, worker.loops.keep(list.keys, list.positions, 0, count, cutoff, list), 0);
  }

  const RowPlan& plan_;
  const TopKProblem& problem_;
  Operands operands_;
  Loops<K> loops_;
};

template <class K>
Recipe make_recipe(const TopKProblem& problem) {
  const RowPlan plan = plan_rows<K>(problem);
  Recipe recipe{problem.mode == TopKMode::kth || plan.grouping.blocks == 0
                    ? "whole rows"
                    : formatted("groups of {}", plan.grouping.depth)};
  std::vector<Slot> slots = problem.slots;
  slots.push_back(plan.scratch_bytes > most_heap_bytes ? recipe.reserve(plan.scratch_bytes)
                                                       : Slot{});
  recipe.run_on_host(slots, [plan](Addresses at) {
    const RowRunner<K> runner(plan, at);
    const int64_t rows = plan.problem.row_count();
    const bool few_long_rows = rows < thread_count() && plan.row_cost > 50'000;
    if (at.back() != nullptr || few_long_rows)
      return runner.run(0, rows, at.back(), thread_count() > 1);
    parallel_for(rows, plan.row_cost,
                 [&](int64_t first, int64_t last) { runner.run(first, last, nullptr, false); });
  });
  return recipe;
}

}  // namespace
}  // namespace topk_cpu

Proposal cpu_rows(const TopKProblem& problem, const DeviceInfo& /*device*/) {
  return {{topk_cpu::with_key_type(problem,
                                   [&]<class K>(K) { return topk_cpu::make_recipe<K>(problem); })}};
}

}  // namespace stridon
