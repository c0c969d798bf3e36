#pragma once

#include <span>
#include <vector>

#include "device/backend.h"
#include "plan/recipe.h"

namespace stridon {

/// What slots stand for in one run. Operands past the end of a span are null.
struct RunAddresses {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  void* workspace = nullptr;
  void* packed = nullptr;

  void* operator[](const Slot& slot) const {
    void* base = nullptr;
    if (slot.kind == Slot::Kind::workspace) {
      base = workspace;
    } else if (slot.kind == Slot::Kind::packed) {
      base = packed;
    } else if (slot.kind == Slot::Kind::input && slot.index < std::ssize(inputs)) {
      base = const_cast<void*>(inputs[slot.index]);
    } else if (slot.kind == Slot::Kind::output && slot.index < std::ssize(outputs)) {
      base = outputs[slot.index];
    }
    return base == nullptr ? nullptr : static_cast<std::byte*>(base) + slot.offset;
  }
};

/// A recipe with its kernels loaded on a device.
class Program {
 public:
  Program(Backend& backend, Recipe recipe);

  void pack(Stream stream, const RunAddresses& at) const { run_steps(stream, at, 0, packing_); }
  void run(Stream stream, const RunAddresses& at) const {
    run_steps(stream, at, packing_, kernels_.size());
  }

 private:
  void run_steps(Stream stream, const RunAddresses& at, std::size_t first, std::size_t last) const;

  Recipe recipe_;
  std::size_t packing_;                       // The steps that pack, which are moved to the front.
  std::vector<const LoadedKernel*> kernels_;  // One for each step; null unless it launches.
};

}  // namespace stridon
