#pragma once

#include <vector>

#include "plan/algorithm.h"
#include "stridon/layout.h"

namespace stridon {

enum class Interpolation : std::uint8_t { nearest, linear };

/// Where an output's index lies in the input: ONNX's coordinate_transformation_mode.
enum class ResizeCoordinates : std::uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_half_pixel_for_nn,
};

/// Which element is the nearest: ONNX's nearest_mode.
enum class ResizeRounding : std::uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil };

/// ONNX's Resize along any 3 axes or fewer. Coordinates past an edge read the edge.
struct ResizeProblem {
  Interpolation interpolation = Interpolation::nearest;
  ResizeCoordinates coordinates = ResizeCoordinates::half_pixel;
  ResizeRounding rounding = ResizeRounding::round_prefer_floor;
  /// One for each axis, as the model gives them; or none, for y's extents over x's.
  std::vector<double> scales{};
  /// For `nearest`, of any real dtype with whole bytes; else float16, bfloat16 or float32.
  Layout x{};
  Layout y{};  ///< Of x's dtype and rank.
};

/// Input 0 is x, and output 0 is y. Throws if the problem is not well formed.
Recipe resize_recipe(const ResizeProblem& problem, const DeviceInfo& device);

}  // namespace stridon
