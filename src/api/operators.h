#pragma once

#include <type_traits>
#include <variant>

#include "ops/blocked/problem.h"
#include "ops/conv/problem.h"
#include "ops/conv_filter/problem.h"
#include "ops/conv_transpose/problem.h"
#include "ops/pool/problem.h"
#include "ops/relayout/problem.h"
#include "ops/topk/backward_problem.h"
#include "ops/topk/problem.h"
#include "stridon/problem.h"

namespace stridon {

/// Calls `body(Operator<Op>{}, op)` for the operation that the variant holds.
template <class Variant, class Body>
decltype(auto) visit_operator(Variant& operation, const Body& body) {
  return std::visit(
      [&]<class Op>(Op& op) -> decltype(auto) {
        return body(Operator<std::remove_const_t<Op>>{}, op);
      },
      operation);
}

/// The convolution that an operation is, transposes or finds a gradient of. Null for any other.
template <class MaybeConst>
auto* convolution_of(MaybeConst& operation) {
  if (auto* op = std::get_if<ConvTranspose>(&operation)) return &op->conv;
  if (auto* op = std::get_if<ConvBackwardData>(&operation)) return &op->forward;
  if (auto* op = std::get_if<ConvBackwardFilter>(&operation)) return &op->forward;
  return std::get_if<Conv>(&operation);
}

inline std::string_view operator_name(const Operation& operation) {
  return visit_operator(operation, [](auto about, const auto&) { return about.name; });
}

}  // namespace stridon
