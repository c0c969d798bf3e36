// The operators that only move elements.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <utility>

#include "arguments.h"
#include "bindings.h"
#include "call.h"
#include "results.h"
#include "views.h"

namespace stridon::python {
namespace {

using nb::handle;
using nb::object;

object relayout(handle src, handle dst, const Algorithm& algorithm) {
  return Call("relayout", algorithm).copy(src, dst);
}

object contiguous(handle x, handle out, const Algorithm& algorithm) {
  Call call("contiguous", algorithm);
  const Tensor source = call.input("x", x);
  const Call::Output output =
      output_like(call, out, Layout::contiguous(source.layout.dtype, source.layout.shape));
  if (!out.is_none() && !is_contiguous(output.tensor.layout)) {
    call.fail("out is not contiguous: relayout() writes to any strides");
  }
  return call.run(Relayout{}, {source}, {output});
}

object flip(handle x, handle axes, handle out, const Algorithm& algorithm) {
  Call call("flip", algorithm);
  Tensor source = call.input("x", x);
  Layout& layout = source.layout;
  const Call::Output output = output_like(call, out, layout.dense_like(layout.dtype, layout.shape));
  std::array<bool, max_rank> flipped{};
  for (const std::int64_t given : call.convert("axes", axes, parse_ints)) {
    if (given < -layout.rank() || given >= layout.rank()) {
      call.fail("the axis " + std::to_string(given) + " is out of range for " +
                std::to_string(layout.rank()) + " axes");
    }
    const int axis = static_cast<int>(given < 0 ? given + layout.rank() : given);
    if (std::exchange(flipped[axis], true)) {
      call.fail("the axis " + std::to_string(axis) + " is given twice");
    }
    if (layout.elements() == 0) continue;
    advance(source, (layout.shape[axis] - 1) * layout.strides[axis]);
    layout.strides[axis] = -layout.strides[axis];
  }
  return call.run(Relayout{}, {source}, {output});
}

object run_blocked(Call& call, const Operation& op, const Tensor& source, handle out) {
  // The plan would choose the flat packing for a 4-bit result, so ask it only for the shape.
  const bool packs = out.is_none() && bits(source.layout.dtype) == 4;
  return call.run(op, {source},
                  {packs ? call.new_output(Problem(op, {source.layout}).outputs()[0])
                         : call.optional_output("out", out)});
}

object to_blocked(handle x, handle block, handle out, const Algorithm& algorithm) {
  Call call("to_blocked", algorithm);
  return run_blocked(call, ToBlocked{call.convert("block", block, parse_int)}, call.input("x", x),
                     out);
}

object from_blocked(handle y, handle channels, handle out, const Algorithm& algorithm) {
  Call call("from_blocked", algorithm);
  return run_blocked(call, FromBlocked{call.convert("channels", channels, parse_int)},
                     call.input("y", y), out);
}

}  // namespace

void bind_relayout(nb::module_& module) {
  using nb::literals::operator""_a;
  const auto algorithm = "algorithm"_a = nb::none();
  const auto out = "out"_a = nb::none();

  module.def("relayout", relayout, "src"_a, "dst"_a, nb::kw_only(), algorithm,
             "Copies src to dst, pairing elements in row-major order, and returns dst.\n\n"
             "They may be on different devices, and then the call waits for the copy.");
  module.def("contiguous", contiguous, "x"_a, nb::kw_only(), out, algorithm,
             "A row-major copy of x.");
  module.def("flip", flip, "x"_a, "axes"_a, nb::kw_only(), out, algorithm,
             "A copy of x with the given axes reversed.");
  module.def("to_blocked", to_blocked, "x"_a, "block"_a, nb::kw_only(), out, algorithm,
             "(N, C, spatial) as (N, ceil(C / block), spatial, block), padded with zeros.");
  module.def("from_blocked", from_blocked, "y"_a, "channels"_a, nb::kw_only(), out, algorithm,
             "The inverse of to_blocked: (N, blocks, spatial, block) as (N, channels, spatial).");
}

}  // namespace stridon::python
