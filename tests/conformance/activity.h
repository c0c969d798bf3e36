#pragma once

#include <string>

namespace stridon::test {

/// Says what is being tested, for when a sanitizer or a signal ends the process.
class Activity {
 public:
  explicit Activity(const std::string& description);
  ~Activity();
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
};

}  // namespace stridon::test
