#pragma once

#include <gmock/gmock.h>

#include <string>

#include "stridon/error.h"

namespace stridon::test {

/// Matches a function that throws `Kind` with a message that starts with `subject` and holds
/// `part`.
template <class Kind = ValueError>
auto throws(const std::string& subject, const std::string& part) {
  return testing::ThrowsMessage<Kind>(
      testing::AllOf(testing::StartsWith(subject), testing::HasSubstr(part)));
}

}  // namespace stridon::test
