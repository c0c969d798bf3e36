#include <pthread.h>

#include <array>
#include <cstring>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "api/operators.h"
#include "api/tuning/search.h"
#include "stridon/plan.h"

namespace stridon {
namespace {

constexpr std::size_t capacity = 2048;

/// A request as bytes, so that a hit needs no checking and no allocation.
class Key {
 public:
  void clear() { bytes_.clear(); }
  const std::string& bytes() const { return bytes_; }

  template <class Value>
    requires std::is_scalar_v<Value>
  void add(Value value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void add(const Dims& dims) {
    bytes_.push_back(static_cast<char>(dims.size()));
    bytes_.append(reinterpret_cast<const char*>(dims.begin()), dims.size() * sizeof(dims[0]));
  }

  void add(std::span<const Layout> layouts) {
    add(layouts.size());
    for (const Layout& layout : layouts) {
      add(layout.dtype);
      if (!layout.present()) continue;
      add(layout.shape);
      add(layout.strides);
      add(layout.alignment);
      add(layout.first_nibble);
    }
  }

  void add(const Options& options) {
    add(options.max_workspace_bytes);
    add(options.search);
    add(options.reproducible);
    if (uses_measurements(options)) add(thread_count());
    add(options.algorithm.size());
    bytes_ += options.algorithm;
    bytes_ += options.tuning_file;
  }

 private:
  std::string bytes_;
};

/// Drops the least recently used plan when it is full.
class PlanCache {
 public:
  std::optional<Plan> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return std::nullopt;
    recent_.splice(recent_.begin(), recent_, found->second);
    return found->second->second;
  }

  void insert(const std::string& key, const Plan& plan) {
    const std::scoped_lock lock(mutex_);
    if (index_.contains(key)) return;
    recent_.emplace_front(key, plan);
    index_.emplace(recent_.front().first, recent_.begin());
    if (recent_.size() > capacity) {
      index_.erase(recent_.back().first);
      recent_.pop_back();
    }
  }

  static PlanCache& shared() {
    static PlanCache& cache = *[] {
      // Held over a fork, so that the child never finds it locked by a thread that it lacks.
      const auto unlock = [] { shared().mutex_.unlock(); };
      pthread_atfork([] { shared().mutex_.lock(); }, unlock, unlock);
      return new PlanCache;
    }();
    return cache;
  }

 private:
  using Entries = std::list<std::pair<std::string, Plan>>;

  std::mutex mutex_;
  Entries recent_;
  std::unordered_map<std::string_view, Entries::iterator> index_;
};

}  // namespace

Plan cached_plan(Device device, const Operation& operation, std::span<const Layout> inputs,
                 std::span<const Layout> outputs, const Options& options) {
  thread_local Key key;
  key.clear();
  key.add(device.kind);
  key.add(device.index);
  key.add(operation.index());
  visit_operator(operation, [&](auto about, const auto& op) {
    about.fields(op, [&](std::string_view /*name*/, const auto& field) { key.add(field); });
  });
  key.add(inputs);
  key.add(outputs);
  key.add(options);
  if (std::optional<Plan> found = PlanCache::shared().find(key.bytes())) return std::move(*found);

  const Problem problem(operation, {inputs.begin(), inputs.end()},
                        {outputs.begin(), outputs.end()});
  Plan fresh = plan(device, problem, options);
  PlanCache::shared().insert(key.bytes(), fresh);
  return fresh;
}

}  // namespace stridon
