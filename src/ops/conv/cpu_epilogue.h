#pragma once

#include "ops/conv/problem.h"
#include "ops/cpu_staging.h"

namespace stridon::tiles {

/// The addresses of ConvProblem::slots, and of the packed filter if a recipe has one.
struct ConvOperands {
  const void* x;
  const void* w;
  const void* bias;
  const void* residual;
  void* y;
  float* packed;

  explicit ConvOperands(Addresses at)
      : x(at[0]),
        w(at[1]),
        bias(at[2]),
        residual(at[3]),
        y(at[4]),
        packed(at.size() > 5 ? next_cache_line(at[5]) : nullptr) {}
};

/// Two steps: `pack` fills `words` of memory from w, and `convolve` finds them in its operands.
Recipe with_packed_filter(const ConvProblem& problem, i64 words,
                          const std::function<void(const void* w, float* packed)>& pack,
                          const HostTask& convolve);

/// Whole vectors of the channels' bias, or of zeros if there is none. Sums start from these.
void stage_bias(const ConvProblem& problem, const ConvOperands& at, Range channels, float* to);

/// Adds the residual to sums from tile_for_results, activates them, and sees that they are in y.
/// If there is a residual, `spare` is another buffer of the box's size.
void finish_sums(const ConvProblem& problem, const ConvOperands& at, const Box& box,
                 const Tile& sums, float* spare);

}  // namespace stridon::tiles
