// The arithmetic of depthwise convolution, on vectors of channels.
//
// A strip is a few outputs of a row whose sums stay in registers. A run is a few taps of a filter
// row whose inputs are as far apart as those of the strip's outputs, so that input i serves output
// o through tap i - o, and one load feeds a multiply-add for each tap of the run. Any stride and
// dilation split into such strips and runs. Padding is skipped, never multiplied.

#pragma once

#include <span>
#include <vector>

#include "ops/cpu_staging.h"
#include "ops/spatial.h"

namespace stridon::tiles {

/// How to compute some outputs of any row.
struct RowPlan {
  struct Run {
    i64 input;  ///< Of its first tap, for the strip's first output.
    i64 tap;
    int taps;
    u32 inside;  ///< Bit i is set unless input i is padding.
  };
  struct Strip {
    i64 output;
    int outputs;
    Range runs;
  };
  // From one member of a strip or run to the next.
  i64 output_step = 1;
  i64 input_step = 1;
  i64 tap_step = 1;
  std::vector<Strip> strips;
  std::vector<Run> runs;

  /// Outputs count from the first of `outputs`, and inputs from `first_input`.
  static RowPlan of(const WindowAxis& axis, Range outputs, i64 first_input);
};

/// The words at which a row of x and the filter row that multiplies it start.
struct RowPair {
  i64 x;
  i64 w;
};

struct RowConvolution {
  const RowPlan& plan;
  std::span<const RowPair> rows;
  i64 vectors;
  const float* x;
  i64 x_pixel_pitch;
  i64 x_vector_pitch;
  const float* w;  ///< An aligned vector for each tap.
  i64 w_vector_pitch;
  const float* bias;
  float* sums;
  i64 sum_pixel_pitch;
};

void convolve_row(const RowConvolution& row);

/// Lane l of each pixel of `to` takes word `sources[l]` of that pixel of `from`. `sources` ascend,
/// and a vector past the end of `from` must be readable.
void spread_lanes(const float* from, i64 from_pitch, const i32* sources, i64 pixels, float* to);

}  // namespace stridon::tiles
