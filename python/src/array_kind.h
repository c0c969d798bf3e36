#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

#include "stridon/tensor.h"

namespace stridon::python {

namespace nb = nanobind;

enum class Access : std::uint8_t { read, write };

/// All that the bindings know about one framework's arrays. To add a framework, implement this and
/// list it in array_kind.cpp. Every method needs the GIL.
class ArrayKind {
 public:
  /// Throws TypeError if `array` belongs to no known framework. Imports nothing.
  static const ArrayKind& of(nb::handle array);

  ArrayKind(const ArrayKind&) = delete;
  ArrayKind& operator=(const ArrayKind&) = delete;
  virtual ~ArrayKind() = default;

  virtual const char* description() const = 0;

  /// The array's own memory. An error's message is worded to follow the operand's name.
  virtual Tensor view(nb::handle array, Access access) const = 0;

  struct Allocation {
    nb::object array;
    void* data = nullptr;
  };
  /// An uninitialised array of a dense layout, from the framework's allocator, on the `device` of
  /// `beside`.
  virtual Allocation allocate(const Layout& layout, Device device, nb::handle beside) const = 0;

  /// Of indices, unless the caller names one.
  virtual DType index_dtype() const { return DType::int64; }

  virtual Stream current_stream(Device /*device*/) const { return {}; }

  /// Whether the framework's later work follows current_stream(). If not, a call waits for its own.
  virtual bool shares_stream() const { return true; }

  /// Tells the framework that an array of the caller's has changed.
  virtual void mark_written(nb::handle /*array*/) const {}

 protected:
  explicit ArrayKind(nb::object array_type) : array_type_(std::move(array_type)) {}

  /// Converts between the library's dtypes and the framework's, and remembers each answer.
  DType to_dtype(nb::handle framework_dtype) const;
  nb::object from_dtype(DType dtype) const;
  virtual nb::object dtype_named(const nb::str& name) const = 0;

  /// Adds an axis whose stride is given in bytes.
  static void add_axis(Layout& layout, std::int64_t extent, std::int64_t byte_stride);

  nb::handle array_type() const { return array_type_; }

 private:
  nb::object array_type_;
  mutable nb::dict to_dtypes_;
  mutable nb::dict from_dtypes_;
};

/// Each takes the framework's imported module.
const ArrayKind* make_numpy_kind(nb::handle numpy);
const ArrayKind* make_torch_kind(nb::handle torch);
const ArrayKind* make_cupy_kind(nb::handle cupy);
const ArrayKind* make_jax_kind(nb::handle jax);

}  // namespace stridon::python
