#include "stridon/problem.h"

#include "api/operators.h"
#include "core/layouts.h"
#include "core/overlap.h"

namespace stridon {
namespace {

void canonicalize_operands(std::vector<Layout>& layouts, std::span<const std::string_view> names,
                           std::string_view kind) {
  require(layouts.size() <= names.size(), "{} {} are given, but there are only {}", layouts.size(),
          kind, names.size());
  layouts.resize(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) blame(names[i], [&] { canonicalize(layouts[i]); });
}

template <class Field>
void check_enum(std::string_view name, const Field& field) {
  if constexpr (std::is_enum_v<Field> && !std::is_same_v<Field, DType>) {
    const auto code = static_cast<std::size_t>(field);
    require(code < enum_names<Field>.size(), "{} has the unknown code {}", name, code);
  }
}

}  // namespace

Problem::Problem(const Operation& operation, std::vector<Layout> inputs,
                 std::vector<Layout> outputs)
    : operation_(operation), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {
  blame(operator_name(), [&] {
    canonicalize_operands(inputs_, input_names(), "inputs");
    canonicalize_operands(outputs_, output_names(), "outputs");
    visit_operator(operation_, [&](auto about, auto& op) {
      about.fields(op, [](std::string_view name, const auto& field) { check_enum(name, field); });
      about.check(op, inputs_, outputs_);
    });
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Overlap found = self_overlap(outputs_[i]);
      require(found == Overlap::no, "{} {} itself: it has the shape {} and the strides {}",
              output_names()[i], found == Overlap::yes ? "overlaps" : "may overlap",
              outputs_[i].shape, outputs_[i].strides);
    }
  });
}

std::string_view Problem::operator_name() const { return stridon::operator_name(operation_); }

std::span<const std::string_view> Problem::input_names() const {
  return visit_operator(operation_, [](auto about, const auto&) {
    return std::span<const std::string_view>(about.inputs);
  });
}

std::span<const std::string_view> Problem::output_names() const {
  return visit_operator(operation_, [](auto about, const auto&) {
    return std::span<const std::string_view>(about.outputs);
  });
}

}  // namespace stridon
