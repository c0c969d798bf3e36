#pragma once

#include <memory>

#include "conformance/values.h"
#include "device/backend.h"

namespace stridon::test {

/// A dense tensor on a device, too large to copy, whose memory repeats a pattern. The pattern runs
/// on for a guard's length on both sides. Offsets count elements in memory order.
class PeriodicTensor {
 public:
  static constexpr std::int64_t guard = 256;

  PeriodicTensor(Backend& backend, const Layout& layout, Values pattern);

  const Layout& layout() const { return layout_; }
  /// Null if the operand is absent.
  void* data() const { return layout_.present() ? address(0) : nullptr; }

  /// What the pattern puts at a position.
  double operator[](const Dims& position) const;
  Dims position_of(std::int64_t offset) const;

  Values read(std::int64_t offset, std::int64_t count) const;
  void write(std::int64_t offset, double number) const;
  bool has_intact_guards() const;

 private:
  void* address(std::int64_t offset) const;

  Backend* backend_;
  Layout layout_;
  Values pattern_;
  std::shared_ptr<void> memory_;
};

}  // namespace stridon::test
