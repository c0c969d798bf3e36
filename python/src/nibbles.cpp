#include "nibbles.h"

#include <algorithm>

#include "arguments.h"
#include "stridon/plan.h"
#include "views.h"

namespace stridon::python {
namespace {

nb::handle nibbles_type;  // Never released: the interpreter ends before static objects do.

/// The attributes are the caller's to change, so nothing about them is trusted.
bool lies_within(const Layout& layout, std::int64_t offset, std::int64_t nibbles) {
  if (layout.strides.size() != layout.rank()) return false;
  if (std::ranges::contains(layout.shape, 0)) return true;
  if (offset < 0 || offset >= nibbles) return false;
  std::int64_t lowest = offset;
  std::int64_t highest = offset;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    std::int64_t reach = 0;
    if (layout.shape[axis] < 0 ||
        __builtin_mul_overflow(layout.shape[axis] - 1, layout.strides[axis], &reach) ||
        reach < -lowest || reach >= nibbles - highest) {
      return false;
    }
    (reach < 0 ? lowest : highest) += reach;
  }
  return true;
}

}  // namespace

void import_nibbles() {
  nibbles_type = nb::object(nb::module_::import_("stridon._nibbles").attr("Nibbles")).release();
}

bool is_nibbles(nb::handle value) {
  return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(nibbles_type.ptr())) != 0;
}

nb::object storage_of(nb::handle operand) {
  return is_nibbles(operand) ? nb::object(operand.attr("data")) : nb::borrow(operand);
}

Tensor view_nibbles(nb::handle nibbles, const Tensor& storage) {
  if (storage.layout.dtype != DType::uint8 || !is_contiguous(storage.layout)) {
    throw ValueError("has the data " + storage.layout.text() + ", which is not contiguous uint8");
  }
  Tensor tensor = storage;
  tensor.layout = {.dtype = nb::bool_(nibbles.attr("signed")) ? DType::int4 : DType::uint4,
                   .shape = parse_ints(nibbles.attr("shape")),
                   .strides = parse_ints(nibbles.attr("strides"))};
  const std::int64_t offset = parse_ints(nibbles.attr("offset"))[0];
  if (!lies_within(tensor.layout, offset, 2 * storage.layout.elements())) {
    throw ValueError("is " + text_of(nibbles) + ", which reaches outside its " +
                     std::to_string(storage.layout.elements()) + " bytes");
  }
  if (!std::ranges::contains(tensor.layout.shape, 0)) advance(tensor, offset);
  tensor.layout.alignment = alignment_of(tensor.data, tensor.layout);
  return tensor;
}

}  // namespace stridon::python
