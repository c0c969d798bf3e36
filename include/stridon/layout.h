#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stridon/dims.h"
#include "stridon/dtype.h"

namespace stridon {

/// No algorithm gains from a pointer aligned to more bytes than this.
inline constexpr int max_alignment = 16;

/// All of a tensor but its address. Axes are in logical order (N, C, spatial); channels-first and
/// channels-last differ only in their strides.
struct STRIDON_API Layout {
  DType dtype = DType::none;
  Dims shape{};
  Dims strides{};  ///< In elements, of either sign.
  /// What the lowest address of any element is a multiple of. A plan holds its caller to it.
  int alignment = max_alignment;
  /// For 4-bit types: 1 if element (0, ..., 0) is the high nibble of its byte.
  int first_nibble = 0;

  /// Row-major and dense.
  static Layout contiguous(DType dtype, const Dims& shape);
  /// Dense, with axis 1 innermost.
  static Layout channels_last(DType dtype, const Dims& shape);
  /// Row-major, each row of 4-bit elements starting on a whole byte.
  static Layout byte_padded(DType dtype, const Dims& shape);
  /// Reads what text() writes.
  static Layout parse(std::string_view text);

  /// A dense layout of another shape of this rank, with its axes in this one's memory order.
  Layout dense_like(DType new_dtype, const Dims& new_shape) const;

  bool present() const { return dtype != DType::none; }
  int rank() const { return shape.size(); }
  std::int64_t elements() const;

  /// The bytes that hold elements, relative to the address of element (0, ..., 0).
  struct ByteRange {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    std::int64_t size() const { return end - begin; }
  };
  ByteRange bytes() const;

  /// "float16[8,64,56,56]", then ":last" or ":(strides)" unless contiguous, "+1" for a high first
  /// nibble, and "@4" for an alignment below 16.
  std::string text() const;

  bool operator==(const Layout&) const = default;
};

}  // namespace stridon
