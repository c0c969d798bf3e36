#include "conformance/settings.h"

#include <cstdlib>
#include <sstream>

#include "core/text.h"

namespace stridon::test {
namespace {

std::string text_of(const std::string& name) {
  const char* const value = std::getenv(("STRIDON_TEST_" + name).c_str());
  return value == nullptr ? "" : value;
}

std::vector<std::string> list_of(const std::string& name) {
  std::vector<std::string> items;
  std::istringstream text(text_of(name));
  for (std::string item; std::getline(text, item, ',');) items.push_back(item);
  return items;
}

template <class Number>
std::optional<Number> number_of(const std::string& name) {
  const std::string text = text_of(name);
  if (text.empty()) return std::nullopt;
  return blame("STRIDON_TEST_" + name, [&] { return parse_number<Number>(text); });
}

bool is_on(const std::string& name) { return number_of<int>(name).value_or(0) != 0; }

Settings read_settings() {
  Settings read{.devices = list_of("DEVICES"),
                .problem = text_of("PROBLEM"),
                .algorithm = text_of("ALGORITHM"),
                .data = {},
                .seed = number_of<std::uint64_t>("SEED").value_or(1),
                .random_cases = number_of<int>("CASES"),
                .all_candidates = is_on("ALL_CANDIDATES"),
                .all_targets = is_on("ALL_TARGETS"),
                .alternate_targets = is_on("ALTERNATE_TARGETS"),
                .require_compilers = is_on("REQUIRE_COMPILERS"),
                .huge = is_on("HUGE"),
                .verbose = is_on("VERBOSE")};
  for (const std::string& kind : list_of("DATA")) read.data.push_back(parse_data_kind(kind));
  return read;
}

}  // namespace

const Settings& settings() {
  static const Settings read = read_settings();
  return read;
}

}  // namespace stridon::test
