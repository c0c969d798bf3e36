#include "ops/gather/problem.h"

#include "ops/gather/lowered.h"
#include "ops/joint_walk.h"
#include "ops/relayout/zero_fill.h"

namespace stridon {
namespace {

/// y's shape, and the strides that x and the indices have along its axes.
struct GatherAxes {
  Dims shape;
  Dims x;
  Dims indices;

  void add(std::int64_t extent, std::int64_t x_stride, std::int64_t index_stride) {
    shape.push_back(extent);
    x.push_back(x_stride);
    indices.push_back(index_stride);
  }
};

GatherAxes axes_of_slices(const Layout& x, const Layout& indices, int gathered) {
  GatherAxes axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != gathered) {
      axes.add(x.shape[axis], x.strides[axis], 0);
      continue;
    }
    for (int i = 0; i < indices.rank(); ++i) axes.add(indices.shape[i], 0, indices.strides[i]);
  }
  return axes;
}

GatherAxes axes_of_elements(const Layout& x, const Layout& indices, int gathered) {
  require(indices.rank() == x.rank(), "the indices have {} axes, but x has {}", indices.rank(),
          x.rank());
  GatherAxes axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(axis == gathered || indices.shape[axis] <= x.shape[axis],
            "the indices' shape {} reaches past x's {} along axis {}", indices.shape, x.shape,
            axis);
    axes.add(indices.shape[axis], axis == gathered ? 0 : x.strides[axis], indices.strides[axis]);
  }
  return axes;
}

}  // namespace

Recipe gather_recipe(const GatherProblem& problem, const DeviceInfo& device) {
  return blame("gather", [&] {
    Layout x = checked_operand("x", problem.x);
    const Layout indices = checked_operand("indices", problem.indices);
    const Layout y = checked_operand("y", problem.y);
    const int axis = problem.axis;
    require_dtype("indices", indices.dtype, {DType::int32, DType::int64});
    require(axis >= 0 && axis < x.rank(), "x has no axis {}", axis);
    const GatherAxes axes =
        (problem.by_element ? axes_of_elements : axes_of_slices)(x, indices, axis);
    require_like("y", y, {x.dtype, axes.shape});
    x.dtype = dtype_of_bits("x", x.dtype);
    if (y.elements() == 0) return Recipe{"nothing to write"};
    if (x.elements() == 0) return zero_fill_recipe(y, device);
    const LoweredGather lowered{
        x,
        indices,
        y,
        joint_axes<3>(y.shape, memory_order(y), {axes.x, axes.indices, y.strides}),
        {x.shape[axis], x.strides[axis]}};
    return device.target == Target::cpu ? gather_on_cpu(lowered) : gather_on_gpu(lowered);
  });
}

}  // namespace stridon
