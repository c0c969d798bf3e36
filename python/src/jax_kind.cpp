// JAX lets no one else queue work on its streams, so a call waits for its inputs and its results.

#include <string>
#include <utility>

#include "arguments.h"
#include "array_kind.h"
#include "dlpack.h"
#include "stridon/plan.h"
#include "views.h"

namespace stridon::python {
namespace {

class JaxKind final : public ArrayKind {
 public:
  explicit JaxKind(nb::handle jax)
      : ArrayKind(jax.attr("Array")),
        numpy_(jax.attr("numpy")),
        canonical_dtype_(jax.attr("dtypes").attr("canonicalize_dtype")) {}

  const char* description() const override { return "a JAX array"; }

  Tensor view(nb::handle array, Access access) const override {
    if (access == Access::write) throw ValueError("is a JAX array, which cannot be changed");
    return view_when_ready(array);
  }

  Allocation allocate(const Layout& layout, Device /*device*/, nb::handle beside) const override {
    if (!is_enabled(layout.dtype)) {
      throw TypeError("a result of " + std::string(name(layout.dtype)) + " needs jax_enable_x64");
    }
    if (!is_contiguous(layout)) {
      throw ValueError("a JAX array cannot hold the result " + layout.text() +
                       ", which is not row-major");
    }
    // No one else has seen this array yet, so it may be written.
    nb::object array = numpy_.attr("zeros")(to_tuple(layout.shape), from_dtype(layout.dtype),
                                            nb::arg("device") = beside.attr("device"));
    void* data = view_when_ready(array).data;
    return {std::move(array), data};
  }

  DType index_dtype() const override {
    return is_enabled(DType::int64) ? DType::int64 : DType::int32;
  }

  bool shares_stream() const override { return false; }

 private:
  nb::object dtype_named(const nb::str& name) const override { return numpy_.attr("dtype")(name); }

  /// Otherwise JAX would make an array of a narrower dtype.
  bool is_enabled(DType dtype) const {
    const nb::object wanted = from_dtype(dtype);
    return canonical_dtype_(wanted).equal(wanted);
  }

  Tensor view_when_ready(nb::handle array) const {
    const DType dtype = to_dtype(array.attr("dtype"));
    if (nb::len(array.attr("devices")()) != 1) throw ValueError("is spread over several devices");
    array.attr("block_until_ready")();
    Tensor tensor = describe_by_dlpack(array);
    tensor.layout.dtype = dtype;
    tensor.layout.alignment = alignment_of(tensor.data, tensor.layout);
    return tensor;
  }

  nb::object numpy_;
  nb::object canonical_dtype_;
};

}  // namespace

const ArrayKind* make_jax_kind(nb::handle jax) { return new JaxKind(jax); }

}  // namespace stridon::python
