#include "api/tuning/measure.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <limits>
#include <optional>

#include "api/planning.h"
#include "api/tuning/comparison.h"
#include "api/tuning/sample.h"

namespace stridon {
namespace {

// Contenders take turns, so that a change in the machine's speed meets them all alike.
constexpr int rounds = 7;
constexpr double turn_seconds = 2e-3;
constexpr double max_turn_runs = 200;
// After two rounds, one that is this many times slower than the best gets no more turns.
constexpr double hopeless = 2;

struct Contender {
  Candidate candidate;
  std::future<Plan> compiling;
  std::optional<Plan> plan{};
  std::vector<double> times{};
};

/// Leaves the contender with a plan only if it is right.
void check(Contender& contender, const Sample& sample, const Plan& trusted,
           const std::vector<Snapshot>& answers) {
  try {
    contender.plan = contender.compiling.get();
  } catch (const Error&) {
    return;  // The cause may pass, as a lack of memory does, so it is not kept as a fault.
  }
  contender.plan = sample.ready(*contender.plan);
  const std::string wrong =
      find_difference(trusted.problem(), answers, sample.results(*contender.plan));
  if (wrong.empty()) return;
  contender.candidate.fault =
      formatted("{} differs from that of {}", wrong, trusted.explain().choice.name);
  contender.plan.reset();
}

void take_turns(std::vector<Contender>& contenders, const Sample& sample, bool drops_hopeless) {
  double best = std::numeric_limits<double>::infinity();
  for (const Contender& contender : contenders) {
    if (!contender.times.empty()) best = std::min(best, std::ranges::min(contender.times));
  }
  for (Contender& contender : contenders) {
    if (!contender.plan) continue;
    if (drops_hopeless && std::ranges::min(contender.times) > hopeless * best) continue;
    const double once = sample.seconds(*contender.plan, 1);
    const auto runs = static_cast<int>(std::min(turn_seconds / once, max_turn_runs));
    contender.times.push_back(runs == 0 ? once : sample.seconds(*contender.plan, runs));
  }
}

}  // namespace

std::vector<Candidate> measure(Backend& backend, const Problem& problem, Choice trusted,
                               std::vector<Choice> choices, const TuningProgress& progress) {
  const int steps = 1 + static_cast<int>(choices.size()) + rounds;
  int done = 0;
  const auto starting = [&](const std::string& step) {
    if (progress) progress(done++, steps, step);
  };
  starting("running " + trusted.explanation.choice.name);

  std::size_t workspace_bytes = trusted.explanation.choice.workspace_bytes;
  std::vector<Contender> contenders;
  for (Choice& choice : choices) {
    const Candidate candidate = choice.explanation.choice;
    workspace_bytes = std::max(workspace_bytes, candidate.workspace_bytes);
    contenders.push_back({candidate, std::async([&] { return plan(backend, problem, choice); })});
  }
  const Plan trusted_plan = plan(backend, problem, std::move(trusted));
  const Sample sample(backend, problem, workspace_bytes);
  const std::vector<Snapshot> answers = sample.results(sample.ready(trusted_plan));
  for (Contender& contender : contenders) {
    starting("checking " + contender.candidate.name);
    check(contender, sample, trusted_plan, answers);
  }
  backend.wait_until_idle();
  for (int round = 0; round < rounds; ++round) {
    starting("timing");
    take_turns(contenders, sample, round >= 2);
  }

  std::vector<Candidate> measured;
  for (Contender& contender : contenders) {
    Candidate& candidate = contender.candidate;
    std::vector<double>& times = contender.times;
    std::ranges::sort(times);
    if (!times.empty()) candidate.seconds = times[(times.size() - 1) / 2];
    if (candidate.measured()) measured.push_back(candidate);
  }
  return measured;
}

}  // namespace stridon
