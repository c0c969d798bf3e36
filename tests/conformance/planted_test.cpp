// Proof that the driver and the emulator catch what they claim to.

#include <gmock/gmock.h>

#include "api/planning.h"
#include "conformance/data.h"
#include "conformance/planted_kernel.h"
#include "conformance/trial.h"
#include "emulator/sanitizer.h"

namespace stridon::test {
namespace {

using kernel::Flaw;
using testing::ContainsRegex;
using testing::HasSubstr;

class Planted : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    device_ = find_emulated_device(GetParam());
    if (device_ == nullptr) GTEST_SKIP() << "this emulator is not selected";
  }

  std::string fault_of(Flaw flaw) const {
    // The input's first word is off a 16-byte boundary. The output starts in the middle of 8 bytes,
    // so that only a guard byte, not AddressSanitizer, can show a write just before it.
    const Problem problem =
        Problem::parse("relayout src=int32[3,128]:(128,-1)@4 dst=int32[3,128]@4");
    Choice choice;
    choice.explanation.choice.name = "planted";
    const Slot scratch = choice.recipe.reserve(4);
    choice.recipe.launch({"conformance/planted_kernel.h", "planted_reverse",
                          template_arguments(static_cast<int>(flaw)), kernel::planted_width},
                         {3, 2 * kernel::planted_width * 4}, kernel::PlantedRows{3},
                         {Slot::input(0), Slot::output(0), scratch});
    const Trial trial(problem, make_inputs(problem, DataKind::random, 1));
    return trial.find_fault(*device_, plan(*device_->backend, problem, choice)).value_or("");
  }

  /// AddressSanitizer stops the access itself. Without it, the guard bytes tell afterwards.
  void expect_stray_write(Flaw flaw, const std::string& message) const {
    if (sanitized) {
      EXPECT_DEATH(fault_of(flaw), "WRITE of size 4.*planted_kernel.h");
    } else {
      EXPECT_THAT(fault_of(flaw), HasSubstr(message));
    }
  }

 private:
  const TestDevice* device_ = nullptr;
};

TEST_P(Planted, TheCorrectTwinPasses) { EXPECT_EQ(fault_of(Flaw::none), ""); }

TEST_P(Planted, AWriteBeforeTheOutputIsCaught) {
  EXPECT_THAT(fault_of(Flaw::writes_before_output), HasSubstr("byte -4 from the start of dst"));
}

TEST_P(Planted, AWriteAfterTheOutputIsCaught) {
  expect_stray_write(Flaw::writes_after_output, "byte 1536 from the start of dst");
}

TEST_P(Planted, AWriteAfterTheWorkspaceIsCaught) {
  expect_stray_write(Flaw::writes_after_workspace, "byte 4 from the start of the workspace");
}

TEST_P(Planted, AWriteAfterSharedMemoryIsCaught) {
  expect_stray_write(Flaw::writes_after_shared_memory, "byte 1024 of shared memory");
}

TEST_P(Planted, AWriteToAnInputIsCaught) {
  EXPECT_THAT(fault_of(Flaw::writes_input), HasSubstr("the input src was written"));
}

TEST_P(Planted, AHarmlessReadAfterTheInputIsCaught) {
  if (!sanitized) GTEST_SKIP() << "needs STRIDON_SANITIZE";
  EXPECT_DEATH(fault_of(Flaw::reads_after_input), "READ of size 4.*planted_kernel.h");
}

TEST_P(Planted, AMisalignedVectorIsCaught) {
  if (!sanitized) GTEST_SKIP() << "needs STRIDON_SANITIZE";
  EXPECT_DEATH(fault_of(Flaw::reads_misaligned_vector), "misaligned address");
}

TEST_P(Planted, AnElementLeftUnwrittenIsCaught) {
  EXPECT_THAT(fault_of(Flaw::skips_an_element), HasSubstr("dst[0,5] is"));
}

TEST_P(Planted, TrustInMemoryThatWasNeverWrittenIsCaught) {
  EXPECT_THAT(fault_of(Flaw::trusts_workspace), HasSubstr("dst[0,0] is"));
  EXPECT_THAT(fault_of(Flaw::trusts_shared_memory), HasSubstr("dst[0,0] is"));
}

TEST_P(Planted, AMissingBlockBarrierIsCaught) {
  EXPECT_THAT(fault_of(Flaw::lacks_block_barrier), HasSubstr("dst[0,0] is"));
}

TEST_P(Planted, AMissingWaveBarrierIsCaught) {
  EXPECT_THAT(fault_of(Flaw::lacks_wave_barrier), HasSubstr("dst[0,0] is"));
}

TEST_P(Planted, DependenceOnTheOrderOfBlocksIsCaught) {
  EXPECT_THAT(fault_of(Flaw::depends_on_block_order), HasSubstr("another order of threads"));
}

TEST_P(Planted, ThreadsThatCanNeverMeetAreReportedAndTheEmulatorRecovers) {
  EXPECT_THAT(fault_of(Flaw::splits_block_barrier),
              ContainsRegex("thread 0 waits at sync_block .*planted_kernel.h:[0-9]+.*, but thread "
                            "(32|64) at sync_block"));
  EXPECT_THAT(fault_of(Flaw::splits_wave_operation),
              HasSubstr("thread 0 waits at a ballot, but thread 1 at sync_wave"));
  EXPECT_THAT(fault_of(Flaw::leaves_lanes_at_barrier),
              HasSubstr("thread 0 waits at sync_wave, but thread 1 at sync_block"));
  EXPECT_EQ(fault_of(Flaw::none), "");
}

INSTANTIATE_TEST_SUITE_P(Waves, Planted, testing::Values(32, 64),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace stridon::test
