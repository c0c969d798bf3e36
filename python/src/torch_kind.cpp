// Reaches PyTorch through Python and DLPack alone, so that one build serves every version.

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>

#include "arguments.h"
#include "array_kind.h"
#include "dlpack.h"
#include "stridon/plan.h"

namespace stridon::python {
namespace {

bool is_true(const nb::object& value) { return value.ptr() == Py_True; }

Dims to_dims(const nb::object& tuple) {
  Dims dims;
  for (const nb::handle value : nb::borrow<nb::tuple>(tuple)) {
    dims.push_back(nb::cast<std::int64_t>(value));
  }
  return dims;
}

class TorchKind final : public ArrayKind {
 public:
  explicit TorchKind(nb::handle torch)
      : ArrayKind(torch.attr("Tensor")), torch_(nb::borrow(torch)) {}

  const char* description() const override { return "a PyTorch tensor"; }

  Tensor view(nb::handle array, Access /*access*/) const override {
    if (is_true(array.attr(requires_grad_)) && is_true(is_grad_enabled_())) {
      throw ValueError(
          "requires grad, and Stridon records no graph: detach it or use torch.no_grad()");
    }
    // Another subclass may answer for itself.
    const bool is_plain = array.type().is(array_type()) || array.type().is(parameter_type_);
    const std::optional<Tensor> described = is_plain ? exchange_.describe(array) : std::nullopt;
    Tensor tensor = described ? *described : describe_by_attributes(array);
    const DType dtype = tensor.layout.dtype = to_dtype(array.attr(dtype_));
    // The memory of such a view holds the values from before the change of sign.
    const bool is_complex = dtype == DType::complex64 || dtype == DType::complex128;
    if (is_true(array.attr(is_neg_)()) || (is_complex && is_true(array.attr(is_conj_)()))) {
      throw ValueError("is a lazily negated or conjugated view: use resolve_neg().resolve_conj()");
    }
    if (lacks_memory(array, tensor)) {
      throw ValueError("has no memory: its storage was freed, or never held data");
    }
    tensor.layout.alignment = alignment_of(tensor.data, tensor.layout);
    return tensor;
  }

  Allocation allocate(const Layout& layout, Device device, nb::handle beside) const override {
    const nb::tuple shape = to_tuple(layout.shape);
    const nb::tuple strides = to_tuple(layout.strides);
    const nb::object dtype = from_dtype(layout.dtype);
    const nb::handle quick = quick_allocator(device);
    nb::object array = quick.is_none() ? empty_strided_(shape, strides, nb::arg("dtype") = dtype,
                                                        nb::arg("device") = beside.attr(device_))
                                       : quick(shape, strides, dtype);
    void* data = to_address(array.attr(data_ptr_)());
    return {std::move(array), data};
  }

  Stream current_stream(Device device) const override {
    if (device.kind == DeviceKind::cpu) return {};
    if (raw_stream_.is_none()) {
      return {
          to_address(torch_.attr("cuda").attr("current_stream")(device.index).attr("cuda_stream"))};
    }
    return {to_address(raw_stream_(device.index))};
  }

  void mark_written(nb::handle array) const override { increment_version_(array); }

 private:
  nb::object dtype_named(const nb::str& name) const override { return torch_.attr(name); }

  /// All but the dtype and the alignment.
  Tensor describe_by_attributes(nb::handle array) const {
    if (!nb::object(array.attr(layout_)).is(strided_) || is_true(array.attr(is_nested_))) {
      throw TypeError("is sparse, nested or opaque, but must be a plain strided tensor");
    }
    Tensor tensor{.device = device_of(array)};
    const nb::object shape = array.attr(shape_);
    require_rank(static_cast<int>(nb::len(shape)));
    tensor.layout.shape = to_dims(shape);
    tensor.layout.strides = to_dims(array.attr(stride_)());
    tensor.data = to_address(array.attr(data_ptr_)());
    return tensor;
  }

  /// Sharded training frees a tensor's storage, and leaves its views at their offsets from null.
  bool lacks_memory(nb::handle array, const Tensor& tensor) const {
    constexpr std::uintptr_t past_any_offset = std::uintptr_t{1} << 42;
    const auto address = reinterpret_cast<std::uintptr_t>(tensor.data);
    if (address >= past_any_offset || std::ranges::contains(tensor.layout.shape, 0)) return false;
    const auto offset = nb::cast<std::uintptr_t>(array.attr(storage_offset_)());
    return address == offset * bits(tensor.layout.dtype) / 8;
  }

  /// What Inductor's code calls, which skips the dispatcher but knows only the current GPU. Or
  /// None.
  nb::handle quick_allocator(Device device) const {
    if (device.kind == DeviceKind::cpu) return empty_on_cpu_;
    if (current_gpu_.is_none() || nb::cast<int>(current_gpu_()) != device.index) return Py_None;
    return empty_on_gpu_;
  }

  /// One of torch._C's private names, or None in a version without it.
  nb::object internal(std::initializer_list<const char*> path) const {
    nb::object found = torch_.attr("_C");
    for (const char* name : path) found = nb::getattr(found, name, nb::none());
    return found;
  }

  Device device_of(nb::handle array) const {
    if (is_true(array.attr(is_cpu_))) return {};
    if (is_true(array.attr(is_cuda_))) {
      return {gpu_kind(array), nb::cast<int>(array.attr(get_device_)())};
    }
    throw ValueError("is on the device " + text_of(array.attr(device_)) + ", not on cpu or cuda");
  }

  /// A build for ROCm calls its GPUs "cuda" too, but not to DLPack. One build has one kind.
  DeviceKind gpu_kind(nb::handle array) const {
    if (!gpu_kind_) gpu_kind_ = dlpack_device_of(array).kind;
    return *gpu_kind_;
  }

  mutable std::optional<DeviceKind> gpu_kind_;
  nb::object torch_;
  nb::object parameter_type_ = torch_.attr("nn").attr("Parameter");
  nb::object strided_ = torch_.attr("strided");
  nb::object empty_strided_ = torch_.attr("empty_strided");
  nb::object is_grad_enabled_ = torch_.attr("is_grad_enabled");
  nb::object increment_version_ = torch_.attr("autograd").attr("graph").attr("increment_version");
  // What Triton calls. It is private, but the public way builds a Stream object on each call.
  nb::object raw_stream_ = internal({"_cuda_getCurrentRawStream"});
  nb::object current_gpu_ = internal({"_cuda_getDevice"});
  nb::object empty_on_cpu_ = internal({"_dynamo", "guards", "_empty_strided_cpu"});
  nb::object empty_on_gpu_ = internal({"_dynamo", "guards", "_empty_strided_cuda"});
  DlpackExchange exchange_{array_type()};

  nb::object data_ptr_ = interned("data_ptr");
  nb::object device_ = interned("device");
  nb::object dtype_ = interned("dtype");
  nb::object get_device_ = interned("get_device");
  nb::object is_conj_ = interned("is_conj");
  nb::object is_cpu_ = interned("is_cpu");
  nb::object is_cuda_ = interned("is_cuda");
  nb::object is_neg_ = interned("is_neg");
  nb::object is_nested_ = interned("is_nested");
  nb::object layout_ = interned("layout");
  nb::object requires_grad_ = interned("requires_grad");
  nb::object shape_ = interned("shape");
  nb::object storage_offset_ = interned("storage_offset");
  nb::object stride_ = interned("stride");
};

}  // namespace

const ArrayKind* make_torch_kind(nb::handle torch) { return new TorchKind(torch); }

}  // namespace stridon::python
