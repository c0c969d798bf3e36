#include "stridon/device.h"

#include "core/text.h"
#include "device/cpu/cpu_backend.h"
#include "device/cuda/cuda_backend.h"

namespace stridon {

Device Device::parse(std::string_view text) {
  if (text == "cpu") return {};
  if (text == "cuda") return {DeviceKind::cuda, 0};
  constexpr std::string_view prefix = "cuda:";
  require(text.starts_with(prefix), "'{}' is not a device: use cpu, cuda or cuda:N", text);
  const int index = blame(text, [&] { return parse_number<int>(text.substr(prefix.size())); });
  require(index >= 0, "'{}' has a negative index", text);
  return {DeviceKind::cuda, index};
}

std::string Device::text() const {
  return kind == DeviceKind::cpu ? "cpu" : fmt::format("cuda:{}", index);
}

Backend& backend_of(Device device) {
  if (device.kind == DeviceKind::cpu) return cpu_backend();
  try {
    return cuda_backend(device.index);
  } catch (const Error& error) {
    fail<Error>("{} cannot be used: {}", device.text(), error.what());
  }
}

std::vector<DeviceStatus> devices() {
  std::vector<DeviceStatus> found{
      {{}, true, fmt::format("{}, {} threads", cpu_backend().info().name, thread_count())}};
  int count = 1;
  for (int index = 0; index < count; ++index) {
    DeviceStatus& status = found.emplace_back(Device{DeviceKind::cuda, index}, false, "");
    try {
      count = cuda_device_count();
      const DeviceInfo& info = cuda_backend(index).info();
      status.description =
          fmt::format("{}, {}, {} processors", info.name, info.architecture, info.processors);
      status.usable = true;
    } catch (const Error& error) {
      status.description = error.what();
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
