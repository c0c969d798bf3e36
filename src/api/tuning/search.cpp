#include "api/tuning/search.h"

#include <pthread.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>

#include "api/tuning/file.h"
#include "api/tuning/measure.h"
#include "api/tuning/sample.h"
#include "device/user_cache.h"

namespace stridon {
namespace {

struct Tuner {
  /// Held while measuring too, since timings would disturb each other. A progress function may
  /// plan.
  std::recursive_mutex mutex;
  std::map<std::filesystem::path, TuningFile> files;

  static Tuner& shared() {
    static Tuner* tuner = [] {
      // A forked child lacks the thread that may hold the lock.
      pthread_atfork(nullptr, nullptr, [] { tuner = new Tuner; });
      return new Tuner;
    }();
    return *tuner;
  }
};

/// The list ends with the plainest algorithm, which takes any problem.
const Verdict& most_trusted(const Explanation& explanation) {
  return *std::ranges::find_if(explanation.verdicts | std::views::reverse,
                               [](const Verdict& verdict) { return !verdict.candidates.empty(); });
}

/// The candidates that could win and are not yet measured. None, if there is nothing to choose.
std::vector<Choice> find_contenders(const std::vector<Offer>& offers, const DeviceInfo& device,
                                    const Explanation& explanation, const Options& options) {
  std::vector<Choice> contenders;
  int allowed = 0;
  for (const Verdict& verdict : explanation.verdicts) {
    for (const Candidate& candidate : verdict.candidates) {
      if (verdict.reference || !allows(options, candidate)) continue;
      ++allowed;
      if (candidate.measured()) continue;
      contenders.push_back(choose(
          offers, device, {.algorithm = candidate.name, .reproducible = options.reproducible}));
    }
  }
  return allowed > 1 ? contenders : std::vector<Choice>{};
}

}  // namespace

Choice search(Backend& backend, const Problem& problem, const std::vector<Offer>& offers,
              const Options& options, Measuring measuring, const TuningProgress& progress) {
  const std::filesystem::path path = options.tuning_file.empty()
                                         ? in_user_cache("tuning.jsonl")
                                         : std::filesystem::path(options.tuning_file);
  Tuner& tuner = Tuner::shared();
  const std::scoped_lock lock(tuner.mutex);
  TuningFile& file = tuner.files.try_emplace(path, path).first->second;
  require(file.refresh() || options.search == Search::measure,
          "the tuning file {} cannot be opened", path.string());

  const DeviceInfo& device = backend.info();
  const TuningKey key{STRIDON_VERSION, backend.identity(), problem.text()};
  Choice choice = choose(offers, device, options, file.find(key));
  if (measuring == Measuring::none) return choice;

  const auto save = [&] {
    const std::string failure = file.save();
    require<Error>(failure.empty() || measuring != Measuring::required,
                   "the tuning file {} cannot be written: {}", path.string(), failure);
  };
  save();  // Finds a bad path before any time is spent.
  std::vector<Choice> contenders = find_contenders(offers, device, choice.explanation, options);
  if (contenders.empty() || !Sample::can_make(problem)) return choice;
  Choice trusted =
      choose(offers, device, {.algorithm = most_trusted(choice.explanation).algorithm});
  try {
    file.add(key, measure(backend, problem, std::move(trusted), std::move(contenders), progress));
  } catch (const std::exception&) {
    // A call that has room to run must not fail for lack of room to measure.
    if (measuring == Measuring::required) throw;
  }
  save();
  return choose(offers, device, options, file.find(key));
}

}  // namespace stridon
