#include "arguments.h"
#include "array_kind.h"
#include "stridon/plan.h"

namespace stridon::python {
namespace {

/// An array's address, shape and strides. Asking for no format lets bfloat16 through.
class BufferView : public Py_buffer {
 public:
  explicit BufferView(nb::handle array) : Py_buffer{} {
    if (PyObject_GetBuffer(array.ptr(), this, PyBUF_STRIDES) != 0) throw nb::python_error();
  }
  ~BufferView() { PyBuffer_Release(this); }
  BufferView(const BufferView&) = delete;
  BufferView& operator=(const BufferView&) = delete;
};

class NumpyKind final : public ArrayKind {
 public:
  explicit NumpyKind(nb::handle numpy)
      : ArrayKind(numpy.attr("ndarray")), dtype_type_(numpy.attr("dtype")) {}

  const char* description() const override { return "a NumPy array"; }

  Tensor view(nb::handle array, Access access) const override {
    Tensor tensor;
    tensor.layout.dtype = to_dtype(array.attr(dtype_));
    if (!array.type().is(array_type()) && nb::hasattr(array, "mask")) {
      throw TypeError("is a masked array, and its mask would be ignored");
    }
    const BufferView buffer(array);
    if (access == Access::write && buffer.readonly != 0) throw ValueError("is read-only");
    require_rank(buffer.ndim);
    for (int axis = 0; axis < buffer.ndim; ++axis) {
      add_axis(tensor.layout, buffer.shape[axis], buffer.strides[axis]);
    }
    tensor.data = buffer.buf;
    tensor.layout.alignment = alignment_of(tensor.data, tensor.layout);
    return tensor;
  }

  Allocation allocate(const Layout& layout, Device /*device*/,
                      nb::handle /*beside*/) const override {
    // NumPy takes no strides for an empty array.
    const nb::object strides = layout.elements() == 0
                                   ? nb::none()
                                   : nb::object(to_tuple(layout.strides, bits(layout.dtype) / 8));
    nb::object array =
        array_type()(to_tuple(layout.shape), from_dtype(layout.dtype), nb::none(), 0, strides);
    void* data = BufferView(array).buf;
    return {std::move(array), data};
  }

 private:
  nb::object dtype_named(const nb::str& name) const override {
    try {
      return dtype_type_(name);
    } catch (const nb::python_error&) {
      throw TypeError(std::string("NumPy has no ") + name.c_str() +
                      " unless ml_dtypes is imported");
    }
  }

  nb::object dtype_type_;
  nb::object dtype_ = interned("dtype");
};

}  // namespace

const ArrayKind* make_numpy_kind(nb::handle numpy) { return new NumpyKind(numpy); }

}  // namespace stridon::python
