// The text of a problem: the operator's name, then name=value words.

#include <algorithm>
#include <map>
#include <sstream>

#include "api/operators.h"
#include "core/text.h"

namespace stridon {
namespace {

template <class Field>
std::string field_text(const Field& field) {
  if constexpr (std::is_same_v<Field, Dims>) {
    return dims_text(field);
  } else if constexpr (std::is_enum_v<Field> && !std::is_same_v<Field, DType>) {
    return std::string(enum_names<Field>[static_cast<std::size_t>(field)]);
  } else {
    return formatted("{}", field);
  }
}

std::size_t place_in(const Names& names, std::string_view text) {
  const auto found = std::ranges::find(names, text);
  require(found != names.end(), "'{}' is not one of {}", text, join(names, ", "));
  return found - names.begin();
}

template <class Field>
Field parse_field(std::string_view text) {
  if constexpr (std::is_same_v<Field, Layout>) {
    return Layout::parse(text);
  } else if constexpr (std::is_same_v<Field, Dims>) {
    return parse_dims(text);
  } else if constexpr (std::is_same_v<Field, DType>) {
    return parse_dtype(text);
  } else if constexpr (std::is_same_v<Field, bool>) {
    return place_in({"false", "true", "False", "True", "0", "1"}, text) % 2 == 1;
  } else if constexpr (std::is_enum_v<Field>) {
    return static_cast<Field>(place_in(enum_names<Field>, text));
  } else {
    return parse_number<Field>(text);
  }
}

template <class... Ops>
Operation operation_named(std::string_view name, const std::variant<Ops...>& /*kinds*/) {
  const std::array<Operation, sizeof...(Ops)> operations{Ops{}...};
  return operations[place_in({Operator<Ops>::name...}, name)];
}

/// Reads the remaining words. One with no '=' continues the last value, as in "[8, 64]".
std::map<std::string, std::string> read_values(std::istream& words) {
  std::map<std::string, std::string> values;
  std::string* value = nullptr;
  for (std::string word; words >> word;) {
    const std::size_t mark = word.find('=');
    if (mark == std::string::npos) {
      require(value != nullptr && value->ends_with(','), "'{}' is not of the form name=value",
              word);
      *value += word;
      continue;
    }
    const auto [entry, fresh] = values.emplace(word.substr(0, mark), word.substr(mark + 1));
    require(fresh, "{} is given twice", entry->first);
    value = &entry->second;
  }
  return values;
}

/// The outputs that the problem would have if it left them out.
std::vector<Layout> usual_outputs(const Problem& problem) {
  try {
    return Problem(problem.operation(), problem.inputs()).outputs();
  } catch (const ValueError&) {
    return std::vector<Layout>(problem.outputs().size());  // Only an output tells the shape.
  }
}

}  // namespace

Problem Problem::parse(std::string_view text) {
  std::istringstream words{std::string(text)};
  std::string name;
  words >> name;
  Operation operation = blame("the operator", [&] { return operation_named(name, Operation{}); });
  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
  blame(name, [&] {
    std::map<std::string, std::string> values = read_values(words);
    Names known;
    const auto take = [&]<class Field>(std::string_view key, Field& field) {
      known.push_back(key);
      if (const auto entry = values.extract(std::string(key))) {
        field = blame(key, [&] { return parse_field<Field>(entry.mapped()); });
      }
    };
    visit_operator(operation, [&](auto about, auto& op) {
      for (const std::string_view key : about.inputs) take(key, inputs.emplace_back());
      for (const std::string_view key : about.outputs) take(key, outputs.emplace_back());
      about.fields(op, take);
    });
    if (!values.empty()) place_in(known, values.begin()->first);
  });
  return {operation, std::move(inputs), std::move(outputs)};
}

std::string Problem::text() const {
  std::string text(operator_name());
  const auto add = [&](std::string_view key, const std::string& value) {
    text += formatted(" {}={}", key, value);
  };
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].present()) add(input_names()[i], inputs_[i].text());
  }
  const std::vector<Layout> usual = usual_outputs(*this);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i] != usual[i]) add(output_names()[i], outputs_[i].text());
  }
  visit_operator(operation_, [&]<class Op>(auto about, const Op& op) {
    std::map<std::string_view, std::string> defaults;
    const Op plain{};
    about.fields(
        plain, [&](std::string_view key, const auto& field) { defaults[key] = field_text(field); });
    about.fields(op, [&](std::string_view key, const auto& field) {
      if (const std::string value = field_text(field); value != defaults[key]) add(key, value);
    });
  });
  return text;
}

}  // namespace stridon
