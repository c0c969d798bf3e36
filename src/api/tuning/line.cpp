#include "api/tuning/line.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/errors.h"

namespace stridon {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr std::string_view opening = R"({"stridon_tuning":)";

Candidate to_candidate(const Json& entry) {
  Candidate candidate{.name = entry.at("name"), .summary = entry.at("summary")};
  candidate.fault = entry.value("fault", "");
  if (candidate.fault.empty()) candidate.seconds = entry.at("seconds");
  require(candidate.measured(), "the time of {} is not positive", candidate.name);
  return candidate;
}

}  // namespace

std::optional<TuningLine> TuningLine::parse(std::string_view text) {
  if (text.find_first_not_of(" \t\r") == std::string_view::npos) return std::nullopt;
  try {
    const Json json = Json::parse(text);
    if (json.at("stridon_tuning").get<double>() > format_version) return std::nullopt;
    TuningLine line{{json.at("library"), json.at("device"), json.at("problem")}, {}};
    for (const Json& entry : json.at("candidates")) line.measured.push_back(to_candidate(entry));
    return line;
  } catch (const Json::exception& error) {
    fail("{:.200}", error.what());
  }
}

bool TuningLine::is_cut_short(std::string_view text) {
  return opening.starts_with(text.substr(0, opening.size())) && !Json::accept(text);
}

std::string TuningLine::text() const {
  Json json{{"stridon_tuning", format_version},
            {"library", key.library},
            {"device", key.device},
            {"problem", key.problem}};
  for (const Candidate& candidate : measured) {
    Json entry{{"name", candidate.name}, {"summary", candidate.summary}};
    if (candidate.fault.empty()) {
      entry["seconds"] = candidate.seconds;
    } else {
      entry["fault"] = candidate.fault;
    }
    json["candidates"].push_back(std::move(entry));
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stridon
