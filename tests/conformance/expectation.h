// The right answer to a problem, and how close to it an algorithm must come.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/operators.h"
#include "conformance/values.h"
#include "stridon/problem.h"

namespace stridon::test {

/// The reference's outputs for the same problem on contiguous operands, with the inputs' dtypes.
/// So a fault in the handling of strides cannot hide by being shared with the reference.
std::vector<Values> run_reference(const Problem& problem, const std::vector<Values>& inputs);

/// The most terms that add up to one output.
std::int64_t terms_in_a_sum(const Problem& problem);

struct Expectation {
  enum class Rule : std::uint8_t {
    same_bits,
    same_numbers,  ///< The sign of a zero and the payload of a NaN are free.
    same_rows,     ///< Each row holds the same (index, value) pairs, in any order.
    rounded_sums,  ///< Some number within `errors` of the answer rounds to the output.
  };

  Expectation(const Problem& problem, const std::vector<Values>& inputs);

  /// Describes the first element that breaks the rule.
  std::optional<std::string> find_mistake(const Problem& problem,
                                          std::vector<Values> outputs) const;

  Rule rule = Rule::same_bits;
  std::vector<Values> answers;  ///< For sums, in float32: before the final rounding.
  std::vector<double> errors;
};

}  // namespace stridon::test
