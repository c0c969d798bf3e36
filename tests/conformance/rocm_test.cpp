// The HIP back end and gpu_miopen with no GPU, on the stand-ins in vendors/. A process has one HIP
// runtime, so these run only where the environment names the stand-in, as ctest's `rocm` does.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <print>

#include "api/planning.h"
#include "conformance/driver.h"
#include "device/hip/hiprtc.h"
#include "device/hip/runtime.h"
#include "stridon/target.h"
#include "unit/temporary_directory.h"
#include "unit/throws.h"

namespace stridon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr Device instinct{DeviceKind::hip, 0};
constexpr Device radeon{DeviceKind::hip, 1};

class Rocm : public testing::Test {
 protected:
  void SetUp() override {
    const char* const runtime = std::getenv("STRIDON_HIP");
    if (runtime == nullptr || std::string_view(runtime) != STRIDON_ROCM_STAND_IN) {
      GTEST_SKIP() << "the test `rocm` runs these";
    }
    setenv("STRIDON_CACHE_DIR", cache.path().c_str(), 1);
  }

  static const hip::Runtime& runtime() { return hip::Runtime::get(); }

  static int calls_of(const char* function) {
    int (*const count)(const char*) = runtime().library["calls_of"];
    return count(function);
  }

  static Stream new_stream() {
    Stream stream;
    EXPECT_EQ(runtime().create_stream(&stream.handle, 1), 0);
    return stream;
  }

  static void expect_right(Device device, const std::string& text, const std::string& algorithm) {
    const Problem problem = Problem::parse(text);
    expect_conformance(problem, {DataKind::integers, DataKind::special},
                       {device.text(), &backend_of(device)}, algorithm);
  }

  static Verdict miopen(const std::string& text, const Options& options = {}) {
    const Explanation explanation = explain(instinct, Problem::parse(text), options);
    return *std::ranges::find(explanation.verdicts, "gpu_miopen", &Verdict::algorithm);
  }

  static std::vector<std::string> summaries(const std::string& text) {
    std::vector<std::string> found;
    for (const Candidate& candidate : miopen(text).candidates) found.push_back(candidate.summary);
    return found;
  }

  /// Expects `message` from `body` in a new process, which has loaded nothing yet.
  void expect_afresh(const char* variable, const char* value, const char* message,
                     const std::function<std::string()>& body) const {
    const auto report = [&] {
      setenv(variable, value, 1);
      std::print(stderr, "{}", body());
      std::filesystem::remove_all(cache.path());
      _exit(0);
    };
    EXPECT_EXIT(report(), testing::ExitedWithCode(0), message);
  }

  TemporaryDirectory cache;
};

using RocmDeathTest = Rocm;

const std::string dense = "conv x=float16[2,8,5,6]:last w=float16[8,8,3,3]:last padding=1";

TEST_F(RocmDeathTest, SaysWhatIsMissing) {
  const auto status = [] { return devices().back().description; };
  expect_afresh("STRIDON_HIP", "no/such.so", "ROCm 6 or 7 was not found.*no/such", status);
  expect_afresh("STAND_IN_GPUS", "0", "ROCm is installed, but finds no AMD GPU", status);
  expect_afresh("STAND_IN_ROCM", "5", "is of ROCm 5, but ROCm 6 or 7 is needed", status);
  expect_afresh("STRIDON_HIPRTC", "no/such.so", "hipRTC was not found", status);
  expect_afresh("STAND_IN_ROCM", "6", "Stand-in Radeon, gfx1100", status);
  const auto reason = [] { return miopen(dense).reason; };
  expect_afresh("STRIDON_MIOPEN", "no/such.so", "MIOpen was not found", reason);
  expect_afresh("STRIDON_MIOPEN", "off", "switched off", reason);
}

TEST_F(RocmDeathTest, AnOldMiopenIsNotTrustedToLeaveOutAtomics) {
  const auto first = [] {
    return summaries("conv_backward_filter grad=float32[1,8,5] x=float32[1,8,7] dw=float32[8,8,3]")
        .at(0);
  };
  expect_afresh("STAND_IN_MIOPEN", "5", "3.5.1, implicit GEMM solution 13", first);
  expect_afresh("STAND_IN_MIOPEN", "4", "3.4.1, GEMM solution 14", first);
}

