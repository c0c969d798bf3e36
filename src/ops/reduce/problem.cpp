#include "ops/reduce/problem.h"

#include <cmath>

#include "ops/elements.h"
#include "ops/elementwise/problem.h"
#include "ops/reduce/pass.h"

namespace stridon {
namespace {

static_assert(static_cast<int>(Reduction::sum_of_squares) ==
              static_cast<int>(Statistic::sum_of_squares));

/// The result for no elements.
Expression neutral_value(Reduction reduction, DType dtype) {
  Expression value;
  if (reduction != Reduction::max && reduction != Reduction::min) {
    value.real(reduction == Reduction::mean ? NAN
                                            : (reduction == Reduction::product ? 1.0F : 0.0F));
    return value;
  }
  with_number_type(dtype == DType::boolean ? DType::uint8 : dtype, [&]<class T>(T) {
    const T limit = reduction == Reduction::max ? kernel::lowest<T>() : kernel::highest<T>();
    if constexpr (kernel::is_float<T>) {
      value.real(static_cast<float>(kernel::widen(limit)));
    } else {
      value.integer(limit);
    }
  });
  return value;
}

}  // namespace

Recipe reduce_recipe(const ReduceProblem& problem, const DeviceInfo& device) {
  return blame("reduce", [&] {
    using enum DType;
    const Layout x = checked_operand("x", problem.x);
    const Layout y = checked_operand("y", problem.y);
    require_dtype("x", x.dtype,
                  {float16, bfloat16, float32, boolean, int8, uint8, int16, int32, int64});
    require<TypeError>(x.dtype != boolean || problem.reduction == Reduction::max ||
                           problem.reduction == Reduction::min,
                       "bool has only a maximum and a minimum");
    require_dtype("y", y.dtype, {x.dtype});
    require(y.rank() == x.rank(), "y has {} axes, but x has {}", y.rank(), x.rank());
    const std::array strides{x.strides, broadcast_strides("y", y, x.shape)};
    if (x.elements() == 0) {
      return elementwise_recipe({neutral_value(problem.reduction, x.dtype), {}, y}, device);
    }
    Dims axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (y.shape[axis] == 1) axes.push_back(axis);
    }
    Recipe recipe{"a reduction"};
    append_reduction(recipe,
                     {.statistic = static_cast<Statistic>(problem.reduction),
                      .x = x,
                      .axes = PartedAxes<2>::of(x, axes, strides),
                      .results = {.count = x.elements() / y.elements()},
                      .narrow = fits_32_bits(x) && fits_32_bits(y)},
                     Slot::input(0), Slot::output(0), device);
    return recipe;
  });
}

}  // namespace stridon
