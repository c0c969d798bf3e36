#include "emulator/emulator.h"

#include <cstring>
#include <map>
#include <new>

#include "core/errors.h"
#include "emulator/host_compiler.h"

namespace stridon::test {

class Emulator::HostKernel final : public LoadedKernel {
 public:
  HostKernel(const Emulator& emulator, const Kernel& kernel)
      : emulator_(emulator),
        kernel_(kernel),
        entry_(compile_for_host(kernel.source(), kernel.entry_point(), emulator.info_.wave_size)) {}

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
                shared_bytes, emulator_.schedule_, device.matrix_cores});
    } catch (const Error& error) {
      fail<Error>("{}<{}>: {}", kernel_.function, kernel_.template_arguments, error.what());
    }
  }

 private:
  const Emulator& emulator_;
  Kernel kernel_;
  EntryPoint entry_;
};

Emulator::Emulator(std::string_view architecture) : info_(describe_target(architecture)) {
  info_.name = formatted("emulated {}", architecture);
  info_.processors = 4;
}

Emulator& Emulator::of(const std::string& architecture) {
  static std::map<std::string, Emulator> emulators;
  return emulators.try_emplace(architecture, architecture).first->second;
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
