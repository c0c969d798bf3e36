#include "call.h"

#include "stridon/plan.h"

namespace stridon::python {

Tensor Call::view(std::string_view operand, nb::handle array, Access access) {
  return convert(operand, array, [&](nb::handle value) {
    const ArrayKind& kind = ArrayKind::of(value);
    const Tensor tensor = kind.view(value, access);
    if (kind_ == nullptr) {
      kind_ = &kind;
      device_ = tensor.device;
      first_array_ = value;
      first_operand_ = operand;
    } else if (kind_ != &kind) {
      throw TypeError(std::string("is ") + kind.description() + ", but " +
                      std::string(first_operand_) + " is " + kind_->description());
    } else if (device_ != tensor.device) {
      throw ValueError("is on " + tensor.device.text() + ", but " + std::string(first_operand_) +
                       " is on " + device_.text());
    }
    return tensor;
  });
}

nb::object Call::run(const Operation& operation, std::span<const Tensor> inputs,
                     std::span<const Output> outputs) const {
  std::array<Layout, max_inputs> input_layouts;
  std::array<const void*, max_inputs> sources{};
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    input_layouts.at(place) = inputs[place].layout;
    sources[place] = inputs[place].data;
  }
  std::array<Layout, max_outputs> output_layouts;
  for (std::size_t place = 0; place < outputs.size(); ++place) {
    output_layouts.at(place) = outputs[place].tensor.layout;
  }
  const Plan plan = [&] {
    const nb::gil_scoped_release released;
    return cached_plan(device_, operation, std::span(input_layouts).first(inputs.size()),
                       std::span(output_layouts).first(outputs.size()), options_);
  }();

  const std::vector<Layout>& planned = plan.problem().outputs();
  std::array<nb::object, max_outputs> results;
  std::array<void*, max_outputs> targets{};
  for (std::size_t place = 0; place < planned.size(); ++place) {
    if (place < outputs.size() && outputs[place].array.is_valid()) {
      results.at(place) = nb::borrow(outputs[place].array);
      targets[place] = outputs[place].tensor.data;
    } else if (planned[place].present()) {
      ArrayKind::Allocation made = kind_->allocate(planned[place], first_array_);
      results.at(place) = std::move(made.array);
      targets[place] = made.data;
    }
  }
  // Freed on return, while a GPU may still be using it. That is safe: the framework's allocator
  // hands it out again only to later work on the same stream.
  ArrayKind::Allocation workspace;
  const std::size_t bytes = plan.workspace_bytes();
  if (bytes != 0) {
    const Layout layout = Layout::contiguous(DType::uint8, {static_cast<std::int64_t>(bytes)});
    workspace = kind_->allocate(layout, first_array_);
  }

  const Stream stream = kind_->current_stream(device_);
  {
    const nb::gil_scoped_release released;
    plan.run(stream, std::span(sources).first(inputs.size()),
             std::span(targets).first(planned.size()), {workspace.data, bytes});
  }
  for (const Output& output : outputs) {
    if (output.array.is_valid()) kind_->mark_written(output.array);
  }
  if (results[1].is_valid()) return nb::make_tuple(results[0], results[1]);
  return std::move(results[0]);
}

}  // namespace stridon::python
