#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "conformance/values.h"

namespace stridon::test {

/// A copy on the host of the memory that holds one operand.
using Image = std::vector<std::uint8_t>;

/// Where a layout's elements lie in an allocation that has guard bytes on both sides. The first
/// element has the layout's alignment and no more.
class Placement {
 public:
  explicit Placement(const Layout& layout);

  /// Of element (0, ..., 0), from the start of an allocation aligned to 64 bytes.
  std::int64_t origin() const { return origin_; }

  Image blank(std::uint8_t poison) const;
  /// Poison wherever there is no element. Where elements coincide, the last one stays.
  Image scatter(const Values& values, std::uint8_t poison) const;
  Values gather(const Image& image) const;

  /// The first byte, from the origin, with a bit that is in no element and is not the poison's.
  std::optional<std::int64_t> find_stray_write(const Image& image, std::uint8_t poison) const;

  /// Has AddressSanitizer report accesses outside the elements, as far as it can tell them apart.
  void forbid_gaps(const void* allocation) const;

 private:
  struct Run {
    std::int64_t first = 0;
    std::int64_t count = 0;
  };

  Layout layout_;
  std::int64_t origin_;
  std::vector<Run> runs_;  // Of neighbouring elements, in row-major order. In nibbles.
  Image element_bits_;
};

/// The first byte at which two ranges differ.
std::optional<std::int64_t> first_difference(const std::uint8_t* a, const std::uint8_t* b,
                                             std::int64_t bytes);

}  // namespace stridon::test