TEST_F(Rocm, DescribesEachGpu) {
  const std::vector<DeviceStatus> found = devices();
  EXPECT_EQ(found.end()[-2].description, "Stand-in Instinct, gfx942, 4 processors");
  EXPECT_EQ(found.back().device, radeon);
  EXPECT_THAT([] { backend_of({DeviceKind::hip, 2}); }, throws<Error>("hip:2", "sees 2 GPUs"));
}

TEST_F(Rocm, RunsOperatorsAndLeavesTheCurrentDeviceAlone) {
  for (const auto& [device, other] : {std::pair{instinct, 1}, {radeon, 0}}) {
    runtime().set_current_context(other);
    expect_right(device, dense + " activation=relu", "gpu_implicit_gemm");
    expect_right(device, "topk x=float32[3,500] k=7", "gpu_select");
    expect_right(device, "pool x=float16[2,8,9,9]:last window=3 stride=2", "gpu_tiles");
    int current = -1;
    runtime().current_context(&current);
    EXPECT_EQ(current, other);
  }
}

TEST_F(Rocm, AFailureIsAnErrorAndIsNotLeftForOthersToFind) {
  EXPECT_THAT([] { return Buffer(instinct, std::size_t{1} << 40); },
              throws<Error>("1099511627776 bytes could not be allocated", "out of memory"));
  EXPECT_EQ(runtime().take_last_error(), 0);
}

/// Reverses four numbers on the first GPU.
struct Reversal {
  Problem problem = Problem::parse("relayout src=int32[4]:(-1) dst=int32[4]");
  Buffer memory{instinct, 32};
  int* numbers = static_cast<int*>(memory.data());

  Reversal() { copy_bytes(instinct, numbers, std::array{1, 2, 3, 4, 0, 0, 0, 0}.data(), 32); }
  void run(const Plan& plan, Stream stream) const {
    plan.run(stream, {numbers + 3}, {numbers + 4});
  }
  /// The stand-in's memory is the host's, so this waits for nothing.
  int first_result() const { return numbers[4]; }
};

TEST_F(Rocm, PlansDuringTheCallersCaptureAndRunsOnItsStream) {
  const Reversal reversal;
  const Stream stream = new_stream();
  ASSERT_EQ(runtime().begin_capture(stream.handle, 0), 0);
  const Plan planned = plan(instinct, reversal.problem, {.algorithm = "gpu_general"});
  void* graph = nullptr;
  ASSERT_EQ(runtime().end_capture(stream.handle, &graph), 0);
  runtime().destroy_graph(graph);

  reversal.run(planned, stream);
  synchronize(instinct);
  EXPECT_EQ(reversal.first_result(), 0);
  synchronize(instinct, stream);
  EXPECT_EQ(reversal.first_result(), 4);
}

TEST_F(Rocm, AGraphCannotCaptureMemoryThatItWouldOutlive) {
  const auto allocates = [](Stream stream) { const Buffer workspace(instinct, 64, stream); };
  EXPECT_THAT([&] { backend_of(instinct).record(allocates); },
              throws<Error>("memory cannot be allocated", "capturing a graph"));
  EXPECT_NO_THROW(allocates(new_stream()));
}

TEST_F(Rocm, AGraphMayBeDroppedWhileItRuns) {
  const Reversal reversal;
  const Plan planned = plan(instinct, reversal.problem);
  backend_of(instinct).record([&](Stream stream) { reversal.run(planned, stream); })(new_stream());
  EXPECT_EQ(reversal.first_result(), 4);
}

TEST_F(Rocm, FoldsAGridThatPassesTheLimitOfAnAxis) {
  const Choice choice = choose(Reversal().problem, backend_of(instinct).info());
  const auto& launch = std::get<KernelLaunch>(choice.recipe.steps.at(0).work);
  const LoadedKernel& kernel = backend_of(instinct).kernel(launch.kernel);
  std::vector<std::byte> parameters(2 * max_argument_bytes);
  // The stand-in checks each launch, and the graph is never run.
  EXPECT_NO_THROW(backend_of(instinct).record([&](Stream stream) {
    for (const int blocks : {hip::grid_width, hip::grid_width + 1, 0x7fffffff}) {
      kernel.launch(stream, blocks, 0, parameters);
    }
  }));
}

