#include "call.h"

#include <exception>

#include "arguments.h"
#include "nibbles.h"
#include "stridon/plan.h"

namespace stridon::python {

template <class Body>
auto Call::in_library(const Body& body) const {
  const auto cause = [](const Error& error) {
    const std::string message = error.what();
    const std::size_t name_end = message.find(' ');
    const bool named =
        name_end != std::string::npos && name_end > 0 && message[name_end - 1] == ':';
    return named ? message.substr(name_end + 1) : message;
  };
  try {
    const nb::gil_scoped_release released;
    return body();
  } catch (const ValueError& error) {
    fail(cause(error));
  } catch (const TypeError& error) {
    fail<TypeError>(cause(error));
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): never while another exception is on its way.
Call::~Call() noexcept(false) {
  if (device_.kind == DeviceKind::cpu || kind_->shares_stream()) return;
  if (std::uncaught_exceptions() > 0) return;
  const Stream stream = kind_->current_stream(device_);
  in_library([&] { synchronize(device_, stream); });
}

Call::Operand Call::inspect(std::string_view name, nb::handle array, Access access) const {
  return convert(name, array, [&](nb::handle value) {
    nb::object storage = storage_of(value);
    const ArrayKind& kind = ArrayKind::of(storage);
    const Tensor tensor = kind.view(storage, access);
    const bool plain = storage.is(value);
    return Operand{&kind, std::move(storage), plain ? tensor : view_nibbles(value, tensor)};
  });
}

void Call::admit(std::string_view name, nb::handle array, const Operand& operand) {
  if (kind_ == nullptr) {
    kind_ = operand.kind;
    device_ = operand.tensor.device;
    first_array_ = array;
    first_storage_ = operand.storage;
    first_operand_ = name;
  } else if (kind_ != operand.kind) {
    fail<TypeError>(std::string(name) + " is " + operand.kind->description() + ", but " +
                    std::string(first_operand_) + " is " + kind_->description());
  } else if (device_ != operand.tensor.device) {
    fail(std::string(name) + " is on " + operand.tensor.device.text() + ", but " +
         std::string(first_operand_) + " is on " + device_.text());
  }
}

Tensor Call::view(std::string_view name, nb::handle array, Access access) {
  const Operand operand = inspect(name, array, access);
  admit(name, array, operand);
  return operand.tensor;
}

Call::Output Call::new_output(const Layout& layout) {
  if (bits(layout.dtype) != 4) return {.tensor = {.layout = layout}};
  return output("out", first_array_.attr("_result")(to_tuple(layout.shape)));
}

nb::object Call::copy(nb::handle src, nb::handle dst) {
  const Tensor source = input("src", src);
  const Operand target = inspect("dst", dst, Access::write);
  const Device destination = target.tensor.device;
  if (destination == device_) {
    admit("dst", dst, target);
    return run(Relayout{}, {source}, {{target.tensor, nb::borrow(dst)}});
  }
  const Stream source_stream = kind_->current_stream(device_);
  const Stream target_stream = target.kind->current_stream(destination);
  const bool from_host = device_.kind == DeviceKind::cpu;
  {
    const nb::gil_scoped_release released;
    // The library takes one stream, and between two GPUs that is the source's.
    if (!from_host) synchronize(destination, target_stream);
    relayout(source, target.tensor, from_host ? target_stream : source_stream,
             {.algorithm = options_.algorithm});
  }
  target.kind->mark_written(target.storage);
  return nb::borrow(dst);
}

nb::object Call::run(const Operation& operation, std::span<const Tensor> inputs,
                     std::span<const Output> outputs, PackedFilter* packed) const {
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
  Plan plan = in_library([&] {
    return cached_plan(device_, operation, std::span(input_layouts).first(inputs.size()),
                       std::span(output_layouts).first(outputs.size()), options_);
  });

  const std::vector<Layout>& planned = plan.problem().outputs();
  std::array<nb::object, max_outputs> results;
  std::array<void*, max_outputs> targets{};
  for (std::size_t place = 0; place < planned.size(); ++place) {
    if (place < outputs.size() && outputs[place].array.is_valid()) {
      results.at(place) = outputs[place].array;
      targets[place] = outputs[place].tensor.data;
    } else if (planned[place].present()) {
      ArrayKind::Allocation made = kind_->allocate(planned[place], device_, first_storage_);
      results.at(place) = std::move(made.array);
      targets[place] = made.data;
    }
  }
  const std::size_t bytes = plan.workspace_bytes();
  if (bytes != 0) {
    const Layout layout = Layout::contiguous(DType::uint8, {static_cast<std::int64_t>(bytes)});
    workspace_ = kind_->allocate(layout, device_, first_storage_);
  }

  const Stream stream = kind_->current_stream(device_);
  if (packed != nullptr) {
    plan = packed->plan ? *packed->plan : in_library([&] { return plan.pack(stream, sources[1]); });
    packed->plan = plan;
  }
  in_library([&] {
    plan.run(stream, std::span(sources).first(inputs.size()),
             std::span(targets).first(planned.size()), {workspace_.data, bytes});
  });
  for (const Output& output : outputs) {
    if (output.array.is_valid()) kind_->mark_written(storage_of(output.array));
  }
  if (results[1].is_valid()) return nb::make_tuple(results[0], results[1]);
  return std::move(results[0]);
}

}  // namespace stridon::python
