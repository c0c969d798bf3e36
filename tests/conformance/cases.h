#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/data.h"
#include "device/kernel.h"

namespace stridon::test {

struct Case {
  std::string name;  ///< "line_12" or "random_7".
  Problem problem;
  std::vector<DataKind> kinds;
};

std::vector<std::string> operator_names();

/// The lines of problems/OPERATOR.txt.
std::vector<Case> fixed_cases(const std::string& op);
/// Even numbers give ordinary problems, and odd numbers awkward ones.
Case random_case(const std::string& op, std::uint64_t seed, std::uint64_t number);
/// The fixed cases, and then as many random ones as the settings ask for.
std::vector<Case> all_cases(const std::string& op);

/// The files of problems/, which the build embeds so that the executable can be moved.
std::span<const SourceFile> problem_files();

}  // namespace stridon::test
