// What pooling and convolution share: windows that slide over (N, C, spatial).

#pragma once

#include <array>
#include <string_view>

#include "kernel/indexing.h"
#include "stridon/layout.h"

namespace stridon {

using kernel::WindowAxis;

/// Depth, height and width. Axes that a 1-D or 2-D problem lacks come first, with extent 1.
using WindowAxes = std::array<WindowAxis, 3>;

/// Throws unless x is (N, C) and 1 to 3 spatial axes. Returns their number.
int spatial_rank(std::string_view operand, const Layout& x);

/// Checks an argument of one value, or one for each axis, and shortens it to its canonical form:
/// empty if it equals `otherwise`, else one value if all are equal.
void check_spatial(std::string_view name, Dims& argument, int rank, std::int64_t least,
                   const Dims& otherwise);

struct WindowArguments {
  Dims window;
  Dims stride;
  Dims before;
  Dims after;
  Dims dilation;
  bool ceil_mode = false;
};

/// From checked arguments. Throws if the window does not fit in the padded input.
WindowAxes slide_window(const Layout& x, const WindowArguments& arguments);

/// `leading` (N and C), then the last `rank` output extents.
Dims output_shape(Dims leading, const WindowAxes& axes, int rank);

/// A checked argument's value on one axis, counting from the first spatial axis.
inline std::int64_t on_axis(const Dims& argument, int axis, std::int64_t otherwise) {
  return argument.empty() ? otherwise : argument[argument.size() == 1 ? 0 : axis];
}

/// As (N, C, D, H, W). An absent layout stays absent.
Layout lift_to_3d(const Layout& layout);

/// Whether channels lie inside the spatial axes in memory.
bool is_channels_last(const Layout& lifted);

/// Whether every coordinate that the windows reach fits in 31 bits, with room to spare.
bool fits_32_bits(const WindowAxes& axes);

kernel::Volume volume_of(const Layout& lifted);
kernel::VolumeOrder order_of(const Dims& lifted_shape);

}  // namespace stridon
