#include "emulator/emulator.h"

#include <cstring>
#include <new>

#include "core/errors.h"
#include "emulator/host_compiler.h"

namespace stridon::test {

class Emulator::HostKernel final : public LoadedKernel {
 public:
  HostKernel(const Emulator& emulator, const Kernel& kernel)
      : emulator_(emulator),
        kernel_(kernel),
        entry_(compile_for_host(kernel, emulator.info_.wave_size)) {}

  void launch(Stream /*stream*/, std::int64_t blocks, int shared_bytes,
              std::span<std::byte> parameters) const override {
    const DeviceInfo& device = emulator_.info_;
    const int threads = kernel_.threads;
    try {
      require<Error>(
          threads > 0 && threads <= device.max_threads && threads % device.wave_size == 0,
          "a block cannot have {} threads", threads);
      require<Error>(blocks > 0 && blocks <= device.max_blocks, "a grid cannot have {} blocks",
                     blocks);
      require<Error>(shared_bytes >= 0 && shared_bytes <= device.max_shared_bytes,
                     "a block cannot have {} bytes of shared memory", shared_bytes);
      // A copy of the exact size, so that a launch with too few slots reads out of bounds.
      static constexpr std::align_val_t aligned{argument_alignment};
      const auto release = [](void* bytes) { operator delete(bytes, aligned); };
      const std::unique_ptr<void, decltype(release)> copy(operator new(parameters.size(), aligned));
      std::memcpy(copy.get(), parameters.data(), parameters.size());
      run_grid({entry_, copy.get(), static_cast<int>(blocks), threads, device.wave_size,
                shared_bytes, emulator_.schedule_});
    } catch (const Error& error) {
      fail<Error>("{}<{}>: {}", kernel_.function, kernel_.template_arguments, error.what());
    }
  }

 private:
  const Emulator& emulator_;
  Kernel kernel_;
  EntryPoint entry_;
};

DeviceInfo describe_h100(const std::string& architecture) {
  return {.target = Target::gpu,
          .name = "H100",
          .architecture = architecture,
          .wave_size = 32,
          .processors = 132,
          .max_threads = 1024,
          .max_shared_bytes = 232448,
          .max_blocks = 0x7fffffff,
          .matrix_tiles = architecture != "sm_75",
          .hopper = architecture == "sm_90"};
}

Emulator::Emulator(int wave_size, int max_shared_bytes) : info_(describe_h100("emulated")) {
  info_.name = fmt::format("emulator with waves of {}", wave_size);
  info_.wave_size = wave_size;
  info_.matrix_tiles = wave_size == 32;
  info_.hopper = wave_size == 32;
  info_.processors = 4;
  info_.max_shared_bytes = max_shared_bytes;
}

Emulator& Emulator::with_waves_of(int wave_size) {
  static Emulator narrow(32, describe_h100().max_shared_bytes);
  static Emulator wide(64, 64 << 10);
  require(wave_size == 32 || wave_size == 64, "no emulator has waves of {}", wave_size);
  return wave_size == 32 ? narrow : wide;
}

std::shared_ptr<void> Emulator::allocate(std::size_t bytes, Stream stream) {
  return backend_of({}).allocate(bytes, stream);
}

void Emulator::copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  backend_of({}).copy(to, from, bytes, stream);
}

std::unique_ptr<LoadedKernel> Emulator::load(const Kernel& kernel) {
  return std::make_unique<HostKernel>(*this, kernel);
}

}  // namespace stridon::test
