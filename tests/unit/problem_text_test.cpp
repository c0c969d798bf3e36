#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "conformance/cases.h"
#include "unit/throws.h"

namespace stridon::test {
namespace {

RC_GTEST_PROP(ProblemText, ReadsBackAsTheSameProblem, (std::uint32_t seed, std::uint8_t number)) {
  for (const std::string& op : operator_names()) {
    const Problem problem = random_case(op, seed, number).problem;
    RC_LOG() << problem.text() << '\n';
    RC_ASSERT(Problem::parse(problem.text()) == problem);
  }
}

// Text comes from users, so any damage must end in an Error, or in some other valid problem.
RC_GTEST_PROP(ProblemText, WhenDamagedIsRefusedOrReadsBack, (std::uint32_t seed)) {
  const std::string op = *rc::gen::elementOf(operator_names());
  std::string text = random_case(op, seed, 1).problem.text();
  const std::size_t place = *rc::gen::inRange<std::size_t>(0, text.size());
  const std::size_t removed = *rc::gen::inRange<std::size_t>(0, 3);
  text.replace(place, removed,
               *rc::gen::element<std::string>("", "0", "-", ",", " ", "=", "9999999999999999"));
  RC_LOG() << text << '\n';
  std::optional<Problem> problem;
  try {
    problem = Problem::parse(text);
  } catch (const Error& error) {
    RC_SUCCEED(error.what());
  }
  RC_ASSERT(Problem::parse(problem->text()) == *problem);
}

TEST(ProblemText, LeavesOutDefaultsAndShortensArguments) {
  const auto canonical = [](const char* text) { return Problem::parse(text).text(); };
  EXPECT_EQ(canonical("topk largest=true axis=1 k=50 x=float32[64, 128]"),
            "topk x=float32[64,128] k=50");
  EXPECT_EQ(canonical("pool x=float16[1,2,8,8] y=float16[1,2,4,4] window=2,2 stride=2 padding=0"),
            "pool x=float16[1,2,8,8] window=2");
  EXPECT_EQ(canonical("conv_transpose output_padding=1,1 x=float32[1,2,3,3] w=float32[2,1,2,2] "
                      "y=float32[1,1,7,7] stride=2,2 dilation=1"),
            "conv_transpose x=float32[1,2,3,3] w=float32[2,1,2,2] stride=2 output_padding=1");
}

TEST(ProblemText, KeepsTheOutputThatGivesAGradientItsShape) {
  for (const char* text :
       {"conv_backward_data grad=float32[1,2,3] w=float32[2,4,3] dx=float32[1,4,8] stride=2",
        "conv_backward_filter grad=float32[1,2,3] x=float32[1,4,8] dw=float32[2,4,3] stride=2"}) {
    EXPECT_EQ(Problem::parse(text).text(), text);
  }
}

TEST(ProblemText, NamesTheWordThatIsWrong) {
  const auto parsing = [](const char* text) { return [text] { Problem::parse(text); }; };
  EXPECT_THAT(parsing(""), throws("the operator", "'' is not one of relayout"));
  EXPECT_THAT(parsing("top x=int8[2]"), throws("the operator", "'top'"));
  EXPECT_THAT(parsing("topk x=int8[2] kk=1"), throws("topk", "'kk'"));
  EXPECT_THAT(parsing("topk x=int8[2] k=1 k=2"), throws("topk", "k is given twice"));
  EXPECT_THAT(parsing("topk x=int8[2] k"), throws("topk", "'k' is not of the form"));
  EXPECT_THAT(parsing("topk x=int8[2] mode=best"), throws("topk: mode", "'best'"));
}

TEST(Problem, ResultsKeepTheInputsMemoryLayout) {
  const auto result = [](const char* text) { return Problem::parse(text).outputs()[0].text(); };
  EXPECT_EQ(result("pool x=float16[2,3,8,8]:last window=2"), "float16[2,3,4,4]:last");
  EXPECT_EQ(result("conv x=float32[2,3,8,8]:last w=float32[5,3,3,3]"), "float32[2,5,6,6]:last");
  EXPECT_EQ(result("conv x=float32[2,3,8,8] w=float32[5,3,3,3]:last"), "float32[2,5,6,6]");
  EXPECT_EQ(result("conv_transpose x=float32[2,3,6,6]:last w=float32[3,5,3,3]"),
            "float32[2,5,8,8]:last");
  EXPECT_EQ(result("topk x=int8[4,9]:(1,4) k=3"), "int8[4,3]:(1,4)");
}

}  // namespace
}  // namespace stridon::test
