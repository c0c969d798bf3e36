#include "device/cuda/cuda_backend.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "core/errors.h"
#include "device/cuda/cudnn.h"
#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"
#include "device/kernel_cache.h"
#include "kernel/tensor_map.h"

namespace stridon {
namespace {

using cuda::DeviceAttribute;
using cuda::Driver;
using cuda::Handle;

constexpr int oldest_capability = 75;
// The pool keeps this much between calls, and gives the rest back for other libraries to use.
constexpr std::uint64_t kept_pool_bytes = 256 << 20;
// The first driver whose graphs can hold a launch that starts early.
constexpr int captures_early_starts = 12030;

int driver_version(const Driver& driver) {
  int version = 0;
  driver.check(driver.version(&version), "the driver has no version");
  return version;
}

/// Makes a context current for a while. The caller's own current device is left as it was.
class ContextScope {
 public:
  ContextScope(const Driver& driver, Handle context) : driver_(driver) {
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
  Handle previous_ = nullptr;
  bool switched_ = false;
};

/// Lets set-up calls through while the caller is capturing a graph.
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
  int mode_ = cuda::capture_mode_relaxed;
};

class CudaKernel final : public LoadedKernel {
 public:
  CudaKernel(Handle context, Handle function, const Kernel& kernel, bool starts_early)
      : context_(context),
        function_(function),
        threads_(kernel.threads),
        tensor_maps_(kernel.tensor_maps),
        starts_early_(starts_early) {}

  void launch(Stream stream, std::int64_t blocks, int shared_bytes,
              std::span<std::byte> parameters) const override {
    const ContextScope scope(driver_, context_);
    void* argument = parameters.data();
    for (kernel::TensorMap& map :
         std::span(static_cast<kernel::TensorMap*>(argument), tensor_maps_)) {
      if (map.extents[0] != 0) encode(map);
    }
    static constexpr cuda::LaunchAttribute early_start;
    const cuda::LaunchConfig config{{static_cast<unsigned>(blocks), 1, 1},
                                    {threads_, 1, 1},
                                    static_cast<unsigned>(shared_bytes),
                                    stream.handle,
                                    &early_start,
                                    starts_early_ ? 1U : 0U};
    driver_.check(driver_.launch(&config, function_, &argument, nullptr),
                  "a kernel could not be launched");
  }

 private:
  void encode(kernel::TensorMap& map) const {
    const kernel::TensorMap plain = map;
    std::array<unsigned, 5> box{};
    std::array<unsigned, 5> steps{};
    std::ranges::copy(plain.box, box.begin());
    std::ranges::copy(plain.steps, steps.begin());
    const int swizzle = std::countr_zero(box[0] / 8);
    driver_.check(driver_.encode_tensor_map(&map, cuda::tensor_map_of_16_bits, 5, plain.address,
                                            plain.extents, plain.strides, box.data(), steps.data(),
                                            0, swizzle, cuda::promote_to_128_bytes, 0),
                  "a tensor could not be described to the copy engine");
  }

  const Driver& driver_ = Driver::get();
  Handle context_;
  Handle function_;
  unsigned threads_;
  int tensor_maps_;
  bool starts_early_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index) {
    driver_.check(driver_.device(&device_, index), "the GPU could not be opened");
    std::array<char, 256> name{};
    driver_.check(driver_.device_name(name.data(), name.size(), device_), "the GPU has no name");
    const int capability = 10 * attribute(DeviceAttribute::capability_major) +
                           attribute(DeviceAttribute::capability_minor);
    require<Error>(capability >= oldest_capability, "{} is sm_{}, but sm_{} or later is needed",
                   name.data(), capability, oldest_capability);
    starts_early_ = capability >= 90 && driver_version(driver_) >= captures_early_starts;
    info_ = {.target = Target::gpu,
             .name = name.data(),
             .architecture = fmt::format("sm_{}", capability),
             .wave_size = attribute(DeviceAttribute::wave_size),
             .processors = attribute(DeviceAttribute::processors),
             .max_threads = attribute(DeviceAttribute::max_threads_per_block),
             .max_shared_bytes = attribute(DeviceAttribute::max_shared_bytes_opt_in),
             .max_blocks = attribute(DeviceAttribute::max_grid_width),
             .matrix_tiles = capability >= 80,
             .hopper = capability == 90,
             .conv_library = cudnn_.get()};
  }

  const DeviceInfo& info() const override { return info_; }

  std::string identity() const override {
    return fmt::format("{}, {} processors, NVRTC {}", info_.name, info_.processors,
                       compiler_.version());
  }

