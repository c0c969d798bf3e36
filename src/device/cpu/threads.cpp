#include "device/cpu/threads.h"

#include <pthread.h>
#include <pthreadpool.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "core/text.h"
#include "stridon/device.h"

namespace stridon {
namespace {

constexpr int max_threads = 1024;
// Waking a sleeping thread takes about as long as a range of this many nanoseconds.
constexpr double least_range_cost = 20'000;
// More ranges than threads let the quick ones take over from the slow.
constexpr int ranges_per_thread = 8;

int checked_thread_count(int threads) {
  require(threads >= 1 && threads <= max_threads, "the thread count {} is not from 1 to {}",
          threads, max_threads);
  return threads;
}

int default_thread_count() {
  if (const char* text = std::getenv("STRIDON_THREADS"); text != nullptr && *text != '\0') {
    return blame("STRIDON_THREADS", [&] { return checked_thread_count(parse_number<int>(text)); });
  }
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cpus, 1, max_threads);
}

std::atomic<int> chosen_threads{0};
std::atomic<bool> pool_busy{false};
pthreadpool_t pool = nullptr;  // Belongs to the thread that set pool_busy.

// A forked child has none of the workers, so it abandons the pool and starts its own.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  pool = nullptr;
  pool_busy = false;
});

struct Job {
  const std::function<void(std::int64_t, std::int64_t)>& body;
  std::once_flag failed{};
  std::exception_ptr failure{};

  static void run_range(void* context, std::size_t first, std::size_t length) {
    Job& job = *static_cast<Job*>(context);
    try {
      job.body(static_cast<std::int64_t>(first), static_cast<std::int64_t>(first + length));
    } catch (...) {
      std::call_once(job.failed, [&] { job.failure = std::current_exception(); });
    }
  }
};

}  // namespace

int thread_count() {
  if (const int chosen = chosen_threads; chosen != 0) return chosen;
  static const int by_default = default_thread_count();
  return by_default;
}

void set_thread_count(int threads) { chosen_threads = checked_thread_count(threads); }

void parallel_for(std::int64_t count, double item_cost,
                  const std::function<void(std::int64_t, std::int64_t)>& body) {
  if (count <= 0) return;
  const int threads = thread_count();
  const auto ranges = static_cast<std::int64_t>(std::min<double>(
      static_cast<double>(count) * item_cost / least_range_cost, threads * ranges_per_thread));
  if (threads == 1 || count == 1 || ranges < 2 || pool_busy.exchange(true)) {
    body(0, count);
    return;
  }
  if (pool == nullptr || std::cmp_not_equal(pthreadpool_get_threads_count(pool), threads)) {
    pthreadpool_destroy(pool);
    pool = pthreadpool_create(threads);
  }
  Job job{body};
  // Workers sleep between jobs: spinning would take cores from the caller's other libraries.
  pthreadpool_parallelize_1d_tile_1d(pool, Job::run_range, &job, count,
                                     (count + ranges - 1) / ranges, PTHREADPOOL_FLAG_YIELD_WORKERS);
  pool_busy = false;
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace stridon
