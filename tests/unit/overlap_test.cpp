#include "core/overlap.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <set>

namespace stridon::test {
namespace {

std::int64_t any_between(std::int64_t low, std::int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

Layout any_layout() {
  Layout layout{*rc::gen::element(DType::int4, DType::int8, DType::float16, DType::float64)};
  for (std::int64_t rank = any_between(0, 4); rank > 0; --rank) {
    layout.shape.push_back(any_between(0, 30) == 0 ? 0 : any_between(1, 4));
    layout.strides.push_back(any_between(-12, 12));
  }
  if (layout.dtype == DType::int4) layout.first_nibble = static_cast<int>(any_between(0, 1));
  RC_LOG() << layout.text() << '\n';
  return layout;
}

/// Every nibble of every element, for a view at `byte`.
std::vector<std::int64_t> nibbles_of(const Layout& layout, std::int64_t byte) {
  const int width = bits(layout.dtype) / 4;
  std::vector<std::int64_t> nibbles;
  for (std::int64_t element = 0; element < layout.elements(); ++element) {
    std::int64_t first = 2 * byte + layout.first_nibble;
    std::int64_t rest = element;
    for (int axis = 0; axis < layout.rank(); rest /= layout.shape[axis++]) {
      first += rest % layout.shape[axis] * layout.strides[axis] * width;
    }
    for (int i = 0; i < width; ++i) nibbles.push_back(first + i);
  }
  return nibbles;
}

Overlap verdict(bool overlaps) {
  RC_TAG(overlaps);
  return overlaps ? Overlap::yes : Overlap::no;
}

RC_GTEST_PROP(Overlap, WithItselfAgreesWithBruteForce, ()) {
  const Layout layout = any_layout();
  const std::vector<std::int64_t> nibbles = nibbles_of(layout, 0);
  const std::set distinct(nibbles.begin(), nibbles.end());
  const Overlap expected = verdict(distinct.size() < nibbles.size());
  RC_ASSERT(self_overlap(layout) == expected);
}

RC_GTEST_PROP(Overlap, OfTwoViewsAgreesWithBruteForce, ()) {
  const Layout a = any_layout();
  const Layout b = any_layout();
  const std::int64_t gap = any_between(-20, 20);
  const std::vector<std::int64_t> of_a = nibbles_of(a, 0);
  const std::set taken(of_a.begin(), of_a.end());
  const Overlap expected = verdict(std::ranges::any_of(
      nibbles_of(b, gap), [&](std::int64_t nibble) { return taken.contains(nibble); }));
  const std::array<char, 41> memory{};
  RC_ASSERT(overlap(&memory[20], a, &memory[20 + gap], b) == expected);
}

TEST(Overlap, IsDecidedForHugeInterleavedViews) {
  const Layout half = Layout::parse("float32[100000,100000,500]:(100000000,1000,2)");
  const std::array<float, 3> memory{};
  EXPECT_EQ(self_overlap(half), Overlap::no);
  EXPECT_EQ(overlap(memory.data(), half, &memory[1], half), Overlap::no);
  EXPECT_EQ(overlap(memory.data(), half, &memory[2], half), Overlap::yes);
}

}  // namespace
}  // namespace stridon::test
