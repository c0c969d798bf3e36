#include "device/cuda/cuda_backend.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "device/cuda/cudnn.h"
#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"
#include "device/gpu_backend.h"
#include "kernel/tensor_map.h"

namespace stridon {
namespace {

using cuda::DeviceAttribute;
using cuda::Driver;
using gpu::ContextScope;
using gpu::Handle;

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

class CudaBackend final : public gpu::DriverBackend<Driver> {
 public:
  explicit CudaBackend(int index)
      : DriverBackend(std::make_unique<cuda::Nvrtc>(driver_version(Driver::get()) / 1000)) {
    driver_.check(driver_.device(&device_, index), "the GPU could not be opened");
    std::array<char, 256> name{};
    driver_.check(driver_.device_name(name.data(), name.size(), device_), "the GPU has no name");
    const int capability = 10 * attribute(DeviceAttribute::capability_major) +
                           attribute(DeviceAttribute::capability_minor);
    require<Error>(capability >= oldest_capability, "{} is sm_{}, but sm_{} or later is needed",
                   name.data(), capability, oldest_capability);
    starts_early_ = capability >= 90 && driver_version(driver_) >= captures_early_starts;
    info_ = describe(name.data(), formatted("sm_{}", capability));
    info_.conv_library = cudnn_.get();
  }

  std::shared_ptr<void> allocate(std::size_t bytes, Stream stream) override {
    Handle primary = context();  // Which makes the pool.
    if (pool_ == nullptr) return DriverBackend::allocate(bytes, stream);
    const ContextScope scope(driver_, primary);
    void* memory = nullptr;
    check_allocation(driver_.allocate_ordered(&memory, bytes, pool_, stream.handle), bytes);
    return {memory, [this, primary, stream](void* used) {
              const ContextScope freeing(driver_, primary);
              driver_.free_ordered(used, stream.handle);
            }};
  }

 private:
  Handle open_context() override {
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
    return context;
  }

  std::unique_ptr<LoadedKernel> prepare(const Kernel& kernel, Handle function,
                                        std::unique_ptr<const std::string> /*binary*/) override {
    driver_.check(driver_.set_function_attribute(function, cuda::function_max_dynamic_shared_bytes,
                                                 info_.max_shared_bytes),
                  "a kernel could not be given its shared memory");
    return std::make_unique<CudaKernel>(context(), function, kernel,
                                        kernel.starts_early && starts_early_);
  }

  bool starts_early_ = false;
  Handle pool_ = nullptr;
  const std::unique_ptr<ConvLibrary> cudnn_ =
      cudnn::make_library(cudnn::library_name(), in_context());
};

}  // namespace

int cuda_device_count() {
  const Driver& driver = Driver::get();
  int count = 0;
  driver.check(driver.device_count(&count), "the GPUs could not be counted");
  return count;
}

Backend& cuda_backend(int index) {
  return gpu::numbered_backend<CudaBackend>(index, cuda_device_count, "the NVIDIA driver");
}

}  // namespace stridon
