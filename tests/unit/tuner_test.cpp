// No outcome here depends on a timing: times come from a file, and faults from planted steps.

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>

#include "api/planning.h"
#include "api/tuning/file.h"
#include "api/tuning/search.h"
#include "unit/temporary_directory.h"
#include "unit/throws.h"

namespace stridon::test {
namespace {

using testing::HasSubstr;

const std::string dense = "conv x=float32[2,32,6,6] w=float32[32,32,3,3]";

std::vector<Candidate> candidates_in(const Explanation& explanation) {
  std::vector<Candidate> all;
  for (const Verdict& verdict : explanation.verdicts) {
    if (verdict.reference) continue;
    all.insert(all.end(), verdict.candidates.begin(), verdict.candidates.end());
  }
  return all;
}

class Tuner : public testing::Test {
 protected:
  /// Tunes with a first candidate that is the default one, followed by `spoil` on its outputs.
  Explanation tune_with_planted(const std::string& text, const HostTask& spoil) const {
    const Problem problem = Problem::parse(text);
    Recipe planted = choose(problem, cpu.info()).recipe;
    planted.run_on_host({Slot::output(0), Slot::output(1)}, spoil);
    std::vector<Offer> all = offers(problem, cpu.info());
    all.insert(all.begin(), {"cpu_planted", {{planted}}});
    std::filesystem::remove(options.tuning_file);
    return search(cpu, problem, all, options, Measuring::required).explanation;
  }

  void expect_rejected(const std::string& text, const HostTask& spoil) const {
    const Explanation tuned = tune_with_planted(text, spoil);
    EXPECT_NE(tuned.choice.name, "cpu_planted#0");
    EXPECT_THAT(tuned.verdicts[0].reason, HasSubstr("differs from that of reference#0"));
    EXPECT_THAT(tuned.text(), HasSubstr("; rejected: "));
  }

  /// Gives every candidate a time of 1, but for one.
  void store_times(const Problem& problem, const std::string& name, double seconds) const {
    std::vector<Candidate> times = candidates_in(explain({}, problem));
    for (Candidate& candidate : times) candidate.seconds = candidate.name == name ? seconds : 1;
    TuningFile file(options.tuning_file);
    file.add({STRIDON_VERSION, cpu.identity(), problem.text()}, times);
    ASSERT_EQ(file.save(), "");
  }

  int steps_to_tune(const Problem& problem) const {
    int count = 0;
    tune({}, problem, options, [&](int done, int steps, const std::string& /*step*/) {
      EXPECT_EQ(done, count++);
      EXPECT_LT(done, steps);
    });
    return count;
  }

