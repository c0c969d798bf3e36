#include "plan/choice.h"

#include <algorithm>
#include <numeric>

#include "core/text.h"

namespace stridon {
namespace {

constexpr const char* not_preferred = "an earlier algorithm is preferred";

/// Empty if the device can launch every step.
std::string exceeded_limit(const Recipe& recipe, const DeviceInfo& device) {
  for (const Step& step : recipe.steps) {
    const auto* launch = std::get_if<KernelLaunch>(&step.work);
    if (launch == nullptr) continue;
    if (launch->kernel.threads > device.max_threads) {
      return formatted("needs {} threads in a block", launch->kernel.threads);
    }
    if (launch->grid.shared_bytes > device.max_shared_bytes) {
      return formatted("needs {} bytes of shared memory", launch->grid.shared_bytes);
    }
    if (launch->grid.blocks > device.max_blocks) {
      return formatted("needs {} blocks", launch->grid.blocks);
    }
  }
  return {};
}

void drop_unlaunchable(Proposal& proposal, const DeviceInfo& device) {
  if (proposal.recipes.empty()) return;
  const std::string first_excess = exceeded_limit(proposal.recipes.front(), device);
  std::erase_if(proposal.recipes,
                [&](const Recipe& recipe) { return !exceeded_limit(recipe, device).empty(); });
  if (proposal.recipes.empty()) proposal.objection = first_excess;
}

Verdict describe(const Offer& offer, std::span<const Candidate> measured) {
  Verdict verdict{.algorithm = std::string(offer.algorithm),
                  .reference = offer.algorithm == "reference",
                  .reason = offer.proposal.objection,
                  .candidates = {},
                  .listed = !offer.proposal.deferred};
  for (const Recipe& recipe : offer.proposal.recipes) {
    Candidate candidate{formatted("{}#{}", offer.algorithm, verdict.candidates.size()),
                        recipe.summary};
    const auto known = std::ranges::find_if(measured, [&](const Candidate& other) {
      return other.name == candidate.name && other.summary == candidate.summary;
    });
    if (known != measured.end()) candidate = *known;
    candidate.workspace_bytes = recipe.workspace_bytes;
    candidate.reproducible = recipe.reproducible;
    verdict.candidates.push_back(std::move(candidate));
  }
  return verdict;
}

std::string algorithm_of(const std::string& candidate) {
  return candidate.substr(0, candidate.find('#'));
}

bool is_asked_for(const Options& options, const Candidate& candidate) {
  return options.algorithm.empty() || options.algorithm == candidate.name ||
         options.algorithm == algorithm_of(candidate.name);
}

/// Why none of an algorithm's candidates may run.
std::string exclusion(const Verdict& verdict, const Options& options) {
  const std::string forced = algorithm_of(options.algorithm);
  if (!forced.empty() && verdict.algorithm != forced) return forced + " was asked for";
  const auto first = std::ranges::find_if(
      verdict.candidates, [&](const Candidate& c) { return is_asked_for(options, c); });
  if (first == verdict.candidates.end()) return "has no recipe " + options.algorithm;
  if (!first->fault.empty()) return first->fault;
  if (options.reproducible && !first->reproducible)
    return "is not reproducible, and that is required";
  return formatted("needs {} bytes of workspace, over the cap of {}", first->workspace_bytes,
                   options.max_workspace_bytes);
}

struct Runner {
  Verdict* verdict;
  const Candidate* candidate;
  Recipe* recipe;
};

/// The first, unless it was timed and another was clearly faster.
const Runner& winner_of(const std::vector<Runner>& runners) {
  constexpr double beyond_noise = 0.97;
  const Runner* winner = &runners.front();
  double to_beat = winner->candidate->seconds * beyond_noise;
  for (const Runner& runner : runners) {
    const double seconds = runner.candidate->seconds;
    if (seconds == 0 || seconds >= to_beat) continue;
    winner = &runner;
    to_beat = seconds;
  }
  return *winner;
}

/// Whether any of an algorithm's candidates was measured to be faster than the winner so far.
bool was_faster(std::string_view algorithm, std::span<const Candidate> measured,
                const std::vector<Runner>& runners) {
  return !runners.empty() && std::ranges::any_of(measured, [&](const Candidate& candidate) {
    return algorithm_of(candidate.name) == algorithm && candidate.seconds > 0 &&
           candidate.seconds < winner_of(runners).candidate->seconds;
  });
}

}  // namespace

bool allows(const Options& options, const Candidate& candidate) {
  return is_asked_for(options, candidate) && (candidate.reproducible || !options.reproducible) &&
         candidate.workspace_bytes <= options.max_workspace_bytes;
}

Choice choose(std::vector<Offer> offers, const DeviceInfo& device, const Options& options,
              std::span<const Candidate> measured) {
  Choice choice;
  std::vector<Verdict>& verdicts = choice.explanation.verdicts;
  std::vector<std::string_view> names;
  for (Offer& offer : offers) {
    drop_unlaunchable(offer.proposal, device);
    verdicts.push_back(describe(offer, measured));
    names.push_back(offer.algorithm);
  }
  require(
      options.algorithm.empty() || std::ranges::contains(names, algorithm_of(options.algorithm)),
      "'{}' is not an algorithm on this device, which has {}", options.algorithm,
      join(names, ", "));

  std::vector<Runner> runners;  // In order of preference.
  const auto enter = [&](std::size_t place) {
    Verdict& verdict = verdicts[place];
    Proposal& proposal = offers[place].proposal;
    if (proposal.deferred) {
      proposal.list();
      drop_unlaunchable(proposal, device);
      verdict = describe(offers[place], measured);
    }
    if (proposal.recipes.empty()) return;
    const std::size_t earlier = runners.size();
    const bool needs_check = proposal.unproven && options.algorithm.empty();
    for (std::size_t i = 0; i < verdict.candidates.size(); ++i) {
      const Candidate& candidate = verdict.candidates[i];
      if (needs_check && !candidate.measured()) continue;
      if (allows(options, candidate) && candidate.fault.empty()) {
        runners.push_back({&verdict, &candidate, &proposal.recipes[i]});
      }
    }
    if (runners.size() == earlier && !needs_check) verdict.reason = exclusion(verdict, options);
  };
  std::vector<std::size_t> places(offers.size());
  std::ranges::iota(places, 0);
  std::ranges::stable_partition(
      places, [&](std::size_t place) { return offers[place].proposal.objection.empty(); });
  const auto may_run = [&](std::size_t place) {
    return options.algorithm.empty() || algorithm_of(options.algorithm) == names[place];
  };
  for (const std::size_t place : places) {
    if (verdicts[place].listed || (may_run(place) && runners.empty())) enter(place);
  }
  for (const std::size_t place : places) {
    Verdict& verdict = verdicts[place];
    if (verdict.listed) continue;
    if (!may_run(place)) {
      verdict.reason = exclusion(verdict, options);
    } else if (was_faster(names[place], measured, runners)) {
      enter(place);
    } else if (verdict.reason.empty()) {
      verdict.reason = not_preferred;
    }
  }
  if (runners.empty()) return choice;

  const Runner& winner = winner_of(runners);
  for (const Runner& runner : runners) {
    if (!runner.verdict->reason.empty()) continue;
    runner.verdict->reason =
        &winner != &runners.front() ? "another was measured to be faster" : not_preferred;
  }
  winner.verdict->chosen = true;
  winner.verdict->reason.clear();
  choice.explanation.choice = *winner.candidate;
  choice.explanation.untuned = *runners.front().candidate;
  choice.recipe = std::move(*winner.recipe);
  return choice;
}

void require_choice(const Explanation& explanation) {
  if (!explanation.choice.name.empty()) return;
  std::vector<std::string> reasons;
  reasons.reserve(explanation.verdicts.size());
  for (const Verdict& verdict : explanation.verdicts) {
    reasons.push_back(formatted("{}: {}", verdict.algorithm, verdict.reason));
  }
  fail("no algorithm can run the problem as asked ({})", join(reasons, "; "));
}

std::string Explanation::text() const {
  std::string text = formatted("{}\non {}\n", problem, device);
  for (const Verdict& verdict : verdicts) {
    const char* const outcome =
        verdict.listed && verdict.candidates.empty() ? "refused: " : "lost: ";
    text += formatted("{} {}{}\n", verdict.algorithm, verdict.chosen ? "chosen" : outcome,
                      verdict.reason);
    for (const Candidate& candidate : verdict.candidates) {
      text += formatted("  {} {}: {}", candidate.name == choice.name ? '*' : ' ', candidate.name,
                        candidate.summary);
      if (candidate.workspace_bytes != 0) {
        text += formatted("; {} bytes of workspace", candidate.workspace_bytes);
      }
      if (!candidate.reproducible) text += "; not reproducible";
      if (candidate.seconds > 0) text += formatted("; {:.1f} us", candidate.seconds * 1e6);
      if (!candidate.fault.empty()) text += "; rejected: " + candidate.fault;
      text += '\n';
    }
  }
  return text;
}

}  // namespace stridon
