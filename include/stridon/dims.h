#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>

#include "stridon/error.h"

namespace stridon {

inline constexpr int max_rank = 8;

/// One integer per axis, held without allocation.
class Dims {
 public:
  using value_type = std::int64_t;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(values.begin(), values.end()) {}

  template <std::input_iterator Iterator>
  Dims(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }

  void push_back(std::int64_t value) {
    if (size_ == max_rank) throw ValueError("a tensor may have at most 8 axes");
    values_[size_++] = value;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t& operator[](int axis) { return values_[axis]; }
  std::int64_t operator[](int axis) const { return values_[axis]; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + size_; }

  bool operator==(const Dims& other) const { return std::ranges::equal(*this, other); }

 private:
  std::array<std::int64_t, max_rank> values_{};
  int size_ = 0;
};

}  // namespace stridon
