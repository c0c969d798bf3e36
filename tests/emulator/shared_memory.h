#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "core/errors.h"
#include "emulator/sanitizer.h"

namespace stridon::test {

/// A block's shared memory, of exactly the launch's size, between two guards.
class SharedMemory {
 public:
  SharedMemory(std::size_t bytes, std::uint8_t poison)
      : bytes_(bytes), poison_(poison), memory_(bytes + 2 * guard_bytes, poison) {
    forbid_access(memory_.data(), memory_.size());
    allow_access(data(), bytes_);
  }
  ~SharedMemory() { allow_access(memory_.data(), memory_.size()); }
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  std::uint8_t* data() { return memory_.data() + guard_bytes; }

  void forget_contents() { std::memset(data(), poison_, bytes_); }

  void require_intact_guards() {
    allow_access(memory_.data(), memory_.size());
    for (const std::uint8_t* guard : {memory_.data(), data() + bytes_}) {
      for (const std::uint8_t& byte : std::span(guard, guard_bytes)) {
        if (byte == poison_) continue;
        fail<Error>("byte {} of shared memory was written, but the launch has {} bytes",
                    &byte - data(), bytes_);
      }
    }
  }

 private:
  static constexpr std::size_t guard_bytes = 4096;
  static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= 16);

  std::size_t bytes_;
  std::uint8_t poison_;
  std::vector<std::uint8_t> memory_;
};

}  // namespace stridon::test