  Backend& cpu = backend_of({});
  TemporaryDirectory directory;
  Options options{.search = Search::measure, .tuning_file = directory.path() / "tuning.jsonl"};
};

TEST_F(Tuner, RejectsAWrongSum) {
  expect_rejected(dense, [](Addresses at) { static_cast<float*>(at[0])[777] += 0.01F; });
  expect_rejected(dense, [](Addresses at) { static_cast<float*>(at[0])[0] = NAN; });
}

TEST_F(Tuner, RejectsFloat32WithThePrecisionOfTF32UnlessItIsAllowed) {
  const HostTask coarsen = [](Addresses at) {
    for (float& y : std::span(static_cast<float*>(at[0]), 1024)) {
      y = std::bit_cast<float>(std::bit_cast<std::uint32_t>(y) >> 13 << 13);
    }
  };
  expect_rejected(dense, coarsen);
  EXPECT_EQ(tune_with_planted(dense + " tf32=true", coarsen).verdicts[0].candidates[0].fault, "");
}

TEST_F(Tuner, AcceptsALoneSumThatNearlyCancels) {
  const Problem problem = Problem::parse("conv x=float32[1,1605,7,7] w=float32[1,1605,7,7]");
  for (const Candidate& candidate : candidates_in(tune({}, problem, options))) {
    EXPECT_EQ(candidate.fault, "") << candidate.name;
  }
}

TEST_F(Tuner, LeavesToTheHeuristicWhatItHasNoRoomToMeasure) {
  EXPECT_EQ(steps_to_tune(Problem::parse("topk x=float32[4000,64]:(2500000,1) k=3")), 0);
  const Problem problem = Problem::parse(dense);
  std::vector<Offer> all = offers(problem, cpu.info());
  all.back().proposal.recipes[0].run_on_host({}, [](Addresses) { throw std::bad_alloc(); });
  EXPECT_EQ(search(cpu, problem, all, options, Measuring::if_possible).explanation.choice.name,
            explain({}, problem).choice.name);
  EXPECT_THROW(search(cpu, problem, all, options, Measuring::required), std::bad_alloc);
}

TEST_F(Tuner, RejectsAWriteBetweenElements) {
  expect_rejected("pool x=float32[1,1,8] y=float32[1,1,4]:(8,8,2) mode=average window=2",
                  [](Addresses at) { static_cast<float*>(at[0])[1] = 0; });
}

TEST_F(Tuner, TakesAnUnsortedRowInAnyOrderButNoOtherChange) {
  const std::string unsorted = "topk x=float32[2,40] k=3 mode=unsorted";
  const auto exchange = [](int other, bool with_indices) -> HostTask {
    return [=](Addresses at) {
      std::swap(static_cast<float*>(at[0])[0], static_cast<float*>(at[0])[other]);
      auto* const indices = static_cast<std::int64_t*>(at[1]);
      if (with_indices) std::swap(indices[0], indices[other]);
    };
  };
  EXPECT_EQ(tune_with_planted(unsorted, exchange(2, true)).verdicts[0].candidates[0].fault, "");
  expect_rejected(unsorted, exchange(2, false));
  expect_rejected(unsorted, exchange(3, true));
  expect_rejected("topk x=float32[2,40] k=3", exchange(2, true));
}

TEST_F(Tuner, FollowsStoredTimesThatAreClearlyBetterAndWithinTheLimits) {
  const Problem problem = Problem::parse(dense);
  const std::string usual = explain({}, problem).choice.name;
  const std::string other = "cpu_implicit_gemm#1";  // It needs workspace.
  ASSERT_NE(usual, other);
  options.search = Search::heuristic;
  store_times(problem, other, 0.99);
  EXPECT_EQ(explain({}, problem, options).choice.name, usual);
  store_times(problem, other, 0.5);
  EXPECT_EQ(plan({}, problem, options).explain().choice.name, other);
  EXPECT_EQ(explain({}, problem, options).untuned.name, usual);
  EXPECT_EQ(explain({}, problem).choice.name, usual);
  EXPECT_EQ(steps_to_tune(problem), 0);
  EXPECT_EQ(explain({}, Problem::parse(dense + " bias=float32[32]@4"), options).choice.seconds, 0);
  options.max_workspace_bytes = 0;
  EXPECT_EQ(explain({}, problem, options).choice.name, usual);
}

TEST_F(Tuner, MeasuresOnlyWhatTheLimitsAllowAndTheFileLacks) {
  const Problem problem = Problem::parse("conv x=float32[1,8,6,6] w=float32[8,1,3,3] groups=8");
  options.max_workspace_bytes = 0;
  for (const Candidate& candidate : candidates_in(plan({}, problem, options).explain())) {
    EXPECT_EQ(candidate.measured(), candidate.workspace_bytes == 0) << candidate.name;
  }
  EXPECT_EQ(steps_to_tune(problem), 0);
  options.max_workspace_bytes = Options{}.max_workspace_bytes;
  EXPECT_GT(steps_to_tune(problem), 0);
  EXPECT_TRUE(
      std::ranges::all_of(candidates_in(explain({}, problem, options)), &Candidate::measured));
}

TEST_F(Tuner, MeasuresWhatIsNotReproducibleOnlyOnRequest) {
  const Problem problem = Problem::parse("conv x=float32[1,8,6,6] w=float32[8,1,3,3] groups=8");
  std::vector<Offer> all = offers(problem, cpu.info());
  all.insert(all.begin(), {"cpu_planted", {{choose(problem, cpu.info()).recipe}}});
  all[0].proposal.recipes[0].reproducible = false;
  for (const bool reproducible : {true, false}) {
    options.reproducible = reproducible;
    const Explanation tuned = search(cpu, problem, all, options, Measuring::required).explanation;
    EXPECT_EQ(tuned.verdicts[0].candidates[0].measured(), !reproducible);
  }
}

TEST_F(Tuner, PlansWithAFileThatCannotBeWrittenButSaysSoWhenAskedToTune) {
  const Problem problem = Problem::parse(dense);
  options.tuning_file = "/dev/null/tuning.jsonl";
  const double seconds = plan({}, problem, options).explain().choice.seconds;
  EXPECT_GT(seconds, 0);
  EXPECT_EQ(plan({}, problem, options).explain().choice.seconds, seconds);
  EXPECT_THAT([&] { tune({}, problem, options); }, throws<Error>("the tuning file", "written"));
  options.search = Search::heuristic;
  EXPECT_THAT([&] { plan({}, problem, options); }, throws("conv: the tuning file", "opened"));
}

}  // namespace
}  // namespace stridon::test
