#include "api/tuning/line.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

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

/// Without an editor's byte-order mark, or the zeros that a power cut leaves.
std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks(" \t\r\0\xef\xbb\xbf", 7);
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::optional<TuningLine> parse_one(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    if (json.at("stridon_tuning").get<double>() > format_version) return std::nullopt;
    TuningLine line{{json.at("library"), json.at("device"), json.at("problem")}, {}};
    for (const Json& entry : json.at("candidates")) line.measured.push_back(to_candidate(entry));
    return line;
  } catch (const Json::parse_error& error) {
    const bool ends_early = error.byte > text.size();
    if (ends_early && opening.starts_with(text.substr(0, opening.size()))) return std::nullopt;
    fail("it is not JSON at byte {}", error.byte);
  } catch (const Json::exception& error) {
    fail("it is no measurement: {:.200}", error.what());
  }
}

}  // namespace

std::vector<TuningLine> TuningLine::parse(std::string_view text) {
  std::vector<TuningLine> lines;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find(opening, 1));
    text.remove_prefix(piece.size());
    if (std::optional<TuningLine> line = parse_one(trimmed(piece)))
      lines.push_back(std::move(*line));
  }
  return lines;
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
