// Integers, casts and a few rare formulas take the kernels' arithmetic, in plain loops that the
// compiler vectorises where it can.

#include "ops/elementwise/cpu_loops.h"

namespace stridon::tiles {
namespace {

using kernel::Element;
using kernel::Formula;
using kernel::i32;
using kernel::i64;

template <Formula F, class T>
void compute_each(const void* a, const void* b, const void* c, void* to, i64 count) {
  for (i64 i = 0; i < count; ++i) {
    static_cast<T*>(to)[i] = kernel::compute<F>(
        static_cast<const T*>(a)[i], static_cast<const T*>(b)[i], static_cast<const T*>(c)[i]);
  }
}

template <class To, class From>
void convert_each(const void* a, const void* /*b*/, const void* /*c*/, void* to, i64 count) {
  for (i64 i = 0; i < count; ++i) {
    static_cast<kernel::Computed<To>*>(to)[i] = kernel::convert<To>(static_cast<const From*>(a)[i]);
  }
}

template <class From>
Loop cast_loop(Element type) {
  Loop loop = nullptr;
  kernel::static_for<static_cast<int>(Element::float32) + 1>([&]<int Number>() {
    constexpr auto each = static_cast<Element>(Number);
    if (type == each) loop = convert_each<kernel::CastType<each>, From>;
  });
  return loop;
}

template <class T, Formula First, Formula Last>
Loop plain_loop(const kernel::Instruction& step) {
  if (step.formula == Formula::cast) return cast_loop<T>(step.type);
  Loop loop = nullptr;
  kernel::static_for<static_cast<int>(Last) + 1, static_cast<int>(First)>([&]<int Number>() {
    constexpr auto each = static_cast<Formula>(Number);
    if (step.formula == each) loop = compute_each<each, T>;
  });
  return loop;
}

}  // namespace

Loop loop_for(const kernel::Instruction& step) {
  using enum Formula;
  if (step.operand_type == Element::int32) return plain_loop<i32, negate, logical_xor>(step);
  if (step.operand_type == Element::int64) return plain_loop<i64, negate, logical_xor>(step);
  const Loop vectors = vector_loop_for(step.formula);
  return vectors != nullptr ? vectors : plain_loop<float, remainder, power>(step);
}

}  // namespace stridon::tiles
