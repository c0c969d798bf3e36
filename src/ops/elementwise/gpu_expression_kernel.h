// Threads take vectors in y's memory order, several each so that many loads are in flight. The
// instructions are template arguments, so their values stay in registers.

#pragma once

#include "kernel/indexing.h"
#include "kernel/spacing.h"
#include "ops/elementwise/instructions_kernel.h"

namespace stridon::kernel {

inline constexpr int expression_constants = 32;

struct ExpressionArgs {
  Walk<expression_inputs + 1> walk;  ///< From vector to vector. The last operand is y.
  i64 count;
  i64 spacings[expression_inputs];  ///< Within a vector.
  i64 constants[expression_constants];
};

struct ExpressionShape {
  Element y;
  i32 width;
  i32 vectors;  ///< For each thread.
  i32 rank;     ///< Of the walk, or 0 for any.
  Spacing spacings[expression_inputs];
};

/// Each instruction's results. Compilers keep only those of its own type.
template <int Instructions, int Count>
struct ExpressionValues {
  float reals[Instructions][Count];
  i32 integers[Instructions][Count];
  i64 longs[Instructions][Count];

  template <Element E>
  auto& of(int position) {
    if constexpr (computed(E) == Element::float32) {
      return reals[position];
    } else if constexpr (E == Element::int64) {
      return longs[position];
    } else {
      return integers[position];
    }
  }
};

template <ExpressionShape Shape, Instruction Step, class Values, class Offsets>
void load_input(const ExpressionArgs& args, const void* const* inputs, const Offsets& at,
                Values& values) {
  constexpr int input = Step.operands[0];
  constexpr Spacing spacing = Shape.spacings[input];
  const auto* const from = static_cast<const StoredType<Step.type>*>(inputs[input]);
  STRIDON_UNROLL
  for (int v = 0; v < Shape.vectors; ++v) {
    const auto loaded =
        load_spaced<spacing, Shape.width>(from + at[v][input], args.spacings[input]);
    STRIDON_UNROLL
    for (int i = 0; i < Shape.width; ++i) {
      values.template of<Step.type>(Step.position)[v * Shape.width + i] = widen(loaded[i]);
    }
  }
}

template <int Count, Instruction Step, class Values>
void compute_values(const ExpressionArgs& args, Values& values) {
  using T = Computed<StoredType<Step.type>>;
  constexpr int a = Step.operands[0];
  constexpr int b = Step.operands[1];
  constexpr int c = Step.operands[2];
  constexpr Element from = Step.operand_type;
  STRIDON_UNROLL
  for (int i = 0; i < Count; ++i) {
    T& result = values.template of<Step.type>(Step.position)[i];
    if constexpr (Step.formula == Formula::constant) {
      result = bit_cast<T>(static_cast<Unsigned<sizeof(T)>>(args.constants[a]));
    } else if constexpr (Step.formula == Formula::cast) {
      result = convert<CastType<Step.type>>(values.template of<from>(a)[i]);
    } else {
      result = compute<Step.formula>(values.template of<from>(a)[i], values.template of<from>(b)[i],
                                     values.template of<from>(c)[i]);
    }
  }
}

template <int Width, class T, class Value>
void store_results(T* to, const Value* results) {
  if constexpr (is_float<T>) {
    float reals[Width];
    STRIDON_UNROLL
    for (int i = 0; i < Width; ++i) reals[i] = results[i];
    store(to, narrow<T>(reals));
  } else {
    Vector<T, Width> integers;
    STRIDON_UNROLL
    for (int i = 0; i < Width; ++i) integers[i] = static_cast<T>(results[i]);
    store(to, integers);
  }
}

template <ExpressionShape Shape, class Index, Instruction... Code>
void evaluate_expression(const ExpressionArgs& args, const void* x0, const void* x1, const void* x2,
                         const void* x3, const void* x4, const void* x5, StoredType<Shape.y>* y) {
  constexpr int count = Shape.vectors * Shape.width;
  const void* const inputs[expression_inputs] = {x0, x1, x2, x3, x4, x5};
  const i64 first = i64{block_index()} * block_size() * Shape.vectors + thread_index();
  Index at[Shape.vectors][expression_inputs + 1];
  STRIDON_UNROLL
  for (int v = 0; v < Shape.vectors; ++v) {
    const i64 item = min(first + v * block_size(), args.count - 1);
    args.walk.offsets<Shape.rank>(static_cast<Index>(item), at[v]);
  }
  wait_for_earlier_launches();

  // All loads come first, since compilers do not move them across the branches in a division.
  ExpressionValues<sizeof...(Code), count> values;
  const auto run = [&]<bool Loads, Instruction Step>() {
    if constexpr (Loads && Step.formula == Formula::input) {
      load_input<Shape, Step>(args, inputs, at, values);
    } else if constexpr (!Loads && Step.formula != Formula::input) {
      compute_values<count, Step>(args, values);
    }
  };
  (run.template operator()<true, Code>(), ...);
  (run.template operator()<false, Code>(), ...);

  STRIDON_UNROLL
  for (int v = 0; v < Shape.vectors; ++v) {
    if (first + v * block_size() >= args.count) break;
    store_results<Shape.width>(y + at[v][expression_inputs],
                               values.template of<Shape.y>(sizeof...(Code) - 1) + v * Shape.width);
  }
}

}  // namespace stridon::kernel
