#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conformance/placement.h"
#include "conformance/test_devices.h"

namespace stridon::test {

/// Operands that go to a device with poison around and between their elements.
class GuardedOperands {
 public:
  using Work = std::function<void(std::span<const void* const> inputs,
                                  std::span<void* const> outputs, void* workspace)>;

  void add_input(std::string_view name, const Layout& layout, const Values& values);
  void add_output(std::string_view name, const Layout& layout);

  /// Gives the outputs. Rounds 0 and 1 differ in their poison and threads. Throws an Error for a
  /// write outside the outputs and the workspace.
  std::vector<Values> run(const TestDevice& device, int round, std::size_t scratch_bytes,
                          const Work& work) const;

  /// Describes the first element in which the two rounds' outputs differ.
  std::optional<std::string> find_difference(const std::vector<Values>& first,
                                             const std::vector<Values>& second) const;

 private:
  struct Operand {
    std::string name;
    Layout layout;
    Placement placement;
    std::array<Image, 2> images{};  // Of an input, for each round.
  };

  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
};

}  // namespace stridon::test
