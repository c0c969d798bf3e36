#include "conformance/cases.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "conformance/random_problems.h"
#include "conformance/settings.h"
#include "core/errors.h"

namespace stridon::test {
namespace {

struct Generators {
  std::string_view op;
  Generator ordinary;
  Generator awkward;
  int usual_count;
};

constexpr auto generators = std::to_array<Generators>({
    {"relayout", ordinary_relayout, awkward_relayout, 40},
    {"topk", ordinary_topk, awkward_topk, 14},
    {"sort", ordinary_sort, awkward_sort, 6},
    {"pool", ordinary_pool, awkward_pool, 20},
    {"pool_backward", ordinary_pool_backward, awkward_pool_backward, 14},
    {"conv", ordinary_conv, awkward_conv, 18},
    {"topk_backward", ordinary_topk_backward, awkward_topk_backward, 16},
    {"to_blocked", ordinary_to_blocked, awkward_to_blocked, 16},
    {"from_blocked", ordinary_from_blocked, awkward_from_blocked, 12},
    {"conv_transpose", ordinary_conv_transpose, awkward_conv_transpose, 8},
    {"conv_backward_data", ordinary_conv_backward_data, awkward_conv_backward_data, 10},
    {"conv_backward_filter", ordinary_conv_backward_filter, awkward_conv_backward_filter, 9},
});
static_assert(generators.size() == std::variant_size_v<Operation>, "an operator has no generators");

/// A problem's text, then optionally '|' and the kinds of data to try.
Case parse_line(const std::string& line, int number) {
  const std::size_t bar = std::min(line.find('|'), line.size());
  Case parsed{formatted("line_{}", number), Problem::parse(line.substr(0, bar)), {}};
  std::istringstream words(line.substr(std::min(bar + 1, line.size())));
  for (std::string word; words >> word;) parsed.kinds.push_back(parse_data_kind(word));
  if (parsed.kinds.empty()) parsed.kinds = telling_data_kinds(parsed.problem);
  return parsed;
}

Problem draw_problem(Generator generate, Random& dice) {
  for (int attempt = 1;; ++attempt) {
    try {
      return generate(dice);
    } catch (const ValueError&) {
      if (attempt == 1000) throw;
    }
  }
}

const Generators& generators_of(const std::string& op) {
  return *std::ranges::find(generators, op, &Generators::op);
}

}  // namespace

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  names.reserve(generators.size());
  for (const Generators& source : generators) names.emplace_back(source.op);
  return names;
}

std::vector<Case> fixed_cases(const std::string& op) {
  std::vector<Case> cases;
  for (const SourceFile& file : problem_files()) {
    if (file.path != op + ".txt") continue;
    std::istringstream lines(file.text);
    int number = 1;
    for (std::string line; std::getline(lines, line); ++number) {
      if (line.empty() || line.starts_with('#')) continue;
      cases.push_back(
          blame(formatted("{}:{}", file.path, number), [&] { return parse_line(line, number); }));
    }
  }
  return cases;
}

Case random_case(const std::string& op, std::uint64_t seed, std::uint64_t number) {
  const Generators& source = generators_of(op);
  Random dice{seed, static_cast<std::uint64_t>(&source - generators.data()), number};
  const Problem problem = draw_problem(number % 2 == 0 ? source.ordinary : source.awkward, dice);
  std::vector<DataKind> kinds = telling_data_kinds(problem);
  while (kinds.size() > 3) kinds.erase(kinds.begin() + dice.between(0, std::ssize(kinds) - 1));
  return {formatted("random_{}", number), problem, kinds};
}

std::vector<Case> all_cases(const std::string& op) {
  std::vector<Case> cases = fixed_cases(op);
  const int count = settings().random_cases.value_or(generators_of(op).usual_count);
  for (int i = 0; i < count; ++i) cases.push_back(random_case(op, settings().seed, i));
  return cases;
}

}  // namespace stridon::test
