#pragma once

#include "ops/conv/problem.h"
#include "ops/cpu_staging.h"

namespace stridon::tiles {

/// What a tile of outputs reads of some channels of x, as float32 with its padding written out.
/// Channels stay inside or outside the pixels as they are in x, so that staging is a plain copy.
class Patch {
 public:
  /// `tile` holds the most outputs along each axis, and the most input channels.
  Patch(const ConvProblem& problem, const Extents& tile);

  /// About the same, for a tile of any size.
  static double estimate_words(const ConvProblem& problem, const Extents& tile);
  i64 words() const { return words_; }

  /// Words from one image, channel or output to the next.
  const Extents& output_pitches() const { return output_pitches_; }
  /// Words from one channel or tap to the next.
  const Extents& tap_pitches() const { return tap_pitches_; }

  /// `box` holds the outputs, and the input channels.
  void fill(const ConvProblem& problem, const void* x, const Box& box, float* patch) const;

 private:
  bool channels_last_;
  /// Whether each tap has its own copy of its inputs, since windows leave wide gaps on this axis.
  std::array<bool, 5> by_tap_{};
  Extents pitches_{};
  Extents output_pitches_{};
  Extents tap_pitches_{};
  i64 words_ = 1;
};

}  // namespace stridon::tiles