TEST_F(Rocm, APrecompiledNetworkCompilesNothingAndReplaysAGraph) {
  const Port port = Network::load(STRIDON_TEST_MODEL).inputs().at(0);
  Dims shape;
  for (const Dimension& axis : port.shape) shape.push_back(std::max<std::int64_t>(axis.extent, 1));
  const Layout layout = Layout::contiguous(port.dtype, shape);
  EXPECT_GT(precompile(STRIDON_TEST_MODEL, {"gfx942", 4}, {{port.name, layout}}).compiled, 0);
  const int compilations = calls_of("hiprtcCompileProgram");
  const int replays = calls_of("hipGraphLaunch");

  std::vector<float> x(layout.elements());
  std::ranges::generate(x, [step = 0]() mutable { return static_cast<float>(step++ % 7 - 3); });
  const auto results = [&](const NetworkOptions& options) {
    Network network = Network::load(STRIDON_TEST_MODEL, options);
    network.bind_input(port.name, {x.data(), layout});
    const std::string& name = network.outputs().at(0).name;
    std::vector<float> y(network.output_layout(name).elements());
    network.bind_output(name, {y.data(), network.output_layout(name)});
    for (int run = 0; run < 3; ++run) network.run();
    return y;
  };
  EXPECT_THAT(results({.device = instinct, .stream = new_stream()}),
              testing::Pointwise(testing::FloatNear(1e-4F), results({})));
  EXPECT_EQ(calls_of("hiprtcCompileProgram"), compilations);
  EXPECT_GT(calls_of("hipGraphLaunch"), replays);
}

TEST_F(Rocm, EachPassOfMiopenIsRightThroughItsCopies) {
  for (const std::string text :
       {"conv x=float16[2,8,5,6]:last w=float16[8,8,3,2] padding=1 flip=true constant_filter=true",
        "conv x=float32[1,8,9]@4 w=float32[10,8,3] y=float32[1,10,3]:(60,6,-2) stride=2 dilation=2",
        "conv_transpose x=float32[1,8,2,3,2] w=float32[8,10,2,3,3] stride=2 padding=0,1,1",
        "conv_backward_data grad=float32[1,128,2] w=float32[128,64,2] dx=float32[1,128,3] groups=2",
        "conv_backward_filter grad=bfloat16[1,8,4,4]:last x=bfloat16[1,8,4,4]:last "
        "dw=bfloat16[8,8,3,3] padding=1",
        "pool mode=average x=float16[2,3,7,8]:last window=3,2 stride=2,1 padding=1,0",
        "pool mode=average x=float32[1,2,4,5,6] window=2,3,3 stride=1 padding=1 "
        "count_padding=false",
        "pool_backward mode=average grad=float32[2,3,4] dx=float32[2,3,8]:last window=3 stride=2 "
        "padding=1"}) {
    const std::vector<Candidate> candidates = miopen(text).candidates;
    ASSERT_FALSE(candidates.empty()) << text << ": " << miopen(text).reason;
    expect_right(instinct, text, candidates.front().name);
    expect_right(instinct, text, candidates.back().name);
  }
}

TEST_F(Rocm, MiopenOffersOnlySolutionsThatRoundOnce) {
  EXPECT_THAT(summaries(dense),
              ElementsAre("MIOpen 3.5.1, implicit GEMM solution 13, channels-last",
                          "MIOpen 3.5.1, GEMM solution 14, channels-last",
                          HasSubstr("13, channels-first"), HasSubstr("14, channels-first")));
  EXPECT_THAT(summaries("conv_transpose x=float16[1,8,9] w=float16[8,8,3]"),
              testing::AllOf(testing::SizeIs(2), testing::Each(HasSubstr("solution 13"))));
}

