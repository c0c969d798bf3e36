// The extension's side of stridon.Nibbles. An error's message is worded to follow an operand's
// name.

#pragma once

#include <nanobind/nanobind.h>

#include "stridon/tensor.h"

namespace stridon::python {

namespace nb = nanobind;

/// Once, as the extension loads.
void import_nibbles();

bool is_nibbles(nb::handle value);

/// The framework's array that holds an operand: its bytes if it is Nibbles, else itself.
nb::object storage_of(nb::handle operand);

/// The elements of `nibbles`, given the view of its storage. Throws if any lies outside that.
Tensor view_nibbles(nb::handle nibbles, const Tensor& storage);

}  // namespace stridon::python
