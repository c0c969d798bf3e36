// From the entries that top-k chose to its outputs.

#pragma once

#include "ops/topk/cpu_loops.h"
#include "ops/topk/problem.h"

namespace stridon::topk_cpu {

using enum TopKProblem::Operand;

/// An offset or a stride for each operand, in elements.
using Offsets = std::array<int64_t, TopKProblem::operands>;

inline Offsets advanced(Offsets offsets, const Offsets& strides, int64_t steps) {
  for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] += steps * strides[i];
  return offsets;
}

/// Calls `body(K{})` with the narrowest type that holds the problem's keys and positions.
template <class Body>
decltype(auto) with_key_type(const TopKProblem& problem, const Body& body) {
  const bool wide = bits(problem.dtype()) > 32 || problem.n > most_key<std::int32_t>;
  return wide ? body(int64_t{}) : body(std::int32_t{});
}

/// Results that lie evenly in the outputs: some slots of one row, or one slot of some rows.
struct ResultLine {
  Offsets start;    ///< For x and the labels, where the first result's row starts.
  Offsets strides;  ///< From one result to the next.
  int64_t count;
  bool cached = false;  ///< Whether their elements of x are likely to be in the cache.
};

/// The operands of one run. A row is known by its offsets.
class Operands {
 public:
  Operands(const TopKProblem& problem, Addresses at);

  int64_t element_bytes() const { return element_bytes_; }
  const std::uint8_t* elements(const Offsets& row) const {
    return static_cast<const std::uint8_t*>(at_[x]) + row[x] * element_bytes_;
  }
  int64_t length(const Offsets& row) const;

  ResultLine slots(const Offsets& row, int64_t first, int64_t count) const {
    const Offsets strides{0, 0, 0, problem_.steps[values], problem_.steps[indices]};
    return {advanced(row, strides, first), strides, count};
  }

  /// Values are rebuilt from the keys, or read from x where that is needed or quicker.
  template <class K>
  void write(const ResultLine& line, Entries<K> results) const;

  /// Fills the slots past the end of a short row.
  void pad(const Offsets& row, int64_t length) const;

  /// Whether elements with other bits have this key too.
  bool is_shared(int64_t key) const;

 private:
  const TopKProblem& problem_;
  Addresses at_;
  int64_t element_bytes_;
};

}  // namespace stridon::topk_cpu
