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
/// Those, and then as many random ones as the settings ask for.
std::vector<Case> all_cases(const std::string& op);

/// The files of problems/, which the build embeds so that the executable can be moved.
std::span<const SourceFile> problem_files();

}  // namespace stridon::test
