#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>

#include "stridon/explanation.h"
#include "stridon/problem.h"

namespace stridon {

/// Scratch memory on the plan's device, aligned to 16 bytes. Its contents do not matter.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

/// A chosen and compiled way to run one problem. Immutable, cheap to copy, and safe to share
/// between threads.
class STRIDON_API Plan {
 public:
  struct State;
  explicit Plan(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  const Problem& problem() const;
  const Explanation& explain() const;
  std::size_t workspace_bytes() const;

  /// A convolution with `constant_filter` runs only on the plan that this returns, which holds w in
  /// the form that its algorithm reads. Runs are still given w, which must not change. This waits
  /// for `stream`, and destroying the last copy of the result waits for the whole device.
  Plan pack(Stream stream, const void* w) const;

  /// Checks the addresses, then enqueues the work. It never allocates device memory, compiles or
  /// waits, so a CUDA graph can capture it. Absent operands are null or, if trailing, left out.
  void run(Stream stream, std::span<const void* const> inputs, std::span<void* const> outputs,
           Workspace workspace = {}) const;

  void run(Stream stream, std::initializer_list<const void*> inputs,
           std::initializer_list<void*> outputs, Workspace workspace = {}) const {
    run(stream, std::span(inputs), std::span(outputs), workspace);
  }

 private:
  std::shared_ptr<const State> state_;
  std::shared_ptr<void> packed_;
};

/// Chooses an algorithm and compiles its kernels. It times none unless the options say to.
STRIDON_API Plan plan(Device device, const Problem& problem, const Options& options = {});

/// What plan() would choose, and why each other algorithm refused or lost. It compiles and times
/// nothing, so it knows only the measurements that are already made.
STRIDON_API Explanation explain(Device device, const Problem& problem, const Options& options = {});

/// Is called before each step. An exception from it ends the tuning.
using TuningProgress = std::function<void(int done, int steps, const std::string& step)>;

/// Fills the tuning file as Search::measure does, but throws if it cannot measure or save.
STRIDON_API Explanation tune(Device device, const Problem& problem, Options options = {},
                             const TuningProgress& progress = {});

/// plan() through a bounded cache that the process shares. Arguments as Problem's constructor.
STRIDON_API Plan cached_plan(Device device, const Operation& operation,
                             std::span<const Layout> inputs, std::span<const Layout> outputs = {},
                             const Options& options = {});

/// Runs any operation in one call, on a cached plan, with workspace from the device's pool.
STRIDON_API void execute(const Operation& operation, std::span<const ConstTensor> inputs,
                         std::span<const Tensor> outputs, Stream stream = {},
                         const Options& options = {});

/// The value for Layout::alignment of a tensor whose element (0, ..., 0) is at `data`.
STRIDON_API int alignment_of(const void* data, const Layout& layout);

}  // namespace stridon
