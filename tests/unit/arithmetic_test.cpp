// The arithmetic that kernels and references share, and so could get wrong together.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <cmath>
#include <numbers>

#include "kernel/activation.h"
#include "kernel/indexing.h"
#include "kernel/numbers.h"

namespace stridon::kernel {
namespace {

constexpr i32 greatest = 0x7fffffff;

bool divides_rightly(i32 number, i64 divisor) {
  i32 quotient = number;
  const i32 remainder = Divisor::of(divisor).peel(quotient);
  return quotient == number / divisor && remainder == number % divisor;
}

TEST(Divisor, IsExactWhereItsReciprocalIsLeastSo) {
  std::vector<i64> divisors;
  for (i64 divisor = 1; divisor < 3000; ++divisor) divisors.push_back(divisor);
  for (i64 power = 4096; power <= greatest; power *= 2) {
    divisors.insert(divisors.end(), {power - 1, power, power + 1, 2 * power - 1});
  }
  for (const i64 divisor : divisors) {
    const i64 last_multiple = greatest / divisor * divisor;
    for (const i64 number :
         {0L, divisor - 1, divisor, last_multiple - 1, last_multiple, i64{greatest}}) {
      ASSERT_TRUE(divides_rightly(static_cast<i32>(number), divisor)) << number << " / " << divisor;
    }
  }
}

RC_GTEST_PROP(Divisor, AgreesWithDivision, (u32 number, u32 divisor, u8 shift)) {
  RC_ASSERT(divides_rightly(number & greatest, ((divisor & greatest) >> (shift % 31)) | 1));
}

TEST(Divisor, Takes64BitNumbersAndDivisors) {
  i64 number = (7L << 40) + 5;
  EXPECT_EQ(Divisor::of(1L << 40).peel(number), 5);
  EXPECT_EQ(number, 7);
}

template <class T>
class SixteenBitFloat : public testing::Test {
 protected:
  static constexpr int fraction_bits = is_same<T, Half> ? 10 : 7;
  static constexpr int bias = is_same<T, Half> ? 15 : 127;
  static constexpr int infinity = (2 * bias + 1) << fraction_bits;

  /// By IEEE 754's definition. Infinity's bits give the power of two that it stands in for.
  static double magnitude(int bits) {
    const int exponent = bits >> fraction_bits;
    const int significand = bits % (1 << fraction_bits) + (exponent == 0 ? 0 : 1 << fraction_bits);
    return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
  }

  static bool rounds_to(float value, int bits) {
    return narrow<T>(value).bits == bits && narrow<T>(-value).bits == (bits | 0x8000);
  }
};

using SixteenBitFloats = testing::Types<Half, BFloat>;
TYPED_TEST_SUITE(SixteenBitFloat, SixteenBitFloats);

TYPED_TEST(SixteenBitFloat, EveryValueWidensExactly) {
  for (int bits = 0; bits <= 0xffff; ++bits) {
    const float wide = widen(TypeParam{static_cast<u16>(bits)});
    const int rest = bits & 0x7fff;
    ASSERT_EQ(std::signbit(wide), bits >= 0x8000) << bits;
    if (rest > this->infinity) {
      ASSERT_TRUE(std::isnan(wide)) << bits;
    } else {
      ASSERT_EQ(std::abs(wide), rest == this->infinity ? INFINITY : this->magnitude(rest)) << bits;
    }
  }
}

TYPED_TEST(SixteenBitFloat, EveryGapRoundsToTheNearerEndAndTiesToEven) {
  for (int low = 0; low < this->infinity; ++low) {
    const auto start = static_cast<float>(this->magnitude(low));
    const auto tie = static_cast<float>((this->magnitude(low) + this->magnitude(low + 1)) / 2);
    const float end = widen(TypeParam{static_cast<u16>(low + 1)});
    ASSERT_TRUE(this->rounds_to(start, low)) << low;
    ASSERT_TRUE(this->rounds_to(std::nextafter(start, end), low)) << low;
    ASSERT_TRUE(this->rounds_to(std::nextafter(tie, start), low)) << low;
    ASSERT_TRUE(this->rounds_to(tie, low + low % 2)) << low;
    ASSERT_TRUE(this->rounds_to(std::nextafter(tie, end), low + 1)) << low;
    ASSERT_TRUE(this->rounds_to(std::nextafter(end, start), low + 1)) << low;
  }
}

TYPED_TEST(SixteenBitFloat, InfinityStaysAndNoNaNRoundsToIt) {
  EXPECT_TRUE(this->rounds_to(INFINITY, this->infinity));
  for (const u32 nan : {0x7f800001U, 0x7fc00000U, 0x7fffffffU, 0xff800001U, 0xffffffffU}) {
    EXPECT_GT(narrow<TypeParam>(std::bit_cast<float>(nan)).bits & 0x7fff, this->infinity) << nan;
  }
}

TEST(Activation, FollowsItsDefinitionAndPassesNaNOn) {
  using enum Activation;
  for (const float value : {-7.0F, -2.5F, -0.5F, 0.0F, 0.25F, 2.0F, 7.0F}) {
    const double x = value;
    const double logistic = (1 + std::tanh(x / 2)) / 2;
    const std::pair<Activation, double> definitions[] = {
        {none, x},
        {relu, std::fmax(x, 0)},
        {relu6, std::fmin(std::fmax(x, 0), 6)},
        {leaky_relu, std::fmax(x, x / 4)},
        {sigmoid, logistic},
        {silu, x * logistic},
        {hardswish, x <= -3 ? 0 : (x >= 3 ? x : x * (x + 3) / 6)},
        {gelu, x * std::erfc(-x / std::numbers::sqrt2) / 2}};
    for (const auto& [activation, right] : definitions) {
      EXPECT_NEAR(activate(activation, value, 0.25F), right, 0x1p-22 * (1 + std::abs(x)))
          << static_cast<int>(activation) << " of " << x;
      EXPECT_TRUE(std::isnan(activate(activation, NAN, 0.25F)));
    }
  }
}

}  // namespace
}  // namespace stridon::kernel
