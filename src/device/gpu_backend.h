// What the back ends for CUDA and HIP share. A Driver is cuda::Driver or hip::Runtime. Its Context
// is what a thread makes current in order to use one GPU.

#pragma once

#include <map>
#include <mutex>

#include "core/errors.h"
#include "device/compiler.h"
#include "device/gpu_api.h"
#include "device/in_context.h"
#include "device/kernel_cache.h"
#include "device/targets.h"

namespace stridon::gpu {

/// Makes a context current for a while. The caller's own current device is left as it was.
template <class Driver>
class ContextScope {
 public:
  ContextScope(const Driver& driver, Driver::Context context) : driver_(driver) {
    driver.current_context(&previous_);
    switched_ = previous_ != context;
    if (switched_) driver.set_current_context(context);
  }
  ~ContextScope() {
    if (switched_) driver_.set_current_context(previous_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  const Driver& driver_;
  Driver::Context previous_{};
  bool switched_ = false;
};

/// Lets set-up calls through while the caller is capturing a graph.
template <class Driver>
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) {
    driver.exchange_capture_mode(&mode_);
  }
  ~RelaxedCapture() { driver_.exchange_capture_mode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  const Driver& driver_;
  int mode_ = capture_mode_relaxed;
};

template <class Driver>
class DriverBackend : public Backend {
 public:
  const DeviceInfo& info() const override { return info_; }
  std::string identity() const override { return gpu_identity(info_, *compiler_); }

  /// Without a pool. The release waits for the whole GPU, and so for any stream.
  std::shared_ptr<void> allocate(std::size_t bytes, Stream /*stream*/) override {
    const ContextScope scope(driver_, context());
    void* memory = nullptr;
    check_allocation(driver_.allocate(&memory, bytes), bytes);
    return {memory, [this](void* used) {
              const ContextScope freeing(driver_, context_);
              driver_.free(used);
            }};
  }

  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override {
    const ContextScope scope(driver_, context());
    driver_.check(driver_.copy(to, from, bytes, stream.handle), "a copy failed");
    synchronize(stream);
  }

  void synchronize(Stream stream) override {
    const ContextScope scope(driver_, context());
    driver_.check(driver_.synchronize(stream.handle), "work on the GPU failed");
  }

  void wait_until_idle() override {
    const ContextScope scope(driver_, context());
    driver_.synchronize_context();
  }

  Work record(Work work) override {
    const ContextScope scope(driver_, context());
    const RelaxedCapture relaxed(driver_);
    Handle instance = nullptr;
    driver_.check(driver_.instantiate(&instance, capture(work).get(), 0),
                  "a graph could not be instantiated");
    const std::shared_ptr<void> owned(instance, [this](Handle used) {
      const ContextScope freeing(driver_, context_);
      if constexpr (!Driver::lets_destroyed_graphs_finish) driver_.synchronize_context();
      driver_.destroy_instance(used);
    });
    return [this, owned](Stream stream) {
      const ContextScope launching(driver_, context_);
      driver_.check(driver_.launch_graph(owned.get(), stream.handle), "a graph did not launch");
    };
  }

 protected:
  using Context = Driver::Context;

  explicit DriverBackend(std::unique_ptr<Compiler> compiler) : compiler_(std::move(compiler)) {}

  int attribute(Driver::Attribute which) const {
    int value = 0;
    driver_.check(driver_.device_attribute(&value, which, device_), "the GPU could not be queried");
    return value;
  }

  void check_allocation(Result result, std::size_t bytes) const {
    if (result != 0) driver_.check(result, formatted("{} bytes could not be allocated", bytes));
  }

  /// The limits that the driver reports, in a description of the architecture.
  DeviceInfo describe(const std::string& name, const std::string& architecture) const {
    using Which = Driver::Attribute;
    DeviceInfo info = describe_gpu(
        {architecture, name, attribute(Which::processors), attribute(Which::max_shared_bytes)});
    info.max_threads = attribute(Which::max_threads_per_block);
    const int wave_size = attribute(Which::wave_size);
    require<Error>(wave_size == info.wave_size, "{} has waves of {}, but kernels for {} have {}",
                   name, wave_size, architecture, info.wave_size);
    return info;
  }

  /// The context that PyTorch and the vendor's runtime use too. It costs time and memory, so
  /// listing devices and explaining do without it.
  Context context() {
    const std::scoped_lock lock(starting_);
    if (started_) return context_;
    const RelaxedCapture relaxed(driver_);
    context_ = open_context();
    started_ = true;
    return context_;
  }

  /// For a vendor's library.
  InContext in_context() {
    return [this](const std::function<void()>& body) {
      const ContextScope scope(driver_, context());
      const RelaxedCapture relaxed(driver_);
      body();
    };
  }

  const Driver& driver_ = Driver::get();
  int device_ = 0;
  DeviceInfo info_;

 private:
  virtual Context open_context() = 0;
  /// The context is current, and `function` was loaded from `binary`.
  virtual std::unique_ptr<LoadedKernel> prepare(const Kernel& kernel, Handle function,
                                                std::unique_ptr<const std::string> binary) = 0;

  std::unique_ptr<LoadedKernel> load(const Kernel& kernel) override {
    auto binary = std::make_unique<const std::string>(KernelCache::for_user().get(
        compiler_->cache_key(kernel, info_.architecture),
        [&] { return compiler_->compile(kernel, info_.architecture); }));
    const ContextScope scope(driver_, context());
    const RelaxedCapture relaxed(driver_);
    const std::string failure = formatted("the kernel {} could not be loaded", kernel.function);
    Handle module = nullptr;
    Handle function = nullptr;
    driver_.check(driver_.load_module(&module, binary->data()), failure);
    driver_.check(driver_.find_function(&function, module, kernel.entry_point().c_str()), failure);
    return prepare(kernel, function, std::move(binary));
  }

  /// On a stream of its own, since the default stream cannot be captured.
  std::shared_ptr<void> capture(const Work& work) {
    const std::scoped_lock lock(capturing_);
    if (capture_stream_ == nullptr) {
      driver_.check(driver_.create_stream(&capture_stream_, stream_non_blocking),
                    "a stream could not be made");
    }
    driver_.check(driver_.begin_capture(capture_stream_, capture_mode_relaxed),
                  "a capture could not begin");
    Handle graph = nullptr;
    try {
      work({capture_stream_});
    } catch (...) {
      if (driver_.end_capture(capture_stream_, &graph) == 0) driver_.destroy_graph(graph);
      throw;
    }
    driver_.check(driver_.end_capture(capture_stream_, &graph), "a graph could not be captured");
    return {graph, driver_.destroy_graph};
  }

  std::unique_ptr<Compiler> compiler_;
  std::mutex starting_;
  bool started_ = false;
  Context context_{};
  std::mutex capturing_;
  Handle capture_stream_ = nullptr;
};

/// The process's one back end for a GPU. `counter` is who sees `count()` of them.
template <class Kind>
Backend& numbered_backend(int index, int (*count)(), std::string_view counter) {
  static std::mutex mutex;
  // Never destroyed: static objects elsewhere may hold plans and buffers as the process ends.
  static auto& backends = *new std::map<int, Kind>;
  const std::scoped_lock lock(mutex);
  if (const auto found = backends.find(index); found != backends.end()) return found->second;
  const int seen = count();
  require<Error>(index >= 0 && index < seen, "{} sees {} GPU{}", counter, seen,
                 seen == 1 ? "" : "s");
  return backends.try_emplace(index, index).first->second;
}

}  // namespace stridon::gpu
