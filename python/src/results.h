// Where an operator puts a result whose layout the plan cannot work out. Each function returns
// `out`, which must have the result's shape, or else a new array.

#pragma once

#include "call.h"

namespace stridon::python {

Call::Output output_like(Call& call, nb::handle out, const Layout& layout);

/// dx, in the memory order of `x` or, if that is a shape, of grad.
Call::Output input_gradient(Call& call, const Layout& grad, nb::handle x, nb::handle out);

/// dw, in the memory order of `w` or, if that is a shape, row-major.
Call::Output filter_gradient(Call& call, const Layout& grad, nb::handle w, nb::handle out);

}  // namespace stridon::python
