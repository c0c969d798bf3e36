#include "stridon/network.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "arguments.h"
#include "bindings.h"
#include "call.h"

namespace stridon::python {
namespace {

using namespace nb::literals;

/// A network that threads take turns with, since its calls release the GIL.
class GuardedNetwork {
 public:
  explicit GuardedNetwork(Network loaded) : network(std::move(loaded)) {}

  nb::dict run(const nb::dict& inputs, nb::handle out) {
    Call call("run", {});
    const std::unique_lock lock = take_turn();
    const Binding binding = bind_inputs(call, inputs);
    const nb::dict given = out.is_none() ? nb::dict() : mapping(out);
    nb::dict results;
    for (const auto [name, array] : given) {
      network.bind_output(text_of(name), call.output(text_of(name), array).tensor);
    }
    const ArrayKind& kind = ArrayKind::of(binding.first);
    for (const Port& port : network.outputs()) {
      const nb::object name = to_text(port.name);
      if (given.contains(name)) {
        results[name] = given[name];
        continue;
      }
      const Layout layout = without_gil([&] { return network.output_layout(port.name); });
      const ArrayKind::Allocation made = kind.allocate(layout, binding.device, binding.first);
      network.bind_output(port.name, {made.data, layout, binding.device});
      results[name] = made.array;
    }
    without_gil([&] { binding.device.kind == DeviceKind::cpu ? network.run() : network.start(); });
    for (const auto [name, array] : given) kind.mark_written(array);
    return results;
  }

  std::vector<LayerProfile> profile(const nb::dict& inputs, int runs) {
    Call call("profile", {});
    const std::unique_lock lock = take_turn();
    const Binding binding = bind_inputs(call, inputs);
    for (const Port& port : network.outputs()) network.bind_output(port.name, {});
    return without_gil([&] { return network.profile(runs); });
  }

  /// A name in a model need not be UTF-8.
  static nb::object to_text(const std::string& name) {
    return nb::steal(PyUnicode_DecodeUTF8(name.data(), std::ssize(name), "replace"));
  }

  Network network;

 private:
  struct Binding {
    nb::object first;  ///< Results are of its kind.
    Device device;
    nb::list scalars;  ///< The arrays that stand for NumPy's scalars.
  };

  template <class Body>
  static std::invoke_result_t<Body> without_gil(const Body& body) {
    const nb::gil_scoped_release released;
    return body();
  }

  static nb::dict mapping(nb::handle out) {
    if (!nb::isinstance<nb::dict>(out)) throw TypeError("run: out must be a dict of arrays");
    return nb::borrow<nb::dict>(out);
  }

  /// Nothing, unless the value is one of NumPy's scalars.
  static nb::object array_of_scalar(nb::handle value) {
    const nb::handle numpy = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
    if (!numpy.is_valid() || numpy.is_none() || !nb::isinstance(value, numpy.attr("generic")))
      return {};
    return numpy.attr("asarray")(value);
  }

  std::unique_lock<std::mutex> take_turn() {
    return without_gil([&] { return std::unique_lock(mutex_); });
  }

  /// Binds every input afresh, as the arrays of an earlier call may be gone.
  Binding bind_inputs(Call& call, const nb::dict& inputs) {
    Binding binding;
    for (const auto [name, array] : inputs) {
      if (const nb::object scalar = array_of_scalar(array); scalar.is_valid()) {
        // It goes with arrays of any kind, since a network on any device takes host memory.
        binding.scalars.append(scalar);
        network.bind_input(text_of(name), Call("run", {}).input(text_of(name), scalar));
        continue;
      }
      const Tensor tensor = call.input(text_of(name), array);
      network.bind_input(text_of(name), tensor);
      if (binding.first.is_valid()) continue;
      binding.first = nb::borrow(array);
      binding.device = tensor.device;
    }
    for (const Port& port : network.inputs()) {
      if (!inputs.contains(to_text(port.name)))
        call.fail("the input '" + port.name + "' is missing");
    }
    if (!binding.first.is_valid()) binding.first = nb::module_::import_("numpy").attr("empty")(0);
    const Stream stream = ArrayKind::of(binding.first).current_stream(binding.device);
    without_gil([&] { network.set_stream(stream); });
    return binding;
  }

