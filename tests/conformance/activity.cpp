#include "conformance/activity.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <tuple>

#include "conformance/settings.h"
#include "emulator/sanitizer.h"
#include "stridon/export.h"

namespace stridon::test {
namespace {

std::string last_words;

void say_last_words() { std::ignore = write(STDERR_FILENO, last_words.data(), last_words.size()); }

void on_signal(int signal) {
  say_last_words();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Activity::Activity(const std::string& description) {
  if (settings().verbose) std::puts(description.c_str());
  last_words = "\nThe process failed while testing\n" + description + "\n";
  if (sanitized) return;  // AddressSanitizer handles these itself.
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) std::signal(signal, on_signal);
}

Activity::~Activity() { last_words.clear(); }

}  // namespace stridon::test

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizers' hooks.
extern "C" STRIDON_API void __asan_on_error() { stridon::test::say_last_words(); }
extern "C" STRIDON_API void __ubsan_on_report() { stridon::test::say_last_words(); }
// CUDA maps memory in the gap. Tracking the thread-local storage of loaded libraries now and then
// crashes the leak checker.
extern "C" STRIDON_API const char* __asan_default_options() {
  return "protect_shadow_gap=0:intercept_tls_get_addr=0";
}
extern "C" STRIDON_API const char* __ubsan_default_options() { return "print_stacktrace=1"; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
