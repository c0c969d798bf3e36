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

  void* operator[](const Slot& slot) const {
    void* base = nullptr;
    if (slot.kind == Slot::Kind::workspace) {
      base = workspace;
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

  void run(Stream stream, const RunAddresses& at) const;

 private:
  Recipe recipe_;
  std::vector<const LoadedKernel*> kernels_;  // One for each step; null for a host task.
};

}  // namespace stridon
