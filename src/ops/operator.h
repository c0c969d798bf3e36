#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "plan/algorithm.h"
#include "stridon/layout.h"

namespace stridon {

/// What the API knows of the public operation `Op`. Its problem.h gives:
///
///   name, inputs, outputs    the words of the problem's text
///   fields(op, visit)        calls visit(name, field) for each argument
///   check(op, in, out)       throws on bad input, makes `op` canonical, and fills absent outputs
///   lower(op, in, out)       the form of a checked problem that its algorithms take
///
/// and its algorithms.cpp gives offers(lowered, device).
template <class Op>
struct Operator;

using Names = std::vector<std::string_view>;

/// The names of an enum's values, in their order.
template <class Enum>
extern const Names enum_names;

}  // namespace stridon
