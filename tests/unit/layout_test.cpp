#include <gtest/gtest.h>

#include "core/layouts.h"
#include "unit/throws.h"

namespace stridon::test {
namespace {

using enum DType;

TEST(Layout, DenseLayoutsHaveTheUsualStrides) {
  EXPECT_EQ(Layout::contiguous(float32, {2, 3, 4, 5}).strides, (Dims{60, 20, 5, 1}));
  EXPECT_EQ(Layout::channels_last(float32, {2, 3, 4, 5}).strides, (Dims{60, 1, 15, 3}));
  EXPECT_EQ(Layout::contiguous(float32, {}).elements(), 1);
}

TEST(Layout, RowsOfNibblesArePaddedToBytes) {
  EXPECT_EQ(Layout::byte_padded(int4, {3, 5}).strides, (Dims{6, 1}));
  EXPECT_EQ(Layout::byte_padded(int4, {3, 1}).strides, (Dims{2, 1}));
  EXPECT_EQ(Layout::byte_padded(int8, {3, 5}).strides, (Dims{5, 1}));
}

TEST(Layout, ADenseLikeKeepsTheMemoryOrder) {
  const Layout padded = Layout::parse("float16[2,3,4,5]:(-200,1,40,4)");
  EXPECT_EQ(padded.dense_like(int64, {2, 6, 2, 2}), Layout::channels_last(int64, {2, 6, 2, 2}));
}

TEST(Layout, ItsBytesCoverNegativeStridesAndHalfBytes) {
  const auto range = [](std::string_view text) {
    const Layout::ByteRange bytes = Layout::parse(text).bytes();
    return std::pair(bytes.begin, bytes.end);
  };
  EXPECT_EQ(range("float32[2,3]"), std::pair(0L, 24L));
  EXPECT_EQ(range("float32[2,3]:(-5,1)"), std::pair(-20L, 12L));
  EXPECT_EQ(range("float32[9,3]:(0,1)"), std::pair(0L, 12L));
  EXPECT_EQ(range("float32[0,3]"), std::pair(0L, 0L));
  EXPECT_EQ(range("int4[2]+1"), std::pair(0L, 2L));
  EXPECT_EQ(range("int4[2]:(-1)"), std::pair(-1L, 1L));
}

TEST(Layout, TextSaysOnlyWhatIsUnusual) {
  for (const char* text : {"bool[]", "float16[8,64,56,56]", "float16[8,64,56,56]:last",
                           "float32[2,3]:(-5,1)@4", "uint4[3,5]:(6,1)+1@1"}) {
    EXPECT_EQ(Layout::parse(text).text(), text);
  }
  EXPECT_EQ(Layout::parse("float32[2,1,3]:(3,77,1)@64").text(), "float32[2,1,3]");
}

TEST(Layout, StridesThatCannotMatterDoNotTellViewsApart) {
  EXPECT_EQ(Layout::parse("int8[4,1]:(1,9)"), Layout::parse("int8[4,1]"));
  EXPECT_EQ(Layout::parse("int8[4,0]:(-3,9)@1"), Layout::parse("int8[4,0]:(-3,9)"));
}

TEST(Layout, BadTextIsRefused) {
  const auto parsing = [](const char* text) { return [text] { Layout::parse(text); }; };
  EXPECT_THAT(parsing("float32"), throws("", "'float32' is not a layout"));
  EXPECT_THAT(parsing("float33[2]"), throws<TypeError>("", "'float33'"));
  EXPECT_THAT(parsing("float32[2,x]"), throws("", "'x'"));
  EXPECT_THAT(parsing("float32[2]:middle"), throws("", "'middle'"));
  EXPECT_THAT(parsing("float32[2]:(1,1)"), throws("", "[1,1]"));
  EXPECT_THAT(parsing("float32[2]@2"), throws("", "aligned to 2 bytes"));
  EXPECT_THAT(parsing("float32[2]@12"), throws("", "12 is not a power of two"));
  EXPECT_THAT(parsing("int8[2]+1"), throws("", "first_nibble is 1"));
  EXPECT_THAT(parsing("int8[1,1,1,1,1,1,1,1,1]"), throws("", "at most 8 axes"));
}

TEST(Layout, AVectorMustFitTheAddressTheExtentAndEveryStride) {
  EXPECT_EQ(vector_width(Layout::parse("float16[3,32]"), 1), 8);
  EXPECT_EQ(vector_width(Layout::parse("float16[3,32]@8"), 1), 4);
  EXPECT_EQ(vector_width(Layout::parse("float16[3,32]:(34,1)"), 1), 2);
  EXPECT_EQ(vector_width(Layout::parse("float16[3,12]:(16,1)"), 1), 4);
  EXPECT_EQ(vector_width(Layout::parse("float16[3,32]"), 0), 1);
}

TEST(Layout, BothTheCountAndTheReachDecideOn32BitIndices) {
  EXPECT_TRUE(fits_32_bits(Layout::parse("float32[2147483647]")));
  EXPECT_FALSE(fits_32_bits(Layout::parse("float32[2147483648]:(0)")));
  EXPECT_FALSE(fits_32_bits(Layout::parse("float32[2]:(-2147483648)")));
}

}  // namespace
}  // namespace stridon::test
