#include "ops/elementwise/problem.h"

#include <bit>

#include "ops/elementwise/lowered.h"
#include "ops/joint_walk.h"

namespace stridon {
namespace {

using kernel::computed;
using kernel::Element;

static_assert(max_expression_inputs == kernel::expression_inputs);

/// Turns terms into instructions whose operands all have one type.
class Lowering {
 public:
  Lowering(const ElementwiseProblem& problem, LoweredExpression& lowered)
      : problem_(problem), terms_(problem.expression.terms), lowered_(lowered) {}

  void run() {
    require(!terms_.empty() && std::ssize(terms_) <= max_expression_terms,
            "the expression has {} terms, but must have 1 to {}", terms_.size(),
            max_expression_terms);
    results_.assign(terms_.size(), -1);
    const Element wanted = element_of(problem_.y.dtype);
    // Storing rounds a float and wraps an integer.
    const int result = lower(static_cast<int>(terms_.size()) - 1);
    cast(result, wanted == Element::boolean ? wanted : computed(wanted));
  }

 private:
  Element type_of(int value) const { return computed(lowered_.code[value].type); }

  int emit(Formula formula, Element type, std::array<int, 3> operands) {
    const int position = static_cast<int>(lowered_.code.size());
    const Element from = formula == Formula::cast ? type_of(operands[0]) : type;
    lowered_.code.push_back(
        {formula, type, from, position, {operands[0], operands[1], operands[2]}});
    return position;
  }

  int cast(int value, Element type) {
    return type_of(value) == type ? value : emit(Formula::cast, type, {value});
  }

  int lower(int term) {
    if (results_[term] < 0) results_[term] = lower_anew(term);
    return results_[term];
  }

  int lower_operand(int term, int operand) {
    const int earlier = terms_[term].operands[operand];
    require(earlier >= 0 && earlier < term, "term {} uses term {}", term, earlier);
    return lower(earlier);
  }

  int lower_input(int number) {
    require(number >= 0 && number < std::ssize(problem_.inputs), "there is no input {}", number);
    lowered_.operands[number] = checked_operand("an input", problem_.inputs[number]);
    return emit(Formula::input, element_of(problem_.inputs[number].dtype), {number});
  }

  int lower_constant(const Expression::Term& term) {
    const Element type = computed(element_of(term.dtype));
    lowered_.constants.push_back(type == Element::float32 ? std::bit_cast<std::int32_t>(term.real)
                                                          : term.integer);
    return emit(Formula::constant, type, {static_cast<int>(lowered_.constants.size()) - 1});
  }

  bool is_constant(int term, int value) const {
    const Expression::Term& found = terms_[term];
    return found.formula == Formula::constant &&
           (found.real == static_cast<float>(value) || found.integer == value);
  }

  int lower_anew(int index) {
    const Expression::Term& term = terms_[index];
    const Formula formula = term.formula;
    require(formula >= Formula::input && formula <= Formula::gelu, "term {} has no formula", index);
    if (formula == Formula::input) return lower_input(term.operands[0]);
    if (formula == Formula::constant) return lower_constant(term);
    if (formula == Formula::cast) return cast(lower_operand(index, 0), element_of(term.dtype));

    std::array<int, 3> operands{};
    const int count = kernel::operand_count(formula);
    Element type = kernel::takes_integers(formula) ? Element::int32 : Element::float32;
    for (int i = 0; i < count; ++i) {
      operands[i] = lower_operand(index, i);
      if (formula != Formula::where || i > 0) type = std::max(type, type_of(operands[i]));
    }
    // A narrower type might lose what makes the condition true.
    if (type_of(operands[0]) > type) operands[0] = cast(operands[0], Element::boolean);
    for (int i = 0; i < count; ++i) operands[i] = cast(operands[i], type);
    // Those that it lacks repeat the first, so that every operand names a value of its type.
    std::fill(operands.begin() + count, operands.end(), operands[0]);

    const int base = operands[0];
    if (formula == Formula::power) {
      const auto times_base = [&](int a) { return emit(Formula::multiply, type, {a, base, a}); };
      if (is_constant(term.operands[1], 2)) return times_base(base);
      if (is_constant(term.operands[1], 3)) return times_base(times_base(base));
    }
    return emit(formula, type, operands);
  }

  const ElementwiseProblem& problem_;
  const std::vector<Expression::Term>& terms_;
  LoweredExpression& lowered_;
  std::vector<int> results_;  // For each term, the instruction that gives it, or -1.
};

}  // namespace

Element element_of(DType dtype) {
  using enum DType;
  const auto dtypes = {boolean, int8, uint8, int16, int32, int64, float16, bfloat16, float32};
  require_dtype("a value", dtype, dtypes);
  return static_cast<Element>(std::ranges::find(dtypes, dtype) - dtypes.begin());
}

Recipe elementwise_recipe(const ElementwiseProblem& problem, const DeviceInfo& device) {
  return blame("elementwise", [&] {
    require(std::ssize(problem.inputs) <= max_expression_inputs,
            "there are {} inputs, but may be {} at most", problem.inputs.size(),
            max_expression_inputs);
    LoweredExpression lowered;
    const Layout& y = lowered.operands.back() = checked_operand("y", problem.y);
    Lowering(problem, lowered).run();
    std::array<Dims, LoweredExpression::operand_count> strides;
    for (int i = 0; i < max_expression_inputs; ++i) {
      strides[i] = broadcast_strides("an input", lowered.operands[i], y.shape);
      lowered.slots.push_back(lowered.operands[i].present() ? Slot::input(i) : Slot{});
    }
    strides.back() = y.strides;
    lowered.slots.push_back(Slot::output(0));
    if (y.elements() == 0) return Recipe{"nothing to write"};
    lowered.axes = joint_axes(y.shape, memory_order(y), strides);
    return device.target == Target::cpu ? elementwise_on_cpu(lowered)
                                        : elementwise_on_gpu(lowered, device);
  });
}

}  // namespace stridon
