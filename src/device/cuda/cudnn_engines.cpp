#include "device/cuda/cudnn_engines.h"

#include <algorithm>

namespace stridon::cudnn {
namespace {

/// Numerical notes do not tell all. In cuDNN 9.19, with no note to say so, forward engine 47 turns
/// an inf into 0; data engines 40, 43 and 56 to 58 spread a NaN between strides; and of the filter
/// engines, 17 is inexact on whole numbers, 47 rounds its partial sums and 68 turns NaN into inf.
/// So only the engines that have passed the conformance suite are used.
bool is_proven(const LibraryConv& conv, std::int64_t engine) {
  const auto among = [&](std::initializer_list<int> engines) {
    return std::ranges::contains(engines, engine);
  };
  if (conv.pass == ConvPass::forward) {
    return among({22, 23, 27, 28, 35, 38, 41, 45, 46, 48, 58, 62, 67, 70});
  }
  if (conv.pass == ConvPass::filter) {
    return among({9, 10, 20, 23, 30, 33, 34, 37, 39, 40, 45, 48, 49, 50, 62, 65, 67});
  }
  const bool strided = std::ranges::max(conv.stride) > 1;
  return among({22, 25, 28, 46, 59, 60, 64, 65, 73, 74, 76}) ||
         (!strided && among({40, 43, 56, 57, 58, 63, 67, 71}));
}

/// Any other note, known or not, tells of a transform or of less precision than float32.
bool is_harmless(NumericalNote note) {
  return note == NumericalNote::tensor_core || note == NumericalNote::nondeterministic ||
         note == NumericalNote::strict_nan_prop;
}

}  // namespace

bool is_fit_for(const LibraryConv& conv, std::int64_t engine,
                std::span<const NumericalNote> notes) {
  // On float32, tensor cores mean TF32. Where they are allowed, an engine without them is too slow.
  const bool wants_tensor_cores = conv.x.dtype != DType::float32 || conv.tf32;
  return is_proven(conv, engine) && std::ranges::all_of(notes, is_harmless) &&
         (std::ranges::contains(notes, NumericalNote::tensor_core)) == wants_tensor_cores;
}

}  // namespace stridon::cudnn
