// Both questions ask whether sum(step[i] * count[i]) can equal a target, with each count bounded.

#include "core/overlap.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

namespace stridon {
namespace {

class BoundedSum {
 public:
  /// Adds a term step * count, with count in [low, high].
  void add(std::int64_t step, std::int64_t low, std::int64_t high) {
    lowest_ += std::min(step * low, step * high);
    if (step == 0 || low == high) return;
    step = std::abs(step);
    Term* const end = terms_.data() + size_;
    Term* const place =
        std::find_if(terms_.data(), end, [&](const Term& t) { return t.step <= step; });
    if (place == end || place->step != step) {
      std::move_backward(place, end, end + 1);
      *place = {.step = step};
      ++size_;
    }
    place->most += high - low;
  }

  Overlap reaches(std::int64_t target) {
    for (int i = size_ - 1; i >= 0; --i) {
      terms_[i].reach = terms_[i].step * terms_[i].most + terms_[i + 1].reach;
      terms_[i].divisor = std::gcd(terms_[i].step, terms_[i + 1].divisor);
    }
    return search(0, target - lowest_);
  }

 private:
  struct Term {
    std::int64_t step = 0;
    std::int64_t most = 0;
    std::int64_t reach = 0;    // The largest sum of this term and the later, smaller ones.
    std::int64_t divisor = 0;  // What all such sums are multiples of.
  };

  Overlap search(int first, std::int64_t target) {
    const Term& term = terms_[first];
    if (target == 0) return Overlap::yes;
    if (target < 0 || target > term.reach || target % term.divisor != 0) return Overlap::no;
    const std::int64_t rest = terms_[first + 1].reach;
    for (std::int64_t count = std::min(term.most, target / term.step);
         count >= 0 && target - count * term.step <= rest; --count) {
      if (--budget_ < 0) return Overlap::undecided;
      const Overlap found = search(first + 1, target - count * term.step);
      if (found != Overlap::no) return found;
    }
    return Overlap::no;
  }

  // Two views' axes, the width of an element, and an empty term that ends the search.
  std::array<Term, 2 * max_rank + 2> terms_{};
  int size_ = 0;
  std::int64_t lowest_ = 0;
  int budget_ = 1 << 22;
};

}  // namespace

Overlap self_overlap(const Layout& layout) {
  if (layout.elements() == 0) return Overlap::no;
  // Two indices first differ at some axis, where one of them is the larger.
  for (int first = 0; first < layout.rank(); ++first) {
    if (layout.shape[first] == 1) continue;
    BoundedSum difference;
    for (int axis = first; axis < layout.rank(); ++axis) {
      const std::int64_t last = layout.shape[axis] - 1;
      difference.add(layout.strides[axis], axis == first ? 1 : -last, last);
    }
    if (const Overlap found = difference.reaches(0); found != Overlap::no) return found;
  }
  return Overlap::no;
}

Overlap overlap(const void* a, const Layout& a_layout, const void* b, const Layout& b_layout) {
  if (a_layout.elements() == 0 || b_layout.elements() == 0) return Overlap::no;
  // In nibbles, an element of `a` meets one of `b` if their starts are less than a width apart.
  const std::int64_t a_width = bits(a_layout.dtype) / 4;
  const std::int64_t b_width = bits(b_layout.dtype) / 4;
  BoundedSum distance;
  for (int axis = 0; axis < a_layout.rank(); ++axis) {
    distance.add(a_layout.strides[axis] * a_width, 0, a_layout.shape[axis] - 1);
  }
  for (int axis = 0; axis < b_layout.rank(); ++axis) {
    distance.add(-b_layout.strides[axis] * b_width, 0, b_layout.shape[axis] - 1);
  }
  distance.add(1, 1 - b_width, a_width - 1);
  const auto bytes_apart = reinterpret_cast<std::intptr_t>(b) - reinterpret_cast<std::intptr_t>(a);
  return distance.reaches(2 * bytes_apart + b_layout.first_nibble - a_layout.first_nibble);
}

}  // namespace stridon
