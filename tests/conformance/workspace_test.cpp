// Convolution under a cap on its workspace. The emulator otherwise runs only first recipes.

#include <gmock/gmock.h>

#include "api/planning.h"
#include "conformance/driver.h"

namespace stridon::test {
namespace {

/// Checks what the options choose on the emulator with matrix tiles, and returns its summary.
std::string expect_right_choice(const TestDevice& device, const char* text,
                                const Options& options) {
  const Problem problem = Problem::parse(text);
  const Candidate choice = choose(problem, device.backend->info(), options).explanation.choice;
  for (const DataKind kind : {DataKind::integers, DataKind::special}) {
    const Trial trial(problem, make_inputs(problem, kind, 1));
    expect_no_fault(problem, device, choice.name, "", std::bind_front(&Trial::find_fault, &trial));
  }
  return choice.summary;
}

TEST(Workspace, NoneIsNeededForMatrixTiles) {
  const TestDevice* const device = find_emulated_device(32);
  if (device == nullptr) GTEST_SKIP() << "wave32 is not selected";
  for (const char* text :
       {"conv x=float16[2,32,7,9] w=float16[20,32,3,3] padding=1",
        "conv x=bfloat16[1,5,9,9]:last w=bfloat16[7,5,3,3] stride=2 flip=true",
        "conv_backward_data grad=float16[1,5,3,4] w=float16[5,6,2,2] dx=float16[1,6,3,4] "
        "padding=1 padding_after=0"}) {
    EXPECT_THAT(expect_right_choice(*device, text, {.max_workspace_bytes = 0}),
                testing::HasSubstr("on matrix tiles"));
  }
}

TEST(Workspace, Im2colTakesChunksThatFit) {
  const TestDevice* const device = find_emulated_device(32);
  if (device == nullptr) GTEST_SKIP() << "wave32 is not selected";
  for (const auto& [text, chunks] :
       {std::pair{"conv x=float16[2,8,20,16] w=float16[8,8,3,3] residual=float16[2,8,20,16] "
                  "padding=1",
                  "4 chunks"},
        {"conv x=float16[1,8,1003]:last w=float16[8,8,4]:last", "2 chunks"}}) {
    EXPECT_THAT(expect_right_choice(*device, text,
                                    {.algorithm = "gpu_im2col", .max_workspace_bytes = 40'000}),
                testing::StartsWith(chunks));
  }
}

// Too large for every algorithm to take on the emulator.
TEST(Workspace, LargeFiltersAreAddedInVectorsOrWrittenThroughACopy) {
  const TestDevice* const device = find_emulated_device(32);
  if (device == nullptr) GTEST_SKIP() << "wave32 is not selected";
  for (const char* text :
       {"conv_backward_filter grad=float16[1,256,2] x=float16[1,64,3] dw=float16[256,64,2]",
        "conv_backward_filter grad=float16[1,512,2] x=float16[1,512,3] dw=float16[512,512,2]"}) {
    const Problem problem = Problem::parse(text);
    const Trial trial(problem, make_inputs(problem, DataKind::integers, 1));
    expect_no_fault(problem, *device, "gpu_hopper#0", "",
                    std::bind_front(&Trial::find_fault, &trial));
  }
}

TEST(Workspace, PhasesAreWrittenInPlaceOrThroughACopy) {
  const TestDevice* const device = find_emulated_device(64);
  if (device == nullptr) GTEST_SKIP() << "wave64 is not selected";
  const char* const text =
      "conv_transpose x=float32[2,6,4,5] w=float32[6,4,3,2] bias=float32[8] stride=3,2 groups=2";
  EXPECT_THAT(expect_right_choice(*device, text, {.algorithm = "gpu_implicit_gemm#0"}),
              testing::HasSubstr("in 6 phases"));
  EXPECT_THAT(expect_right_choice(*device, text, {.algorithm = "gpu_implicit_gemm#1"}),
              testing::HasSubstr("in 6 phases, through a channels-last y"));
  const char* const last =
      "conv_backward_data grad=float32[1,8,3,4]:last w=float32[8,8,2,2] dx=float32[1,8,6,8]:last "
      "stride=2";
  EXPECT_THAT(expect_right_choice(*device, last, {.algorithm = "gpu_implicit_gemm#0"}),
              testing::HasSubstr("in 4 phases"));
}

TEST(Workspace, PatchesAreWrittenOutButPointsAreNot) {
  const auto choice = [](const char* text) {
    return choose(Problem::parse(text), describe_target("sm_80")).explanation.choice;
  };
  EXPECT_EQ(choice("conv x=float16[64,3,224,224] w=float16[768,3,16,16] stride=16").name,
            "gpu_im2col#0");
  for (const char* text :
       {"conv x=float16[128,64,56,56] w=float16[256,64,1,1]",
        "conv x=bfloat16[8192,3,2,16,16] w=bfloat16[1152,3,2,16,16] stride=16"}) {
    EXPECT_EQ(choice(text).name, "gpu_pointwise#0");
    EXPECT_EQ(choice(text).workspace_bytes, 0);
  }
}

TEST(Workspace, TheDefaultTakesNoMoreThanTheOperandsAnd32MB) {
  for (const char* text :
       {"conv x=float16[64,5,512,512] w=float16[1,5,3,3]",
        "conv x=float16[512,1,512,512] w=float16[8,1,7,7] stride=4",
        "conv x=float16[512,3,224,224] w=float16[768,3,14,14] stride=14",
        "conv x=float16[128,64,56,56] w=float16[64,64,3,3] padding=1",
        "conv_transpose x=float16[64,9,256,256] w=float16[9,2,3,3]",
        "conv_backward_filter grad=float16[1,4096,8] x=float16[1,9216,8] dw=float16[4096,9216,1]",
        "conv_backward_filter grad=float16[99,2,99999] x=float16[99,5,99999] dw=float16[2,5,1]"}) {
    const Problem problem = Problem::parse(text);
    const std::int64_t operands = problem.inputs()[0].bytes().size() +
                                  problem.inputs()[1].bytes().size() +
                                  problem.outputs()[0].bytes().size();
    EXPECT_LE(choose(problem, describe_target("sm_90")).recipe.workspace_bytes,
              operands + 32'000'000)
        << text;
  }
}

}  // namespace
}  // namespace stridon::test
