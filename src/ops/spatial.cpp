#include "ops/spatial.h"

#include <algorithm>

#include "core/checked.h"
#include "core/layouts.h"

namespace stridon {

int spatial_rank(std::string_view operand, const Layout& x) {
  require(x.rank() >= 3 && x.rank() <= 5,
          "{} has the shape {}, but must have a batch axis, a channel axis and 1 to 3 spatial axes",
          operand, x.shape);
  return x.rank() - 2;
}

void check_spatial(std::string_view name, Dims& argument, int rank, std::int64_t least,
                   const Dims& otherwise) {
  if (argument.empty()) return;
  require(argument.size() == 1 || argument.size() == rank,
          "{} is {}, but must have one value, or one for each of the {} spatial axes", name,
          argument, rank);
  bool uniform = true;
  bool usual = !otherwise.empty();
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t value = on_axis(argument, axis, 0);
    require(value >= least, "{} is {}, but must be at least {}", name, value, least);
    require(value <= max_size, "{} is {}, which overflows the limit of 2^55", name, value);
    uniform = uniform && value == argument[0];
    usual = usual && value == on_axis(otherwise, axis, 0);
  }
  if (usual) {
    argument = {};
  } else if (uniform) {
    argument = {argument[0]};
  }
}

WindowAxes slide_window(const Layout& x, const WindowArguments& arguments) {
  const int rank = x.rank() - 2;
  WindowAxes axes{};
  for (int axis = 0; axis < rank; ++axis) {
    WindowAxis& a = axes[3 - rank + axis];
    a.input = x.shape[2 + axis];
    a.window = on_axis(arguments.window, axis, 1);
    a.stride = on_axis(arguments.stride, axis, 1);
    a.before = on_axis(arguments.before, axis, 0);
    a.after = on_axis(arguments.after, axis, a.before);
    a.dilation = a.window == 1 ? 1 : on_axis(arguments.dilation, axis, 1);
    const std::int64_t span = checked_product(a.window - 1, a.dilation) + 1;
    const std::int64_t padded = a.before + a.input + a.after;
    const std::int64_t room = padded - span + (arguments.ceil_mode ? a.stride - 1 : 0);
    require(room >= 0, "the window spans {} on axis {}, but the padded input only {}", span,
            2 + axis, padded);
    a.output = room / a.stride + 1;
    if (arguments.ceil_mode && a.output > 1 && (a.output - 1) * a.stride >= a.before + a.input) {
      --a.output;
    }
  }
  return axes;
}

Dims output_shape(Dims leading, const WindowAxes& axes, int rank) {
  for (int axis = 3 - rank; axis < 3; ++axis) leading.push_back(axes[axis].output);
  return leading;
}

Layout lift_to_3d(const Layout& layout) {
  if (!layout.present()) return layout;
  const auto lift = [](const Dims& dims) {
    Dims lifted{dims[0], dims[1], 1, 1, 1};
    for (int back = 1; back <= dims.size() - 2; ++back) lifted[5 - back] = dims[dims.size() - back];
    return lifted;
  };
  Layout lifted = layout;
  lifted.shape = lift(layout.shape);
  lifted.strides = lift(layout.strides);
  canonicalize(lifted);
  return lifted;
}

bool is_channels_last(const Layout& lifted) {
  for (int axis = 2; axis < 5; ++axis) {
    if (lifted.shape[axis] > 1 && std::abs(lifted.strides[axis]) < std::abs(lifted.strides[1])) {
      return false;
    }
  }
  return lifted.shape[1] > 1;
}

bool fits_32_bits(const WindowAxes& axes) {
  return std::ranges::all_of(axes, [](const WindowAxis& a) {
    const std::int64_t padded = std::abs(a.before) + a.input * a.spread + std::abs(a.after);
    return padded + a.stride + a.dilation < std::int64_t{1} << 30;
  });
}

kernel::Volume volume_of(const Layout& lifted) {
  kernel::Volume volume{};
  std::ranges::copy(lifted.shape, volume.shape);
  std::ranges::copy(lifted.strides, volume.strides);
  return volume;
}

kernel::VolumeOrder order_of(const Dims& lifted_shape) {
  kernel::VolumeOrder order{.extents = {}, .count = 1};
  for (int axis = 0; axis < 5; ++axis) {
    order.extents[axis] = kernel::Divisor::of(lifted_shape[axis]);
    order.count *= lifted_shape[axis];
  }
  return order;
}

}  // namespace stridon
