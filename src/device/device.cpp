#include "stridon/device.h"

#include <algorithm>
#include <array>

#include "core/text.h"
#include "device/cpu/cpu_backend.h"
#include "device/cuda/cuda_backend.h"
#include "device/hip/hip_backend.h"

namespace stridon {
namespace {

struct GpuKind {
  DeviceKind kind;
  std::string_view name;
  int (*count)();
  Backend& (*backend)(int index);
};

constexpr std::array gpu_kinds{GpuKind{DeviceKind::cuda, "cuda", cuda_device_count, cuda_backend},
                               GpuKind{DeviceKind::hip, "hip", hip_device_count, hip_backend}};

const GpuKind& kind_of(Device device) { return gpu_kinds.at(static_cast<int>(device.kind) - 1); }

}  // namespace

Device Device::parse(std::string_view text) {
  if (text == "cpu") return {};
  const std::string_view name = text.substr(0, text.find(':'));
  const auto* const gpu = std::ranges::find(gpu_kinds, name, &GpuKind::name);
  require(gpu != gpu_kinds.end(), "'{}' is not a device: use cpu, cuda, cuda:N, hip or hip:N",
          text);
  if (name == text) return {gpu->kind, 0};
  const int index = blame(text, [&] { return parse_number<int>(text.substr(name.size() + 1)); });
  require(index >= 0, "'{}' has a negative index", text);
  return {gpu->kind, index};
}

std::string Device::text() const {
  return kind == DeviceKind::cpu ? "cpu" : formatted("{}:{}", kind_of(*this).name, index);
}

Backend& backend_of(Device device) {
  if (device.kind == DeviceKind::cpu) return cpu_backend();
  try {
    return kind_of(device).backend(device.index);
  } catch (const Error& error) {
    fail<Error>("{} cannot be used: {}", device.text(), error.what());
  }
}

std::vector<DeviceStatus> devices() {
  std::vector<DeviceStatus> found{
      {{}, true, formatted("{}, {} threads", cpu_backend().info().name, thread_count())}};
  for (const GpuKind& gpu : gpu_kinds) {
    int count = 1;
    for (int index = 0; index < count; ++index) {
      DeviceStatus& status = found.emplace_back(Device{gpu.kind, index}, false, "");
      try {
        count = gpu.count();
        const DeviceInfo& info = gpu.backend(index).info();
        status.description =
            formatted("{}, {}, {} processors", info.name, info.architecture, info.processors);
        status.usable = true;
      } catch (const Error& error) {
        status.description = error.what();
      }
    }
  }
  return found;
}

Buffer::Buffer(Device device, std::size_t bytes, Stream stream)
    : memory_(bytes == 0 ? nullptr : backend_of(device).allocate(bytes, stream)) {}

void copy_bytes(Device device, void* to, const void* from, std::size_t bytes, Stream stream) {
  if (bytes == 0) return;
  require(to != nullptr && from != nullptr, "copy_bytes: an address is null");
  backend_of(device).copy(to, from, bytes, stream);
}

void synchronize(Device device, Stream stream) { backend_of(device).synchronize(stream); }

}  // namespace stridon
