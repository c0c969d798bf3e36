#pragma once

#include <string>

#include "device/backend.h"
#include "emulator/scheduler.h"

namespace stridon::test {

/// What algorithms would be told of an H100, under another architecture's name if one is given.
DeviceInfo describe_h100(const std::string& architecture = "sm_90");

/// A GPU that runs the real kernel source on the host, in the host's memory.
class Emulator final : public Backend {
 public:
  /// Waves of 32 have an H100's limits, and waves of 64 have 64 KB of shared memory. Both have so
  /// few processors that small problems fill them.
  static Emulator& with_waves_of(int wave_size);

  /// For all later launches.
  void set_schedule(const Schedule& schedule) { schedule_ = schedule; }

  const DeviceInfo& info() const override { return info_; }
  std::shared_ptr<void> allocate(std::size_t bytes, Stream stream) override;
  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override;
  void synchronize(Stream /*stream*/) override {}

 private:
  class HostKernel;

  Emulator(int wave_size, int max_shared_bytes);
  std::unique_ptr<LoadedKernel> load(const Kernel& kernel) override;

  DeviceInfo info_;
  Schedule schedule_;
};

}  // namespace stridon::test
