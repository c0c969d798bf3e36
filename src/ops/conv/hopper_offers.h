// From the tiles that a search finds to the recipes that Hopper's algorithms offer.

#pragma once

#include "ops/conv/filter_form.h"
#include "ops/conv/gpu_operands.h"
#include "ops/conv/hopper_costs.h"
#include "ops/conv/pointwise.h"

namespace stridon {

/// `Pass` has the type Tiles, with `cycles`, `text()` and `kind()`, and the functions:
///
///   copy_y(operands, device)              if a channels-last copy may be quicker
///   tiles(problem, form, device)          all that fit
///   add_steps(recipe, problem, tiles, device)
template <class Pass>
Proposal offer_tiles(const ConvProblem& whole, Channels channels, const DeviceInfo& device) {
  using Tiles = Pass::Tiles;
  const ConvProblem given = as_pointwise(whole).value_or(whole);
  Proposal proposal{.objection = hopper_refusal(given, channels, device)};
  if (!proposal.objection.empty()) return proposal;

  struct Way {
    Tiles tiles;
    const CopiedOperands* operands;
  };
  std::vector<Way> ways;
  std::array<CopiedOperands, 2> choices{{{given}, {given}}};
  auto& [copied, before, after] = choices[1];
  if (channels != Channels::few)
    vectorize_channels(before, copied.x, copied.slots[0], 1, 8, device);
  Pass::copy_y(choices[1], device);
  for (const FilterForm& form : filter_forms(given, channels)) {
    for (const CopiedOperands& operands : choices) {
      const double copying = copy_cycles(operands.before.steps.size() + operands.after.steps.size(),
                                         operands.before.workspace_bytes, device);
      if (&operands != choices.data() && copying == 0) continue;
      for (Tiles& tiles : Pass::tiles(operands.problem, form, device)) {
        tiles.cycles += copying;
        ways.push_back({tiles, &operands});
      }
    }
  }

  std::ranges::stable_sort(ways, {}, [](const Way& way) { return way.tiles.cycles; });
  constexpr std::size_t offered = 8;
  for (const Way& way : ways) {
    if (proposal.recipes.size() == offered) break;
    const CopiedOperands& operands = *way.operands;
    Recipe recipe = operands.before;
    recipe.summary = way.tiles.text() + (&operands == choices.data() ? "" : ", on copies");
    Pass::add_steps(recipe, operands.problem, way.tiles, device);
    recipe.append(operands.after, {operands.problem.slots[4]}, {given.slots[4]});
    if (recipe.workspace_bytes > given.workspace_budget()) continue;
    proposal.recipes.push_back(std::move(recipe));
  }
  if (ways.empty()) return refuse("no tile fits on a processor");
  return proposal.recipes.empty() ? refuse("it needs too much workspace") : proposal;
}

}  // namespace stridon
