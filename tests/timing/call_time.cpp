// Prints the host time of a tiny copy on the CPU, through the C++ and the C interface.
// rust/stridon/benches/call_time.rs times the same copy.

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>

#include "stridon/stridon.h"
#include "stridon/stridon.hpp"

namespace sd = stridon;

namespace {

template <class Call>
void report(const char* name, const Call& call) {
  constexpr int rounds = 200;
  constexpr int calls = 5000;
  auto best = std::chrono::nanoseconds::max();
  for (int round = 0; round < rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    best = std::min<std::chrono::nanoseconds>(best, std::chrono::steady_clock::now() - start);
  }
  std::cout << name << ": " << best.count() / calls << " ns\n";
}

void check(stridon_status status) {
  if (status != STRIDON_OK) throw sd::Error(stridon_last_error());
}

void time_cpp(const float* from, float* to) {
  const sd::Layout layout = sd::Layout::parse("float32[4]");
  const sd::ConstTensor src{from, layout};
  const sd::Tensor dst{to, layout};
  report("C++, one call", [&] { sd::relayout(src, dst); });
  const sd::Plan plan = sd::plan({}, sd::Problem::parse("relayout src=float32[4]"));
  report("C++, plan", [&] { plan.run({}, {from}, {to}); });
}

void time_c(void* from, void* to) {
  stridon_layout layout{};
  check(stridon_layout_parse("float32[4]", &layout));
  const stridon_tensor src{from, layout, {}};
  const stridon_tensor dst{to, layout, {}};
  report("C, one call", [&] { check(stridon_relayout(&src, &dst, nullptr, nullptr)); });
  stridon_problem* problem = nullptr;
  stridon_plan* plan = nullptr;
  check(stridon_problem_parse("relayout src=float32[4]", &problem));
  check(stridon_plan_create({}, problem, nullptr, &plan));
  report("C, plan", [&] { check(stridon_plan_run(plan, nullptr, &from, 1, &to, 1, nullptr, 0)); });
  stridon_plan_destroy(plan);
  stridon_problem_destroy(problem);
}

}  // namespace

int main() try {
  alignas(16) std::array<float, 4> from{};
  alignas(16) std::array<float, 4> to{};
  time_cpp(from.data(), to.data());
  time_c(from.data(), to.data());
} catch (const sd::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
