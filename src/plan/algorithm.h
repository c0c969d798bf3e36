#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/errors.h"
#include "device/backend.h"
#include "plan/recipe.h"

namespace stridon {

/// An algorithm's answer to a problem.
struct Proposal {
  std::vector<Recipe> recipes{};  ///< Best first.
  /// With no recipes: why it refuses. With some: why it is unsuited, so that it runs only on
  /// request or as a last resort.
  std::string objection{};
  /// In place of recipes that are costly to list: gives them, or refuses after all. The choice
  /// calls it only if they could win.
  std::function<Proposal()> deferred{};
  /// Its recipes run only on request, or once the tuner has checked them: never as a last resort.
  bool unproven = false;

  /// Calls `deferred`, if there is one.
  void list() {
    if (!deferred) return;
    Proposal listed = deferred();
    if (listed.objection.empty()) listed.objection = objection;
    listed.unproven = unproven;
    *this = std::move(listed);
  }

  /// Changes each recipe, now or when it is listed.
  void change_recipes(const std::function<void(Recipe&)>& change) {
    for (Recipe& recipe : recipes) change(recipe);
    if (!deferred) return;
    deferred = [change, unchanged = deferred] {
      Proposal listed = unchanged();
      listed.change_recipes(change);
      return listed;
    };
  }
};

template <class... Args>
Proposal refuse(std::format_string<Args...> reason, Args&&... args) {
  return {.objection = formatted(reason, std::forward<Args>(args)...)};
}

/// Its name is "reference", "cpu_..." or "gpu_...", and says where it runs.
template <class Lowered>
struct Algorithm {
  std::string_view name;
  /// Pure. It never sees a problem whose outputs are all empty.
  Proposal (*propose)(const Lowered&, const DeviceInfo&);
};

/// An entry in an operator's list, for the function `stridon::name` in the host file `name.cpp`.
#define STRIDON_ALGORITHM(Lowered, name)                     \
  [] {                                                       \
    extern Proposal name(const Lowered&, const DeviceInfo&); \
    return Algorithm<Lowered>{#name, name};                  \
  }()

struct Offer {
  std::string_view algorithm;
  Proposal proposal;
};

/// With every deferred recipe listed.
inline std::vector<Offer> in_full(std::vector<Offer> offers) {
  for (Offer& offer : offers) offer.proposal.list();
  return offers;
}

inline Target target_of(std::string_view algorithm) {
  return algorithm.starts_with("gpu_") ? Target::gpu : Target::cpu;
}

/// Asks each of the device's algorithms, in the list's order of preference.
template <class Lowered>
std::vector<Offer> collect_offers(const std::vector<Algorithm<Lowered>>& algorithms,
                                  const Lowered& problem, const DeviceInfo& device) {
  std::vector<Offer> offers;
  for (const Algorithm<Lowered>& algorithm : algorithms) {
    if (target_of(algorithm.name) != device.target) continue;
    offers.push_back({algorithm.name, problem.empty() ? Proposal{{Recipe{"nothing to write"}}}
                                                      : algorithm.propose(problem, device)});
  }
  return offers;
}

}  // namespace stridon
