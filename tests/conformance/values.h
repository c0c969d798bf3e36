#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stridon/layout.h"

namespace stridon::test {

/// A tensor's elements on the host, in row-major order. A 4-bit element has a byte to itself.
class Values {
 public:
  /// Of an absent operand.
  Values() = default;
  /// Zeros.
  Values(DType dtype, const Dims& shape);
  Values(DType dtype, const Dims& shape, const std::vector<double>& numbers);

  bool present() const { return dtype_ != DType::none; }
  DType dtype() const { return dtype_; }
  const Dims& shape() const { return shape_; }
  Layout dense_layout() const { return Layout::contiguous(dtype_, shape_); }
  std::int64_t size() const { return std::ssize(bytes_) / width_; }
  int width() const { return width_; }

  std::uint8_t* at(std::int64_t i) { return bytes_.data() + i * width_; }
  const std::uint8_t* at(std::int64_t i) const { return bytes_.data() + i * width_; }

  /// The first 8 bytes at most.
  std::uint64_t bits(std::int64_t i) const;
  void set_bits(std::int64_t i, std::uint64_t bits);

  // For the dtypes that top-k takes.
  double number(std::int64_t i) const;
  void set_number(std::int64_t i, double number);

  /// "[2,0,5]".
  std::string position_text(std::int64_t i) const;
  /// "1.5 (0x3e00)".
  std::string element_text(std::int64_t i) const;

 private:
  DType dtype_ = DType::none;
  Dims shape_;
  int width_ = 1;
  std::vector<std::uint8_t> bytes_;
};

bool is_float(DType dtype);

/// The nearest number of float16, bfloat16 or float32.
double round_to(DType dtype, double number);

/// The distance between neighbours along `axis` in row-major order.
std::int64_t row_major_step(const Dims& shape, int axis);

}  // namespace stridon::test
