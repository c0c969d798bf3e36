#include <utility>

#include "arguments.h"
#include "array_kind.h"
#include "dlpack.h"
#include "stridon/plan.h"

namespace stridon::python {
namespace {

class CupyKind final : public ArrayKind {
 public:
  explicit CupyKind(nb::handle cupy)
      : ArrayKind(cupy.attr("ndarray")),
        dtype_type_(cupy.attr("dtype")),
        cuda_(cupy.attr("cuda")) {}

  const char* description() const override { return "a CuPy array"; }

  Tensor view(nb::handle array, Access /*access*/) const override {
    Tensor tensor{.data = to_address(array.attr("data").attr("ptr")),
                  .device = dlpack_device_of(array)};
    tensor.layout.dtype = to_dtype(array.attr("dtype"));
    const Dims shape = parse_ints(array.attr("shape"));
    const Dims strides = parse_ints(array.attr("strides"));
    for (int axis = 0; axis < shape.size(); ++axis) {
      add_axis(tensor.layout, shape[axis], strides[axis]);
    }
    tensor.layout.alignment = alignment_of(tensor.data, tensor.layout);
    return tensor;
  }

  Allocation allocate(const Layout& layout, Device /*device*/, nb::handle beside) const override {
    const int item_size = bits(layout.dtype) / 8;
    const nb::object memory = allocate_on(beside.attr("device"), layout.elements() * item_size);
    const nb::object strides =
        layout.elements() == 0 ? nb::none() : nb::object(to_tuple(layout.strides, item_size));
    return {array_type()(to_tuple(layout.shape), from_dtype(layout.dtype), memory, strides),
            to_address(memory.attr("ptr"))};
  }

  Stream current_stream(Device device) const override {
    return {to_address(cuda_.attr("get_current_stream")(device.index).attr("ptr"))};
  }

 private:
  nb::object dtype_named(const nb::str& name) const override { return dtype_type_(name); }

  /// CuPy allocates on the current device, for that device's current stream.
  nb::object allocate_on(const nb::object& device, std::int64_t bytes) const {
    const auto leave = [&] { device.attr("__exit__")(nb::none(), nb::none(), nb::none()); };
    nb::object memory;
    device.attr("__enter__")();
    try {
      memory = cuda_.attr("alloc")(bytes);
    } catch (const nb::python_error&) {
      leave();
      throw;
    }
    leave();
    return memory;
  }

  nb::object dtype_type_;
  nb::object cuda_;
};

}  // namespace

const ArrayKind* make_cupy_kind(nb::handle cupy) { return new CupyKind(cupy); }

}  // namespace stridon::python
