#pragma once

#include <cstdint>

#include "stridon/options.h"
#include "stridon/tensor.h"

namespace stridon {

enum class PoolMode : std::uint8_t { max, average };

enum class PoolIndices : std::uint8_t {
  none,
  flat,    ///< int64 row-major positions in the input's spatial axes, as PyTorch's.
  window,  ///< Row-major tap numbers: uint8 for windows of up to 256 taps, else int32.
};

/// Pools over the 1 to 3 spatial axes of (N, C, spatial). Inputs: x. Outputs: y, and indices if
/// they are asked for. A spatial argument holds one value for all axes, or one for each.
///
/// Sums are in float32. NaN wins a max, padding never does, and an index names the first maximum
/// in scan order. A window wholly in padding is an error.
struct Pool {
  PoolMode mode = PoolMode::max;
  Dims window{};
  Dims stride{};  ///< The window, if empty.
  Dims padding{};
  Dims padding_after{};  ///< `padding`, if empty.
  Dims dilation{};
  /// The output's spatial extents, in place of all the above. 1 is global pooling.
  Dims adaptive{};
  /// Keeps a last partial window unless it would start in the trailing padding.
  bool ceil_mode = false;
  /// Whether an average's divisor counts padding. It never counts overhang past the padding.
  bool count_padding = true;
  PoolIndices indices = PoolIndices::none;

  bool operator==(const Pool&) const = default;
};

/// The gradient of `forward`, with the same bits on every run. Inputs: grad, x, indices. Outputs:
/// dx. A max needs the indices that `forward.indices` names, or else x; an average needs neither.
struct PoolBackward {
  Pool forward{};

  bool operator==(const PoolBackward&) const = default;
};

STRIDON_API void pool(const Pool& op, const ConstTensor& x, const Tensor& y,
                      const Tensor& indices = {}, Stream stream = {}, const Options& options = {});

struct PoolBackwardInputs {
  ConstTensor grad;
  ConstTensor x{};
  ConstTensor indices{};
};

STRIDON_API void pool_backward(const Pool& forward, const PoolBackwardInputs& inputs,
                               const Tensor& dx, Stream stream = {}, const Options& options = {});

}  // namespace stridon