TEST_F(Rocm, MiopenDeclinesWhatItWouldGetWrong) {
  for (const auto& [text, reason] : std::vector<std::pair<std::string, std::string>>{
           {dense + " activation=relu", "epilogue"},
           {dense + " padding_after=0", "pads both ends alike"},
           {"conv x=bfloat16[1,16,124,1282,722] w=bfloat16[16,16,1,3,3]", "32 bits"},
           {"pool x=float32[1,1,8] window=2", "passes over NaN"},
           {"pool mode=average x=bfloat16[1,1,8] window=2", "bfloat16"},
           {"pool mode=average x=float16[1,1,4,4,4] window=2", "sums 3-D windows"},
           {"pool_backward mode=average grad=float16[1,1,4] dx=float16[1,1,8] window=2",
            "sums gradients"},
           {"pool mode=average x=float32[1,1,8] adaptive=3", "adaptive"},
           {"pool mode=average x=float32[1,1,7] window=2 ceil_mode=true", "overhang"}}) {
    EXPECT_THAT(miopen(text).reason, HasSubstr(reason)) << text;
  }
  DeviceInfo mi200 = describe_target("gfx90a");
  mi200.conv_library = backend_of(instinct).info().conv_library;
  EXPECT_THAT(choose(Problem::parse(dense), mi200).explanation.text(), HasSubstr("subnormal"));
}

TEST_F(Rocm, MiopenIsAskedOnceForAProblemAndCompilesOnlyForAPlan) {
  const std::string text = "conv x=float32[1,8,6,7] w=float32[8,8,3,3]";
  const auto calls = [] {
    return std::array{calls_of("miopenConvolutionForwardGetSolution"),
                      calls_of("miopenConvolutionForwardCompileSolution")};
  };
  const auto [asked, compiled] = calls();
  EXPECT_THAT(plan(instinct, Problem::parse(text)).explain().choice.name,
              StartsWith("gpu_implicit"));
  EXPECT_THAT(calls(), ElementsAre(asked, compiled));
  EXPECT_FALSE(miopen(text).chosen);
  plan(instinct, Problem::parse(text), {.algorithm = "gpu_miopen"});
  EXPECT_THAT(calls(), ElementsAre(asked + 2, compiled + 1));
  miopen(text + " dilation=2");
  EXPECT_THAT(calls(), ElementsAre(asked + 4, compiled + 1));
}

TEST_F(Rocm, MiopenSearchesExhaustivelyOnRequest) {
  for (const std::string text :
       {"conv x=float32[1,8,11] w=float32[16,8,3]",
        "conv_transpose x=float32[1,8,11] w=float32[8,16,3]",
        "conv_backward_filter grad=float32[1,16,9] x=float32[1,8,11] dw=float32[16,8,3]"}) {
    EXPECT_THAT(summaries(text).at(0), HasSubstr("solution 13,"));
    setenv("STRIDON_MIOPEN_SEARCH", "exhaustive", 1);
    EXPECT_THAT(summaries(text).at(0), HasSubstr("solution 99 after a search"));
    expect_right(instinct, text, "gpu_miopen");
    setenv("STRIDON_MIOPEN_SEARCH", "yes", 1);
    EXPECT_THAT(miopen(text).reason, HasSubstr("may only be 'exhaustive'"));
    unsetenv("STRIDON_MIOPEN_SEARCH");
  }
  EXPECT_EQ(calls_of("miopenFindConvolutionForwardAlgorithm"), 2) << "once for each layout";
}

TEST_F(Rocm, TheTunerChecksMiopenAndTimesWithEvents) {
  const Problem problem = Problem::parse("conv x=float32[1,8,3,3] w=float32[9,8,3,3] padding=1");
  const Options options{.algorithm = "gpu_miopen", .tuning_file = cache.path() / "tuning.jsonl"};
  const Explanation tuned = tune(instinct, problem, options);
  const std::vector<Candidate>& candidates = tuned.verdicts.at(0).candidates;
  EXPECT_THAT(candidates.at(0).summary, HasSubstr("solution 66"));
  EXPECT_THAT(candidates.at(0).fault, HasSubstr("differs"));
  EXPECT_THAT(tuned.choice.summary, HasSubstr("solution 13"));
  EXPECT_NEAR(tuned.choice.seconds, 1e-6, 1e-7);
  EXPECT_GT(calls_of("hipEventRecord"), 0);
}

}  // namespace
}  // namespace stridon::test
