#include "device/targets.h"

#include <algorithm>
#include <array>

#include "core/text.h"
#include "device/cuda/nvrtc.h"
#include "device/hip/hiprtc.h"

namespace stridon {
namespace {

// The names are the drivers' own, so that a tuning file from such a GPU applies. HIP counts RDNA's
// compute units in pairs.
constexpr auto models = std::to_array<GpuModel>({
    {"sm_75", "Tesla T4", 40, 64 << 10},
    {"sm_80", "NVIDIA A100-SXM4-80GB", 108, 163 << 10},
    {"sm_86", "NVIDIA A10", 72, 99 << 10},
    {"sm_89", "NVIDIA L40S", 142, 99 << 10},
    {"sm_90", "NVIDIA H100 80GB HBM3", 132, 227 << 10},
    {"sm_100", "NVIDIA B200", 148, 227 << 10},
    {"sm_120", "NVIDIA GeForce RTX 5090", 170, 99 << 10},
    {"gfx90a", "AMD Instinct MI210", 104, 64 << 10},
    {"gfx942", "AMD Instinct MI300X", 304, 64 << 10},
    {"gfx1030", "AMD Radeon RX 6900 XT", 40, 64 << 10},
    {"gfx1100", "AMD Radeon RX 7900 XTX", 48, 64 << 10},
});

constexpr int newest_nvrtc = 15;

/// gfx908 lacks these instructions for bfloat16, and gfx12 lays its fragments out otherwise.
MatrixCores matrix_cores_of(std::string_view architecture) {
  if (architecture == "gfx90a") return MatrixCores::cdna2;
  if (architecture.starts_with("gfx94") || architecture == "gfx950") return MatrixCores::cdna3;
  return architecture.starts_with("gfx11") ? MatrixCores::rdna3 : MatrixCores::none;
}

}  // namespace

std::span<const GpuModel> target_models() { return models; }

DeviceInfo describe_gpu(const GpuModel& model) {
  DeviceInfo info{.target = Target::gpu,
                  .name = std::string(model.name),
                  .architecture = std::string(model.architecture),
                  .processors = model.processors,
                  .max_threads = 1024,
                  .max_shared_bytes = model.max_shared_bytes,
                  .max_blocks = 0x7fffffff};
  if (model.architecture.starts_with("sm_")) {
    const int capability = parse_number<int>(model.architecture.substr(3));
    info.kind = DeviceKind::cuda;
    info.wave_size = 32;
    info.matrix_tiles = capability >= 80;
    info.hopper = capability == 90;
  } else {
    info.kind = DeviceKind::hip;
    info.wave_size = hip::wave_size_of(model.architecture);
    info.matrix_cores = matrix_cores_of(model.architecture);
  }
  return info;
}

DeviceInfo describe_target(std::string_view architecture) {
  const auto* const found = std::ranges::find(models, architecture, &GpuModel::architecture);
  if (found != models.end()) return describe_gpu(*found);
  std::string known;
  for (const GpuModel& model : models) {
    known += formatted("{}{}", known.empty() ? "" : ", ", model.architecture);
  }
  fail("'{}' is not a target: use one of {}", architecture, known);
}

std::unique_ptr<Compiler> load_compiler(DeviceKind kind) {
  if (kind == DeviceKind::hip) return std::make_unique<hip::Hiprtc>();
  return std::make_unique<cuda::Nvrtc>(newest_nvrtc);
}

std::string gpu_identity(const DeviceInfo& info, const Compiler& compiler) {
  return formatted("{}, {} processors, {}", info.name, info.processors, compiler.version());
}

}  // namespace stridon
