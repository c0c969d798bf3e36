// gpu_cudnn with no GPU: the emulator runs its copies, and vendors/cudnn.cpp its convolutions.

#include "device/cuda/cudnn.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "api/planning.h"
#include "conformance/data.h"
#include "conformance/trial.h"

namespace stridon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Cudnn : public testing::Test {
 protected:
  void SetUp() override {
    emulator_ = find_emulated_device(32);
    if (emulator_ == nullptr) GTEST_SKIP() << "wave32 is not selected";
    load(STRIDON_CUDNN_STAND_IN);
  }

  void load(const std::string& name) {
    library_ = cudnn::make_library(name, [this](const std::function<void()>& body) {
      ++uses_;
      body();
    });
    h100_.conv_library = library_.get();
  }

  Verdict verdict(const std::string& text) const {
    const Explanation explanation = choose(Problem::parse(text), h100_).explanation;
    return *std::ranges::find(explanation.verdicts, "gpu_cudnn", &Verdict::algorithm);
  }

  std::vector<std::string> summaries(const std::string& text) const {
    std::vector<std::string> found;
    for (const Candidate& candidate : verdict(text).candidates) found.push_back(candidate.summary);
    return found;
  }

  /// As a plan chooses.
  std::string chosen(const std::string& text, const Options& options = {}) const {
    return choose(offers(Problem::parse(text), h100_), h100_, options).explanation.choice.name;
  }

  const TestDevice* emulator_ = nullptr;
  std::unique_ptr<ConvLibrary> library_;
  DeviceInfo h100_ = describe_target("sm_90");
  int uses_ = 0;
};

const std::string wide =
    "conv x=float16[128,256,28,28]:last w=float16[256,256,3,3]:last stride=2 padding=1";

TEST_F(Cudnn, EachPassIsRightThroughItsCopies) {
  DeviceInfo device = emulator_->backend->info();
  device.conv_library = library_.get();
  for (const char* text :
       {"conv x=float16[2,8,5,6]:last w=float16[8,8,3,2] padding=1 padding_after=0,1 flip=true "
        "constant_filter=true",
        "conv x=float32[1,8,9]@4 w=float32[9,8,3] y=float32[1,9,3]:(54,6,-2) stride=2 dilation=2",
        "conv x=float32[9,2,2,2] w=float32[8,2,2,2]",
        "conv_transpose x=float32[1,8,2,3,2] w=float32[8,9,2,3,3] stride=2 padding=0,1,1 "
        "output_padding=1",
        "conv_backward_data grad=float32[1,128,2] w=float32[128,64,2] dx=float32[1,128,3] groups=2",
        "conv_backward_filter grad=float16[1,8,4,4]:last x=float16[1,8,4,4]:last "
        "dw=float16[8,8,3,3] padding=1"}) {
    const Problem problem = Problem::parse(text);
    const Choice choice = choose(problem, device, {.algorithm = "gpu_cudnn"});
    const Plan planned = plan(*emulator_->backend, problem, choice);
    for (const DataKind kind : {DataKind::integers, DataKind::special}) {
      const Trial trial(problem, make_inputs(problem, kind, 1));
      EXPECT_EQ(trial.find_fault(*emulator_, planned).value_or(""), "") << text;
    }
  }
}

TEST_F(Cudnn, OffersOnlyTheEnginesThatKeepTheContract) {
  const auto engine = [](int number, int rank, const char* layout) {
    return formatted("cuDNN 9.12.34, engine {} k14={}, channels-{}", number, rank, layout);
  };
  EXPECT_THAT(summaries(wide), ElementsAre(engine(67, 8, "last"), engine(67, 9, "last")));
  const std::string single = "conv x=float32[1,8,9,9] w=float32[8,8,3,3]";
  EXPECT_THAT(summaries(single), ElementsAre(engine(67, 10, "first"), engine(28, 11, "first")));
  EXPECT_THAT(summaries(single + " tf32=true"), testing::Contains(engine(67, 9, "last")));
  EXPECT_THAT(summaries("conv_transpose x=float32[1,8,9] w=float32[8,8,3] stride=2"),
              ElementsAre(engine(28, 11, "first")));
}

TEST_F(Cudnn, ANondeterministicEngineRunsOnlyOnRequest) {
  EXPECT_FALSE(verdict(wide).candidates.at(0).reproducible);
  EXPECT_EQ(chosen(wide, {.algorithm = "gpu_cudnn"}), "gpu_cudnn#1");
  EXPECT_EQ(chosen(wide, {.algorithm = "gpu_cudnn", .reproducible = false}), "gpu_cudnn#0");
}

TEST_F(Cudnn, RefusesWhatItCouldGetWrongWithoutBeingLoaded) {
  for (const auto& [text, reason] : std::vector<std::pair<std::string, std::string>>{
           {wide + " activation=relu", "epilogue"},
           {"conv x=bfloat16[1,16,124,1282,722] w=bfloat16[16,16,1,3,3]", "past 2^31 bytes"},
           {"conv x=float16[1,64,9,9]:last w=float16[64,8,3,3] groups=8", "groups are too narrow"},
           {"conv x=float16[1,3,32,32]:last w=float16[64,3,7,7]", "too few channels"},
           {"conv x=float32[1,8,4] w=float32[8,8,2] padding=2", "wholly in padding"},
           {"conv_transpose x=float32[1,8,4] w=float32[8,8,2] dilation=2 output_padding=1",
            "output_padding"}}) {
    EXPECT_THAT(verdict(text).reason, HasSubstr(reason));
  }
  EXPECT_EQ(uses_, 0);
}

TEST_F(Cudnn, IsNotLoadedForAPlanThatItWouldLose) {
  EXPECT_THAT(chosen("conv x=float16[128,64,56,56]:last w=float16[64,64,3,3]:last padding=1"),
              testing::Not(HasSubstr("cudnn")));
  EXPECT_EQ(chosen(wide, {.algorithm = "gpu_general"}), "gpu_general#0");
  EXPECT_EQ(uses_, 0);
  EXPECT_THAT(chosen(wide), HasSubstr("gpu_cudnn"));
  EXPECT_GT(uses_, 0);
}

TEST_F(Cudnn, MayBeMissingOrSwitchedOff) {
  for (const auto& [name, reason] : {std::pair{"no/such/libcudnn.so", "cuDNN 9 was not found"},
                                     {"libm.so.6", "has no cudnnGetVersion"},
                                     {"", "switched off"}}) {
    load(name);
    EXPECT_THAT(verdict(wide).reason, HasSubstr(reason));
    EXPECT_EQ(chosen(wide),
              choose(Problem::parse(wide), describe_target("sm_90")).explanation.choice.name);
  }
}

}  // namespace
}  // namespace stridon::test
