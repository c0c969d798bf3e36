#include "conformance/expectation.h"

#include <algorithm>
#include <cmath>

#include "conformance/placement.h"
#include "ops/pool/problem.h"
#include "stridon/plan.h"

namespace stridon::test {
namespace {

using Rule = Expectation::Rule;

constexpr double float32_rounding = 0x1p-24;

const Pool* pooling_of(const Problem& problem) {
  const auto* backward = std::get_if<PoolBackward>(&problem.operation());
  return backward != nullptr ? &backward->forward : std::get_if<Pool>(&problem.operation());
}

std::int64_t products_in_a_sum(const Problem& problem) {
  const Operation& operation = problem.operation();
  if (std::holds_alternative<ConvBackwardFilter>(operation)) {
    const Dims& grad = problem.inputs()[0].shape;
    return grad[0] * row_major_step(grad, 1);
  }
  const Dims& w = problem.inputs()[1].shape;
  const std::int64_t channels =
      std::holds_alternative<Conv>(operation) ? w[1] : w[0] / convolution_of(operation)->groups;
  return channels * row_major_step(w, 1);
}

Rule rule_for(const Problem& problem) {
  const Operation& operation = problem.operation();
  if (const auto* topk = std::get_if<TopK>(&operation)) {
    return topk->mode == TopKMode::unsorted ? Rule::same_rows : Rule::same_bits;
  }
  if (const auto* pool = std::get_if<Pool>(&operation)) {
    return pool->mode == PoolMode::max ? Rule::same_numbers : Rule::rounded_sums;
  }
  const bool sums =
      std::holds_alternative<PoolBackward>(operation) || convolution_of(operation) != nullptr;
  return sums ? Rule::rounded_sums : Rule::same_bits;
}

/// Floats go through `change` and become float32. Indices stay as they are.
template <class Change>
Values as_float32(const Values& values, const Change& change) {
  if (!is_float(values.dtype())) return values;
  Values result(DType::float32, values.shape());
  for (std::int64_t i = 0; i < values.size(); ++i) result.set_number(i, change(values.number(i)));
  return result;
}

/// For each output, the sum of its finite terms' magnitudes.
Values sum_magnitudes(const Problem& problem, std::vector<Values> inputs) {
  Operation operation = problem.operation();
  Conv* const conv = convolution_of(operation);
  if (conv != nullptr) conv->activation = Activation::none;
  // A pooling gradient's other inputs only say where the terms go.
  for (Values& terms : std::span(inputs).first(conv != nullptr ? inputs.size() : 1)) {
    terms = as_float32(terms, [](double x) { return std::isfinite(x) ? std::abs(x) : 0; });
  }
  return run_reference(Problem(operation, problem.inputs(), problem.outputs()), inputs)[0];
}

bool all_whole_numbers(const std::vector<Values>& inputs) {
  for (const Values& input : inputs) {
    for (std::int64_t i = 0; i < input.size(); ++i) {
      if (input.number(i) != std::trunc(input.number(i))) return false;
    }
  }
  return true;
}

/// In any order of summation, a term meets at most one rounding for each term. The 4 more are for
/// a product or a divisor's reciprocal, the division, and the reference's own rounding.
std::vector<double> bound_errors(const Problem& problem, const std::vector<Values>& inputs,
                                 const Values& answer) {
  const Values magnitudes = sum_magnitudes(problem, inputs);
  const Conv* const conv = convolution_of(problem.operation());
  const bool tf32 = conv != nullptr && conv->tf32 && problem.inputs()[0].dtype == DType::float32;
  const bool whole = conv != nullptr && !tf32 && all_whole_numbers(inputs);
  const double relative =
      static_cast<double>(terms_in_a_sum(problem) + 4) * float32_rounding + (tf32 ? 0x1p-10 : 0);
  const Activation activation = conv != nullptr ? conv->activation : Activation::none;

  std::vector<double> errors(answer.size());
  for (std::int64_t i = 0; i < answer.size(); ++i) {
    const double magnitude = magnitudes.number(i);
    const double size = std::abs(answer.number(i));
    const double sum_error = whole && magnitude < 0x1p24 ? 0 : relative * magnitude;
    if (activation < Activation::leaky_relu) {
      errors[i] = sum_error;
    } else if (activation == Activation::leaky_relu) {
      errors[i] = std::max(1.0F, std::abs(conv->negative_slope)) * sum_error +
                  (sum_error == 0 ? 0 : 2 * float32_rounding * size);
    } else {
      // Hard-swish has the steepest slope, 1.5. Two platforms' exp or erf differ by a few units in
      // the last place, which gelu's 1 + erf makes relative to the sum, not to the result.
      errors[i] = 1.5 * sum_error + 8 * float32_rounding * (magnitude + size);
    }
  }
  return errors;
}

/// Puts each row of an unsorted top-k in the order of its (index, value) pairs.
void order_rows(std::vector<Values>& outputs, int axis) {
  Values& values = outputs[0];
  Values& indices = outputs[1];
  if (axis < 0) axis += values.shape().size();
  const std::int64_t k = values.shape()[axis];
  const std::int64_t step = row_major_step(values.shape(), axis);
  std::vector<std::pair<std::uint64_t, std::uint64_t>> row(k);
  for (std::int64_t number = 0; k != 0 && number < values.size() / k; ++number) {
    const std::int64_t first = number / step * step * k + number % step;
    for (std::int64_t i = 0; i < k; ++i) {
      row[i] = {indices.bits(first + i * step), values.bits(first + i * step)};
    }
    std::ranges::sort(row);
    for (std::int64_t i = 0; i < k; ++i) {
      indices.set_bits(first + i * step, row[i].first);
      values.set_bits(first + i * step, row[i].second);
    }
  }
}

bool same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

std::optional<std::int64_t> first_wrong(const Expectation& expectation, const Values& answer,
                                        const Values& output) {
  const bool sums = expectation.rule == Rule::rounded_sums;
  if (!sums) {
    const auto byte = first_difference(answer.at(0), output.at(0), output.size() * output.width());
    if (!byte) return std::nullopt;
    if (expectation.rule != Rule::same_numbers || !is_float(output.dtype())) {
      return *byte / output.width();
    }
  }
  for (std::int64_t i = 0; i < output.size(); ++i) {
    const double right = answer.number(i);
    const double got = output.number(i);
    if (same_number(got, right)) continue;
    if (!sums || !std::isfinite(right)) return i;
    const double low = round_to(output.dtype(), right - expectation.errors[i]);
    const double high = round_to(output.dtype(), right + expectation.errors[i]);
    if (std::isnan(got) || got < low || got > high) return i;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Values> run_reference(const Problem& problem, const std::vector<Values>& inputs) {
  std::vector<Layout> input_layouts;
  std::vector<Image> input_images;
  std::vector<const void*> input_addresses;
  for (const Values& input : inputs) {
    const Placement placement(input_layouts.emplace_back(input.dense_layout()));
    const Image& image = input_images.emplace_back(placement.scatter(input, 0));
    input_addresses.push_back(&image[placement.origin()]);
  }
  std::vector<Layout> output_layouts;
  std::vector<Placement> placements;
  std::vector<Image> output_images;
  std::vector<void*> output_addresses;
  for (const Layout& output : problem.outputs()) {
    // An operator's first output has the dtype of its first input.
    const DType dtype = output_layouts.empty() ? inputs[0].dtype() : output.dtype;
    const Placement& placement = placements.emplace_back(
        output_layouts.emplace_back(Layout::contiguous(dtype, output.shape)));
    output_addresses.push_back(&output_images.emplace_back(placement.blank(0))[placement.origin()]);
  }
  Operation operation = problem.operation();
  if (Conv* const conv = convolution_of(operation)) conv->constant_filter = false;
  plan({}, Problem(operation, input_layouts, output_layouts), {.algorithm = "reference"})
      .run({}, input_addresses, output_addresses);
  std::vector<Values> outputs;
  outputs.reserve(placements.size());
  for (std::size_t i = 0; i < placements.size(); ++i) {
    outputs.push_back(placements[i].gather(output_images[i]));
  }
  return outputs;
}

std::int64_t terms_in_a_sum(const Problem& problem) {
  const Pool* const pool = pooling_of(problem);
  if (pool == nullptr) return products_in_a_sum(problem) + 2;  // With the bias and the residual.
  const bool backward = std::holds_alternative<PoolBackward>(problem.operation());
  const Layout& x = backward ? problem.outputs()[0] : problem.inputs()[0];
  const std::array<Layout, 2> no_outputs{};
  std::int64_t terms = 1;
  for (const WindowAxis& a : Operator<Pool>::lower(*pool, {&x, 1}, no_outputs).axes) {
    const std::int64_t sources = backward ? a.output : a.input;
    const std::int64_t targets = backward ? a.input : a.output;
    terms *= std::min(sources, pool->adaptive.empty() ? a.window : sources / targets + 2);
  }
  return terms;
}

Expectation::Expectation(const Problem& problem, const std::vector<Values>& inputs)
    : rule(rule_for(problem)) {
  if (rule != Rule::rounded_sums) {
    answers = run_reference(problem, inputs);
    if (rule == Rule::same_rows) order_rows(answers, std::get<TopK>(problem.operation()).axis);
    return;
  }
  std::vector<Values> wide;
  wide.reserve(inputs.size());
  for (const Values& input : inputs) wide.push_back(as_float32(input, std::identity{}));
  answers = run_reference(problem, wide);
  errors = bound_errors(problem, wide, answers[0]);
}

std::optional<std::string> Expectation::find_mistake(const Problem& problem,
                                                     std::vector<Values> outputs) const {
  if (rule == Rule::same_rows) order_rows(outputs, std::get<TopK>(problem.operation()).axis);
  for (std::size_t which = 0; which < outputs.size(); ++which) {
    const Values& output = outputs[which];
    const std::optional<std::int64_t> i = first_wrong(*this, answers[which], output);
    if (!i) continue;
    return formatted("{}{} is {}, but must be {}{}{}", problem.output_names()[which],
                     output.position_text(*i), output.element_text(*i),
                     answers[which].element_text(*i),
                     errors.empty() ? "" : formatted(" within {:.3g}, rounded", errors[*i]),
                     rule == Rule::same_rows ? ", with each row ordered by index" : "");
  }
  return std::nullopt;
}

}  // namespace stridon::test
