#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "device/conv_library.h"
#include "device/kernel.h"

namespace stridon {

/// An address that is known only when a plan runs. `{}`, or an absent operand, is null.
struct Slot {
  enum class Kind : std::uint8_t { null, input, output, workspace, packed };

  Kind kind = Kind::null;
  int index = 0;
  std::int64_t offset = 0;  ///< In bytes.

  static Slot input(int index) { return {Kind::input, index}; }
  static Slot output(int index) { return {Kind::output, index}; }
  Slot operator+(std::int64_t bytes) const { return {kind, index, offset + bytes}; }
};

struct Grid {
  std::int64_t blocks = 1;
  int shared_bytes = 0;
};

struct KernelLaunch {
  Kernel kernel;
  Grid grid;
  std::vector<std::byte> arguments;
};

/// The addresses of a step's slots, in their order.
using Addresses = std::span<void* const>;
using HostTask = std::function<void(Addresses)>;

struct Step {
  std::variant<KernelLaunch, HostTask, LibraryCall> work;
  std::vector<Slot> slots;

  /// Whether it writes only packed slices, and so runs once, ahead of the plan's runs.
  bool packs() const;
};

inline constexpr std::size_t max_step_slots = 16;
inline constexpr std::size_t max_argument_bytes = 2048;

/// One way to run a problem, as data.
struct Recipe {
  std::string summary{};  ///< What tells it from the algorithm's other recipes.
  std::vector<Step> steps{};
  std::size_t workspace_bytes = 0;
  std::size_t packed_bytes = 0;
  bool reproducible = true;  ///< Whether the same inputs always give the same bits.

  /// A new slice of workspace, aligned to 16 bytes. Its contents start undefined.
  Slot reserve(std::int64_t bytes);
  /// The same or, if the filter is `constant`, a slice that lasts from run to run. The steps that
  /// fill it may use nothing but the filter and other such slices.
  Slot reserve_for_filter(std::int64_t bytes, bool constant);

  /// Adds a launch of the kernel `void(const Args&, pointers...)`, with one slot for each pointer.
  template <class Args>
  void launch(Kernel kernel, Grid grid, const Args& args, std::vector<Slot> slots) {
    static_assert(std::is_trivially_copyable_v<Args> && sizeof(Args) <= max_argument_bytes &&
                  alignof(Args) <= argument_alignment);
    const auto bytes = std::as_bytes(std::span(&args, 1));
    add({KernelLaunch{std::move(kernel), grid, {bytes.begin(), bytes.end()}}, std::move(slots)});
  }

  void run_on_host(std::vector<Slot> slots, HostTask task) {
    add({std::move(task), std::move(slots)});
  }

  void call_library(std::vector<Slot> slots, LibraryCall call) {
    add({std::move(call), std::move(slots)});
  }

  /// Adds another problem's steps, with its operands at `inputs` and `outputs`.
  void append(const Recipe& other, const std::vector<Slot>& inputs,
              const std::vector<Slot>& outputs);

 private:
  void add(Step step);
};

}  // namespace stridon
