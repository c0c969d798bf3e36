#pragma once

#include <cstdint>
#include <vector>

#include "device/backend.h"
#include "plan/choice.h"
#include "stridon/plan.h"

namespace stridon {

enum class Measuring : std::uint8_t {
  none,
  if_possible,  ///< What the file cannot take lasts as long as the process.
  required,     ///< A failure to measure or to save is an error.
};

inline bool uses_measurements(const Options& options) {
  return options.search == Search::measure || !options.tuning_file.empty();
}

/// Chooses with the help of the options' tuning file, after measuring what that lacks.
Choice search(Backend& backend, const Problem& problem, const std::vector<Offer>& offers,
              const Options& options, Measuring measuring, const TuningProgress& progress = {});

}  // namespace stridon
