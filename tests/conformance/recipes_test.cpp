// What an H100's recipes cost in kernels and launches. Nothing here runs.

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "api/planning.h"
#include "conformance/compilers/launches.h"
#include "emulator/emulator.h"

namespace stridon::test {
namespace {

/// `pattern` takes a batch size and a width.
std::size_t kernels_for_changing_shapes(const std::string& pattern) {
  std::set<std::string> sources;
  for (int width = 90; width <= 480; width += 3) {
    const int batch = 1 + width * 5 % 8;
    const Problem problem =
        Problem::parse(formatted_from(pattern, std::make_format_args(batch, width)));
    const DeviceInfo h100 = describe_target("sm_90");
    for (const KernelLaunch& launch : launches_of(choose(offers(problem, h100), h100).recipe)) {
      sources.insert(launch.kernel.source());
    }
  }
  return sources.size();
}

TEST(Recipes, AStreamOfNewShapesSharesAFewKernels) {
  for (const char* pattern :
       {"conv x=float32[{},3,48,{}] w=float32[16,3,3,3] stride=2 padding=1",
        "conv x=float16[{},3,48,{}]:last w=float16[32,3,3,3] stride=2 padding=1",
        "conv x=float16[{},64,12,{}]:last w=float16[64,64,3,3]:last padding=1",
        "conv x=float16[{},64,12,{}] w=float16[64,64,3,3] padding=1",
        "pool x=float16[{},64,24,{}] window=3 stride=2 padding=1",
        "relayout src=float16[{},64,24,{}]:last", "topk x=float32[{},{}0] k=5"}) {
    EXPECT_LE(kernels_for_changing_shapes(pattern), 16) << pattern;
  }
  // The tile of a depthwise plane follows the width.
  for (const std::string layout : {"first", "last"}) {
    EXPECT_LE(kernels_for_changing_shapes("conv x=float16[{},64,12,{}]:" + layout +
                                          " w=float16[64,1,5,5] padding=2 groups=64"),
              48);
  }
}

TEST(Recipes, AConstantFilterLeavesOneStepAndNoWorkspace) {
  for (const char* text :
       {"conv x=float16[8,64,14,14]:last w=float16[64,64,3,3]",
        "conv x=float16[128,144,56,56]:last w=float16[144,1,3,3] groups=144",
        "conv_transpose x=float32[8,64,14,14]:last w=float32[64,32,3,3] groups=2"}) {
    const Problem problem = Problem::parse(text + std::string(" constant_filter=true"));
    for (const DeviceInfo& device : {backend_of({}).info(), describe_target("sm_90")}) {
      const Recipe recipe = choose(problem, device).recipe;
      EXPECT_EQ(std::ranges::count_if(recipe.steps, &Step::packs) + 1, std::ssize(recipe.steps))
          << text << " on " << device.name;
      EXPECT_GT(recipe.packed_bytes, 0);
      EXPECT_EQ(recipe.workspace_bytes, 0);
    }
  }
}

}  // namespace
}  // namespace stridon::test
