#include "plan/choice.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/text.h"

namespace stridon {
namespace {

/// Empty if the device can launch every step.
std::string exceeded_limit(const Recipe& recipe, const DeviceInfo& device) {
  for (const Step& step : recipe.steps) {
    const auto* launch = std::get_if<KernelLaunch>(&step.work);
    if (launch == nullptr) continue;
    if (launch->kernel.threads > device.max_threads) {
      return fmt::format("needs {} threads in a block", launch->kernel.threads);
    }
    if (launch->grid.shared_bytes > device.max_shared_bytes) {
      return fmt::format("needs {} bytes of shared memory", launch->grid.shared_bytes);
    }
    if (launch->grid.blocks > device.max_blocks) {
      return fmt::format("needs {} blocks", launch->grid.blocks);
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

Verdict describe(const Offer& offer) {
  Verdict verdict{.algorithm = std::string(offer.algorithm),
                  .reference = offer.algorithm == "reference",
                  .reason = offer.proposal.objection,
                  .candidates = {}};
  for (const Recipe& recipe : offer.proposal.recipes) {
    verdict.candidates.push_back({fmt::format("{}#{}", offer.algorithm, verdict.candidates.size()),
                                  recipe.summary, recipe.workspace_bytes});
  }
  return verdict;
}

}  // namespace

Choice choose(std::vector<Offer> offers, const DeviceInfo& device, const Options& options) {
  Choice choice;
  std::vector<Verdict>& verdicts = choice.explanation.verdicts;
  std::vector<std::string_view> names;
  for (Offer& offer : offers) {
    drop_unlaunchable(offer.proposal, device);
    verdicts.push_back(describe(offer));
    names.push_back(offer.algorithm);
  }
  const std::string forced = options.algorithm.substr(0, options.algorithm.find('#'));
  require(options.algorithm.empty() || std::ranges::find(names, forced) != names.end(),
          "'{}' is not an algorithm on this device, which has {}", options.algorithm,
          fmt::join(names, ", "));
  const bool recipe_forced = forced != options.algorithm;

  const auto consider = [&](std::size_t place) {
    Verdict& verdict = verdicts[place];
    const auto wanted = [&](const Candidate& candidate) {
      return !recipe_forced || candidate.name == options.algorithm;
    };
    const auto fitting = std::ranges::find_if(verdict.candidates, [&](const Candidate& candidate) {
      return wanted(candidate) && candidate.workspace_bytes <= options.max_workspace_bytes;
    });
    if (!forced.empty() && verdict.algorithm != forced) {
      verdict.reason = fmt::format("{} was asked for", forced);
    } else if (std::ranges::none_of(verdict.candidates, wanted)) {
      verdict.reason = fmt::format("has no recipe {}", options.algorithm);
    } else if (fitting == verdict.candidates.end()) {
      verdict.reason =
          fmt::format("needs {} bytes of workspace, over the cap of {}",
                      std::ranges::find_if(verdict.candidates, wanted)->workspace_bytes,
                      options.max_workspace_bytes);
    } else if (choice.explanation.choice.name.empty()) {
      verdict.chosen = true;
      verdict.reason.clear();
      choice.explanation.choice = *fitting;
      choice.recipe =
          std::move(offers[place].proposal.recipes[fitting - verdict.candidates.begin()]);
    } else if (verdict.reason.empty()) {
      verdict.reason = "an earlier algorithm is preferred";
    }
  };
  for (const bool objecting : {false, true}) {
    for (std::size_t place = 0; place < offers.size(); ++place) {
      const Proposal& proposal = offers[place].proposal;
      if (!proposal.recipes.empty() && proposal.objection.empty() != objecting) consider(place);
    }
  }
  return choice;
}

void require_choice(const Explanation& explanation) {
  if (!explanation.choice.name.empty()) return;
  std::vector<std::string> reasons;
  reasons.reserve(explanation.verdicts.size());
  for (const Verdict& verdict : explanation.verdicts) {
    reasons.push_back(fmt::format("{}: {}", verdict.algorithm, verdict.reason));
  }
  fail("no algorithm can run the problem as asked ({})", fmt::join(reasons, "; "));
}

std::string Explanation::text() const {
  std::string text = fmt::format("{}\non {}\n", problem, device);
  for (const Verdict& verdict : verdicts) {
    const char* const outcome = verdict.candidates.empty() ? "refused: " : "lost: ";
    text += fmt::format("{} {}{}\n", verdict.algorithm, verdict.chosen ? "chosen" : outcome,
                        verdict.reason);
    for (const Candidate& candidate : verdict.candidates) {
      text += fmt::format("  {} {}: {}", candidate.name == choice.name ? '*' : ' ', candidate.name,
                          candidate.summary);
      if (candidate.workspace_bytes != 0) {
        text += fmt::format("; {} bytes of workspace", candidate.workspace_bytes);
      }
      text += '\n';
    }
  }
  return text;
}

}  // namespace stridon