  std::shared_ptr<void> allocate(std::size_t bytes, Stream stream) override {
    const ContextScope scope(driver_, context());
    void* memory = nullptr;
    const cuda::Result result = pool_ != nullptr
                                    ? driver_.allocate_ordered(&memory, bytes, pool_, stream.handle)
                                    : driver_.allocate(&memory, bytes);
    if (result != 0) driver_.check(result, fmt::format("{} bytes could not be allocated", bytes));
    return {memory, [this, stream](void* used) {
              const ContextScope freeing(driver_, context_);
              pool_ != nullptr ? driver_.free_ordered(used, stream.handle) : driver_.free(used);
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
      driver_.destroy_instance(used);  // The driver lets launches in flight finish.
    });
    return [this, owned](Stream stream) {
      const ContextScope launching(driver_, context_);
      driver_.check(driver_.launch_graph(owned.get(), stream.handle), "a graph did not launch");
    };
  }

 private:
  /// On a stream of its own, since the default stream cannot be captured.
  std::shared_ptr<void> capture(const Work& work) {
    const std::scoped_lock lock(capturing_);
    if (capture_stream_ == nullptr) {
      driver_.check(driver_.create_stream(&capture_stream_, cuda::stream_non_blocking),
                    "a stream could not be made");
    }
    driver_.check(driver_.begin_capture(capture_stream_, cuda::capture_mode_relaxed),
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

  int attribute(DeviceAttribute which) const {
    int value = 0;
    driver_.check(driver_.device_attribute(&value, which, device_), "the GPU could not be queried");
    return value;
  }

  /// The context that PyTorch and the CUDA runtime use too. It costs time and memory, so listing
  /// devices and explaining do without it.
  Handle context() {
    const std::scoped_lock lock(starting_);
    if (context_ != nullptr) return context_;
    const RelaxedCapture relaxed(driver_);
    Handle context = nullptr;
    driver_.check(driver_.retain_primary_context(&context, device_), "the GPU did not start");
    if (attribute(DeviceAttribute::memory_pools_supported) != 0) {
      const ContextScope scope(driver_, context);
      const cuda::PoolProperties properties{.location_index = device_};
      std::uint64_t kept = kept_pool_bytes;
      driver_.check(driver_.create_pool(&pool_, &properties), "a memory pool could not be made");
      driver_.check(driver_.set_pool_attribute(pool_, cuda::pool_release_threshold, &kept),
                    "a memory pool could not be set up");
    }
    return context_ = context;
  }

  std::unique_ptr<LoadedKernel> load(const Kernel& kernel) override {
    const std::string binary =
        KernelCache::for_user().get(compiler_.cache_key(kernel, info_.architecture),
                                    [&] { return compiler_.compile(kernel, info_.architecture); });
    const ContextScope scope(driver_, context());
    const RelaxedCapture relaxed(driver_);
    const std::string failure = fmt::format("the kernel {} could not be loaded", kernel.function);
    Handle module = nullptr;
    Handle function = nullptr;
    driver_.check(driver_.load_module(&module, binary.data()), failure);
    driver_.check(driver_.find_function(&function, module, kernel.entry_point().c_str()), failure);
    driver_.check(driver_.set_function_attribute(function, cuda::function_max_dynamic_shared_bytes,
                                                 info_.max_shared_bytes),
                  failure);
    return std::make_unique<CudaKernel>(context_, function, kernel,
                                        kernel.starts_early && starts_early_);
  }

  const Driver& driver_ = Driver::get();
  const cuda::Nvrtc compiler_{driver_version(driver_) / 1000};
  int device_ = 0;
  DeviceInfo info_;
  bool starts_early_ = false;
  std::mutex starting_;
  Handle context_ = nullptr;
  Handle pool_ = nullptr;
  std::mutex capturing_;
  Handle capture_stream_ = nullptr;
  const std::unique_ptr<ConvLibrary> cudnn_ =
      cudnn::make_library(cudnn::library_name(), [this](const std::function<void()>& body) {
        const ContextScope scope(driver_, context());
        const RelaxedCapture relaxed(driver_);
        body();
      });
};

}  // namespace

int cuda_device_count() {
  const Driver& driver = Driver::get();
  int count = 0;
  driver.check(driver.device_count(&count), "the GPUs could not be counted");
  return count;
}

Backend& cuda_backend(int index) {
  static std::mutex mutex;
  // Never destroyed: static objects elsewhere may hold plans and buffers as the process ends.
  static auto& backends = *new std::map<int, CudaBackend>;
  const std::scoped_lock lock(mutex);
  if (const auto found = backends.find(index); found != backends.end()) return found->second;
  const int count = cuda_device_count();
  require<Error>(index >= 0 && index < count, "the NVIDIA driver sees {} GPU{}", count,
                 count == 1 ? "" : "s");
  return backends.try_emplace(index, index).first->second;
}

}  // namespace stridon
