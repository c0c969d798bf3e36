#include "conformance/values.h"

#include <algorithm>
#include <cstring>

#include "core/layouts.h"
#include "ops/elements.h"

namespace stridon::test {

Values::Values(DType dtype, const Dims& shape)
    : dtype_(dtype),
      shape_(shape),
      width_(std::max(element_bytes(dtype), 1)),
      bytes_(dense_layout().elements() * width_) {}

Values::Values(DType dtype, const Dims& shape, const std::vector<double>& numbers)
    : Values(dtype, shape) {
  require(std::ssize(numbers) == size(), "{} numbers do not fill {}", numbers.size(), shape);
  for (std::int64_t i = 0; i < size(); ++i) set_number(i, numbers[i]);
}

std::uint64_t Values::bits(std::int64_t i) const {
  std::uint64_t bits = 0;
  std::memcpy(&bits, at(i), std::min(width_, 8));
  return bits;
}

void Values::set_bits(std::int64_t i, std::uint64_t bits) {
  std::memcpy(at(i), &bits, std::min(width_, 8));
}

double Values::number(std::int64_t i) const {
  return with_number_type(dtype_, [&]<class T>(T) {
    return static_cast<double>(kernel::widen(*reinterpret_cast<const T*>(at(i))));
  });
}

void Values::set_number(std::int64_t i, double number) {
  with_number_type(dtype_, [&]<class T>(T) {
    T& element = *reinterpret_cast<T*>(at(i));
    if constexpr (kernel::is_16_bit_float<T>) {
      element = kernel::narrow<T>(static_cast<float>(number));
    } else if constexpr (kernel::is_float<T>) {
      element = static_cast<T>(number);
    } else {
      element = static_cast<T>(static_cast<std::int64_t>(number));
    }
  });
}

std::string Values::position_text(std::int64_t i) const {
  Dims position = shape_;
  for (int axis = shape_.size() - 1; axis >= 0; --axis) {
    position[axis] = i % shape_[axis];
    i /= shape_[axis];
  }
  return formatted("{}", position);
}

std::string Values::element_text(std::int64_t i) const {
  std::string hex = "0x";
  for (int byte = width_ - 1; byte >= 0; --byte) hex += formatted("{:02x}", at(i)[byte]);
  try {
    return formatted("{:.9g} ({})", number(i), hex);
  } catch (const TypeError&) {
    return hex;  // Only relayout takes this dtype, and to it they are just bits.
  }
}

bool is_float(DType dtype) { return dtype >= DType::float16 && dtype <= DType::float64; }

double round_to(DType dtype, double number) {
  return with_float_type(dtype, [&]<class T>(T) -> double {
    return kernel::widen(kernel::narrow<T>(static_cast<float>(number)));
  });
}

std::int64_t row_major_step(const Dims& shape, int axis) {
  return Layout::contiguous(DType::uint8, shape).strides[axis];
}

}  // namespace stridon::test
