// Problems given as text: what the benchmark needs to take one apart and run it.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <vector>

#include "arguments.h"
#include "bindings.h"
#include "call.h"
#include "stridon/plan.h"

namespace stridon::python {
namespace {

using nb::literals::operator""_a;

/// A problem's arguments as a dict, with one value for each axis in the spatial ones.
struct ArgumentWriter {
  int spatial_rank;
  nb::dict arguments;

  void operator()(const Relayout& /*op*/) {}

  void operator()(const ToBlocked& op) const { arguments["block"] = op.block; }
  void operator()(const FromBlocked& op) const { arguments["channels"] = op.channels; }
  void operator()(const TopKBackward& op) const { arguments["axis"] = op.axis; }

  void operator()(const TopK& op) const {
    constexpr std::array modes{"sorted", "unsorted", "kth"};
    arguments["k"] = op.k;
    arguments["axis"] = op.axis;
    arguments["largest"] = op.largest;
    arguments["mode"] = modes.at(std::to_underlying(op.mode));
  }

  void operator()(const Sort& op) const {
    arguments["axis"] = op.axis;
    arguments["largest"] = op.descending;
    arguments["mode"] = "argsort";
  }

  void operator()(const Pool& op) {
    write_windows(op, op.window);
    arguments["mode"] = op.mode == PoolMode::max ? "max" : "avg";
    arguments["window"] = per_axis(op.window, {});
    arguments["adaptive"] = per_axis(op.adaptive, {});
    arguments["ceil_mode"] = op.ceil_mode;
    arguments["count_padding"] = op.count_padding;
    arguments["indices"] = to_object(op.indices);
  }

  void operator()(const PoolBackward& op) { (*this)(op.forward); }

  void operator()(const Conv& op) {
    write_windows(op, {1});
    arguments["groups"] = op.groups;
    arguments["flip"] = op.flip;
    arguments["activation"] = to_object(op.activation);
    arguments["negative_slope"] = op.negative_slope;
    arguments["tf32"] = op.tf32;
    arguments["constant_filter"] = op.constant_filter;
  }

  void operator()(const ConvTranspose& op) {
    (*this)(op.conv);
    arguments["output_padding"] = per_axis(op.output_padding, {0});
  }

  void operator()(const ConvBackwardData& op) { (*this)(op.forward); }
  void operator()(const ConvBackwardFilter& op) { (*this)(op.forward); }

  template <class Windowed>
  void write_windows(const Windowed& op, const Dims& usual_stride) {
    arguments["stride"] = per_axis(op.stride, usual_stride);
    arguments["padding"] = per_axis(op.padding, {0});
    arguments["padding_after"] =
        per_axis(op.padding_after.empty() ? op.padding : op.padding_after, {0});
    arguments["dilation"] = per_axis(op.dilation, {1});
  }

