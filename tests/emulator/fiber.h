#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>

namespace stridon::test {

/// A function with a stack of its own. It is built on Boost.Context's bare switch because the
/// `fiber` class tells AddressSanitizer of a switch only when it goes through system calls.
class Fiber {
 public:
  /// `body` must never return.
  explicit Fiber(void (*body)());
  ~Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// Runs the fiber until it suspends.
  void resume();
  /// From inside the fiber: returns to the caller of resume().
  void suspend();

 private:
  using Context = boost::context::detail::fcontext_t;
  using Transfer = boost::context::detail::transfer_t;

  struct Stack {
    const void* bottom = nullptr;
    std::size_t bytes = 0;
  };

  static void start(Transfer transfer);
  static void leave_for(const Stack& target, void** saved);
  static void arrive(void* saved, Stack& source);

  void (*body_)();
  void* mapping_;
  Stack stack_;
  Stack caller_stack_;
  Context context_ = nullptr;
  Context caller_ = nullptr;
};

}  // namespace stridon::test
