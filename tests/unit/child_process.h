#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <functional>

namespace stridon::test {

/// Forks, and runs `body` in the child.
class ChildProcess {
 public:
  explicit ChildProcess(const std::function<bool()>& body) : id_(fork()) {
    if (id_ != 0) return;
    alarm(300);  // Turns a deadlock into a failure.
    try {
      _exit(body() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }

  /// Waits, and says whether the body returned true.
  bool succeeded() const {
    int status = 0;
    return id_ > 0 && waitpid(id_, &status, 0) == id_ && status == 0;
  }

 private:
  pid_t id_;
};

}  // namespace stridon::test
