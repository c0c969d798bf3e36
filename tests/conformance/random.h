#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace stridon::test {

/// The standard's distributions differ between libraries, and a seed must mean one thing.
class Random {
 public:
  Random(std::initializer_list<std::uint64_t> seeds) : Random(std::seed_seq(seeds)) {}

  std::uint64_t bits() { return engine_(); }

  /// Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }

  /// In [0, 1).
  double fraction() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  bool one_in(std::int64_t count) { return between(1, count) == 1; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  explicit Random(std::seed_seq&& sequence) : engine_(sequence) {}

  std::mt19937_64 engine_;
};

}  // namespace stridon::test
