#include <gtest/gtest.h>

#include <array>

#include "stridon/plan.h"

namespace stridon::test {
namespace {

/// Copies of one plan share their problem.
bool same_plan(const Plan& a, const Plan& b) { return &a.problem() == &b.problem(); }

Plan cached(const Operation& operation, const Layout& input, const Options& options = {}) {
  return cached_plan({}, operation, std::array{input}, {}, options);
}

TEST(PlanCache, GivesOnePlanForOneRequestAndAnotherForAnyChange) {
  const Layout x = Layout::parse("float32[4,8]");
  const Plan first = cached(TopK{.k = 2}, x);
  EXPECT_TRUE(same_plan(first, cached(TopK{.k = 2}, x)));
  EXPECT_FALSE(same_plan(first, cached(TopK{.k = 3}, x)));
  EXPECT_FALSE(same_plan(first, cached(TopK{.k = 2, .largest = false}, x)));
  EXPECT_FALSE(same_plan(first, cached(TopK{.k = 2}, x, {"reference"})));
  EXPECT_FALSE(same_plan(first, cached(TopK{.k = 2}, x, {.max_workspace_bytes = 1 << 20})));
  for (const char* other :
       {"int32[4,8]", "float32[4,7]:(8,1)", "float32[4,8]:(9,1)", "float32[4,8]@4"}) {
    EXPECT_FALSE(same_plan(first, cached(TopK{.k = 2}, Layout::parse(other)))) << other;
  }
}

TEST(PlanCache, DropsTheLeastRecentlyUsedWhichStillRuns) {
  const auto copy_of = [](std::int64_t count) {
    return cached(Relayout{}, Layout::contiguous(DType::int8, {count}));
  };
  const Plan idle = copy_of(1);
  const Plan busy = copy_of(2);
  for (std::int64_t count = 3; count < 2100; ++count) {
    copy_of(count);
    ASSERT_TRUE(same_plan(busy, copy_of(2)));
  }
  EXPECT_FALSE(same_plan(idle, copy_of(1)));

  alignas(16) const char src = 7;
  alignas(16) char dst = 0;
  const Buffer workspace({}, idle.workspace_bytes());
  idle.run({}, {&src}, {&dst}, {workspace.data(), idle.workspace_bytes()});
  EXPECT_EQ(dst, 7);
}

}  // namespace
}  // namespace stridon::test