  std::mutex mutex_;
};

void load(GuardedNetwork* self, nb::handle model, const std::string& device, nb::handle precision,
          std::optional<int> threads) {
  if (threads == 0) throw ValueError("threads is 0: leave it out to use them all");
  const NetworkOptions options{
      .device = Device::parse(device),
      .precision = precision.is_none() ? DType::none : parse_dtype(dtype_text(precision)),
      .options = options_with({}),
      .threads = threads.value_or(0)};
  nb::bytes bytes;
  std::filesystem::path path;
  const bool in_memory = nb::try_cast(model, bytes);
  if (!in_memory && !nb::try_cast(model, path)) throw TypeError("model must be a path or bytes");
  const std::span memory = in_memory ? std::as_bytes(std::span(bytes.c_str(), bytes.size()))
                                     : std::span<const std::byte>();
  const nb::gil_scoped_release released;
  new (self) GuardedNetwork(in_memory ? Network::from_memory(memory, options)
                                      : Network::load(path.string(), options));
}

nb::object shape_of(const Port& port) {
  if (!port.has_shape) return nb::none();
  nb::list axes;
  for (const auto& [extent, symbol] : port.shape) {
    axes.append(extent >= 0      ? nb::object(nb::int_(extent))
                : symbol.empty() ? nb::none()
                                 : GuardedNetwork::to_text(symbol));
  }
  return nb::tuple(axes);
}

}  // namespace

void bind_network(nb::module_& module) {
  nb::class_<Port>(module, "Port", "An input or an output of a network.")
      .def_prop_ro("name", [](const Port& port) { return GuardedNetwork::to_text(port.name); })
      .def_prop_ro("dtype", [](const Port& port) { return std::string(name(port.dtype)); })
      .def_prop_ro("shape", shape_of, "An int, a symbol or None for each axis; None if unknown.")
      .def("__repr__", [](const Port& port) {
        return GuardedNetwork::to_text(port.name + ": " + port.text());
      });
  nb::class_<LayerProfile>(module, "LayerProfile", "One or more of a model's nodes, fused.")
      .def_prop_ro("name",
                   [](const LayerProfile& layer) { return GuardedNetwork::to_text(layer.name); })
      .def_ro("operators", &LayerProfile::operators)
      .def_ro("algorithm", &LayerProfile::algorithm)
      .def_ro("output", &LayerProfile::output)
      .def_ro("seconds", &LayerProfile::seconds);
  nb::class_<GuardedNetwork>(module, "Network", "An ONNX model on one device.")
      .def("__init__", load, "model"_a, "device"_a = "cpu", "precision"_a = nb::none(),
           nb::kw_only(), "threads"_a = nb::none(),
           "Loads a model from its path or its bytes, with the options that set_options() gave.")
      .def_prop_ro("device",
                   [](const GuardedNetwork& self) { return self.network.device().text(); })
      .def_prop_ro("inputs", [](const GuardedNetwork& self) { return self.network.inputs(); })
      .def_prop_ro("outputs", [](const GuardedNetwork& self) { return self.network.outputs(); })
      .def("run", &GuardedNetwork::run, "inputs"_a, nb::kw_only(), "out"_a = nb::none(),
           "Returns the outputs by name, of the inputs' kind and on their device.")
      .def("profile", &GuardedNetwork::profile, "inputs"_a, "runs"_a = 10,
           "Times each layer alone, and returns the medians.")
      .def(
          "share",
          [](const GuardedNetwork& self) {
            return std::make_unique<GuardedNetwork>(self.network.share());
          },
          "Another instance with the same weights, which another thread can run meanwhile.");
}

}  // namespace stridon::python
