#include "results.h"

#include "arguments.h"

namespace stridon::python {
namespace {

/// `operand` is an array, or a shape that takes the memory order of `grad`.
Layout gradient_layout(Call& call, std::string_view name, nb::handle operand, const Layout& grad) {
  const bool is_shape = is_sequence(operand);
  const Layout model = is_shape ? grad : call.input(name, operand).layout;
  const Dims shape = is_shape ? call.convert(name, operand, parse_ints) : model.shape;
  if (shape.size() != grad.rank()) {
    call.fail(std::string(name) + " " + text_of(to_tuple(shape)) + " and grad " +
              text_of(to_tuple(grad.shape)) + " differ in rank");
  }
  return call.convert(std::string(name) + ":", operand,
                      [&](nb::handle) { return model.dense_like(grad.dtype, shape); });
}

}  // namespace

Call::Output output_like(Call& call, nb::handle out, const Layout& layout) {
  if (out.is_none()) return call.new_output(layout);
  const Call::Output output = call.output("out", out);
  if (output.tensor.layout.shape != layout.shape) {
    call.fail("out has the shape " + text_of(to_tuple(output.tensor.layout.shape)) +
              ", but must have " + text_of(to_tuple(layout.shape)));
  }
  return output;
}

Call::Output input_gradient(Call& call, const Layout& grad, nb::handle x, nb::handle out) {
  return output_like(call, out, gradient_layout(call, "x", x, grad));
}

Call::Output filter_gradient(Call& call, const Layout& grad, nb::handle w, nb::handle out) {
  const Layout row_major = Layout::contiguous(grad.dtype, grad.shape);
  return output_like(call, out, gradient_layout(call, "w", w, row_major));
}

}  // namespace stridon::python