  nb::tuple per_axis(const Dims& given, const Dims& otherwise) const {
    Dims values = given.empty() ? otherwise : given;
    while (!values.empty() && values.size() < spatial_rank) values.push_back(values[0]);
    return to_tuple(values);
  }
};

nb::dict arguments_of(const Problem& problem) {
  nb::dict arguments;
  std::visit(ArgumentWriter{problem.inputs()[0].rank() - 2, arguments}, problem.operation());
  return arguments;
}

nb::dict by_name(std::span<const std::string_view> names, const std::vector<Layout>& layouts) {
  nb::dict operands;
  for (std::size_t place = 0; place < layouts.size(); ++place) {
    if (layouts[place].present()) operands[nb::cast(names[place])] = layouts[place];
  }
  return operands;
}

/// The problem whose gradient `backward` is, with the layouts that let one feed the other.
Problem forward_of(const Problem& backward) {
  if (const auto* op = std::get_if<TopKBackward>(&backward.operation())) {
    const Layout& indices = backward.inputs()[1];
    const std::int64_t k = indices.shape[(op->axis + indices.rank()) % indices.rank()];
    return {TopK{.k = k, .axis = op->axis, .index_dtype = indices.dtype},
            {backward.outputs()[0]},
            {Layout{}, indices}};
  }
  if (const auto* op = std::get_if<ConvBackwardData>(&backward.operation())) {
    return {op->forward, {backward.outputs()[0], backward.inputs()[1]}};
  }
  if (const auto* op = std::get_if<ConvBackwardFilter>(&backward.operation())) {
    return {op->forward, {backward.inputs()[1], backward.outputs()[0]}};
  }
  const auto* op = std::get_if<PoolBackward>(&backward.operation());
  if (op == nullptr) throw ValueError("'" + backward.text() + "' is not a backward pass");
  const Layout& x = backward.inputs()[1].present() ? backward.inputs()[1] : backward.outputs()[0];
  return {op->forward, {x}, {Layout{}, backward.inputs()[2]}};
}

// A storage is a flat array that holds an operand of any layout. PyTorch has no other way to offer
// negative strides. A storage of 4-bit elements is their bytes.

DType storage_dtype_of(const Layout& layout) {
  return bits(layout.dtype) == 4 ? DType::uint8 : layout.dtype;
}

/// The bytes before element (0, ..., 0), which give it no better alignment than `layout` has.
std::int64_t lead_of(const Layout& layout) {
  return layout.alignment % max_alignment - layout.bytes().begin;
}

std::int64_t origin_of(const Layout& layout) {
  return lead_of(layout) * 8 / bits(layout.dtype) + layout.first_nibble;
}

std::int64_t storage_size_of(const Layout& layout) {
  return (lead_of(layout) + layout.bytes().end) * 8 / bits(storage_dtype_of(layout));
}

Tensor within(const Call& call, const Tensor& storage, const Layout& layout) {
  const Layout& flat = storage.layout;
  if (flat.dtype != storage_dtype_of(layout) || flat.rank() != 1 ||
      flat.shape[0] < storage_size_of(layout) || (flat.shape[0] > 1 && flat.strides[0] != 1)) {
    call.fail(flat.text() + " is no storage for " + layout.text());
  }
  return {static_cast<std::byte*>(storage.data) + lead_of(layout), layout, storage.device};
}

void run_on_storages(const Problem& problem, const nb::dict& storages, const Algorithm& algorithm,
                     PackedFilter* packed) {
  Call call(problem.operator_name(), algorithm);
  std::vector<Tensor> inputs(problem.inputs().size());
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if (!problem.inputs()[place].present()) continue;
    const std::string_view name = problem.input_names()[place];
    inputs[place] =
        within(call, call.input(name, storages[nb::cast(name)]), problem.inputs()[place]);
  }
  std::vector<Call::Output> outputs(problem.outputs().size());
  for (std::size_t place = 0; place < outputs.size(); ++place) {
    if (!problem.outputs()[place].present()) continue;
    const std::string_view name = problem.output_names()[place];
    outputs[place] = call.output(name, storages[nb::cast(name)]);
    outputs[place].tensor = within(call, outputs[place].tensor, problem.outputs()[place]);
  }
  call.run(problem.operation(), inputs, outputs, packed);
}

}  // namespace

void bind_problems(nb::module_& module) {
  nb::class_<Layout>(module, "Layout")
      .def_prop_ro("dtype", [](const Layout& layout) { return name(layout.dtype); })
      .def_prop_ro("bits", [](const Layout& layout) { return bits(layout.dtype); })
      .def_prop_ro("shape", [](const Layout& layout) { return to_tuple(layout.shape); })
      .def_prop_ro("strides", [](const Layout& layout) { return to_tuple(layout.strides); })
      .def_prop_ro("origin", origin_of)
      .def_prop_ro("storage_dtype",
                   [](const Layout& layout) { return name(storage_dtype_of(layout)); })
      .def_prop_ro("storage_size", storage_size_of)
      .def("__str__", &Layout::text);
  nb::class_<PackedFilter>(module, "PackedFilter").def(nb::init<>());
  nb::class_<Problem>(module, "Problem")
      .def_static("parse", &Problem::parse, "text"_a)
      .def_prop_ro("operator", &Problem::operator_name)
      .def_prop_ro("arguments", arguments_of)
      .def_prop_ro("inputs", [](const Problem& p) { return by_name(p.input_names(), p.inputs()); })
      .def_prop_ro("outputs",
                   [](const Problem& p) { return by_name(p.output_names(), p.outputs()); })
      .def("forward", forward_of)
      .def("run", run_on_storages, "storages"_a, "algorithm"_a = nb::none(),
           "packed"_a = nb::none())
      .def("__str__", &Problem::text);
}

}  // namespace stridon::python
