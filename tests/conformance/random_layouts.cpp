#include "conformance/random_layouts.h"

#include <algorithm>
#include <cmath>

#include "core/layouts.h"

namespace stridon::test {
namespace {

void shuffle(Random& dice, Dims& dims) {
  for (int last = dims.size() - 1; last > 0; --last) {
    std::swap(dims[last], dims[static_cast<int>(dice.between(0, last))]);
  }
}

Dims row_major_order(int rank) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

}  // namespace

Layout permuted_layout(Random& dice, DType dtype, const Dims& shape) {
  Dims order = row_major_order(shape.size());
  shuffle(dice, order);
  return dense_layout(dtype, shape, order);
}

Layout awkward_layout(Random& dice, Role role, DType dtype, const Dims& shape) {
  Dims order = row_major_order(shape.size());
  if (dice.one_in(3)) {
    shuffle(dice, order);
  } else if (shape.size() > 2 && dice.one_in(2)) {
    order = memory_order(Layout::channels_last(dtype, shape));
  }
  Layout layout = Layout::contiguous(dtype, shape);
  std::int64_t stride = dice.one_in(8) ? 2 : 1;
  for (int place = shape.size() - 1; place >= 0; --place) {
    const int axis = static_cast<int>(order[place]);
    layout.strides[axis] = dice.one_in(6) ? -stride : stride;
    if (role == Role::input && dice.one_in(10)) layout.strides[axis] = dice.pick({0, 0, 1});
    stride *= std::max<std::int64_t>(shape[axis], 1);
    if (dice.one_in(4)) stride += dice.pick({1, 3, 8});
  }
  const bool complex = dtype == DType::complex64 || dtype == DType::complex128;
  const int least_alignment = element_bytes(dtype) / (complex ? 2 : 1);
  if (dice.one_in(2)) layout.alignment = std::min(least_alignment << dice.pick({0, 0, 1, 2}), 16);
  if (bits(dtype) == 4) layout.first_nibble = dice.pick({0, 1});
  return layout;
}

Dims random_shape(Random& dice, int rank, std::int64_t elements) {
  Dims shape;
  for (int left = rank; left > 0; --left) {
    const double fair_share = std::pow(static_cast<double>(elements), 1.0 / left);
    const auto most = std::min(elements, static_cast<std::int64_t>(2 * fair_share));
    shape.push_back(dice.one_in(6) ? 1 : dice.between(1, most));
    elements /= shape[shape.size() - 1];
  }
  if (rank > 0 && dice.one_in(20)) shape[0] = 0;
  shuffle(dice, shape);
  return shape;
}

}  // namespace stridon::test
