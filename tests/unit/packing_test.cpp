#include <gtest/gtest.h>

#include <array>

#include "stridon/plan.h"
#include "unit/throws.h"

namespace stridon::test {
namespace {

const std::string scaling = "conv x=float32[1,1,2]@4 w=float32[1,1,1]@4 y=float32[1,1,2]@4";

TEST(Packing, OnePlanServesSeveralFilters) {
  const Plan shared = plan({}, Problem::parse(scaling + " constant_filter=true"));
  const std::array<float, 2> x{1, 2};
  const std::array<float, 2> filters{3, 5};
  const std::array layers{shared.pack({}, filters.data()), shared.pack({}, &filters[1])};
  for (int layer = 0; layer < 2; ++layer) {
    std::array<float, 2> y{};
    layers[layer].run({}, {x.data(), &filters[layer]}, {y.data()});
    EXPECT_THAT(y, testing::ElementsAre(filters[layer], 2 * filters[layer]));
  }
}

TEST(Packing, MisuseIsNamed) {
  const Plan unpacked = plan({}, Problem::parse(scaling + " constant_filter=true"));
  const std::array<float, 2> x{};
  std::array<float, 2> y{};
  const auto run = [&] { unpacked.run({}, {x.data(), x.data()}, {y.data()}); };
  EXPECT_THAT(run, throws("conv: ", "Plan::pack"));
  EXPECT_THAT([&] { unpacked.pack({}, nullptr); }, throws("conv: ", "the address of w is null"));
  EXPECT_THAT([&] { plan({}, Problem::parse(scaling)).pack({}, x.data()); },
              throws("conv: ", "constant_filter"));
  const auto gradient = [] {
    Problem::parse(
        "conv_backward_filter grad=float32[1,1,2] x=float32[1,1,2] dw=float32[1,1,1] "
        "constant_filter=true");
  };
  EXPECT_THAT(gradient, throws("conv_backward_filter: ", "not for gradients"));
}

}  // namespace
}  // namespace stridon::test
