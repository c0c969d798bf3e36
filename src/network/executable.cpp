#include "network/executable.h"

#include <algorithm>
#include <array>

#include "core/layouts.h"
#include "device/cpu/threads.h"
#include "network/passes.h"
#include "network/translation.h"

namespace stridon::network {
namespace {

Graph optimized_graph(const Model& model, const Signature& signature, DType precision,
                      const DeviceInfo& device) {
  std::vector<Value> inputs;
  for (const Signature::Input& input : signature.inputs) {
    Value& value = inputs.emplace_back(Value{input.layout.dtype, input.layout.shape});
    if (!input.value.empty()) value.constant = Constant::of(value.dtype, value.shape, input.value);
  }
  Graph graph = translate(model, inputs, precision);
  fuse(graph, device);
  if (precision != DType::none) narrow_values(graph, precision);
  return graph;
}

LayerProfile describe(const PlacedLayer& layer) {
  std::vector<const Node*> nodes = layer.nodes;
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  LayerProfile description{{}, nodes.empty() ? "Copy" : "", {}, layer.outputs[0].layout.text()};
  for (const Node* node : nodes) {
    if (node == nodes[0]) description.name = node->name;
    description.operators += (node == nodes[0] ? "" : "+") + node->type;
  }
  return description;
}

std::vector<Layout> layouts_of(const std::vector<Place>& places) {
  std::vector<Layout> layouts(places.size());
  std::ranges::transform(places, layouts.begin(), &Place::layout);
  return layouts;
}

Lowered lower_layer(PlacedLayer& layer, Backend& backend, const Options& options) {
  if (auto* op = std::get_if<Convolution>(&layer.action)) {
    op->conv.constant_filter = layer.inputs[1].constant != nullptr;
  }
  const std::string subject =
      layer.nodes.empty() ? "a copy" : std::ranges::min(layer.nodes)->label();
  return blame(subject, [&] {
    return lower(layer.action, layouts_of(layer.inputs), layouts_of(layer.outputs), backend,
                 options);
  });
}

/// A network has many more kernels than any one of its programs could compile side by side.
void load_kernels(const std::vector<Lowered>& layers, Backend& backend) {
  std::map<std::string, const Kernel*> distinct;
  for (const Lowered& layer : layers) {
    for (const Step& step : layer.recipe.steps) {
      const auto* launch = std::get_if<KernelLaunch>(&step.work);
      if (launch != nullptr) distinct.emplace(launch->kernel.source(), &launch->kernel);
    }
  }
  const std::vector<std::pair<std::string, const Kernel*>> kernels(distinct.begin(),
                                                                   distinct.end());
  constexpr double nanoseconds_to_compile = 1e9;
  parallel_for(std::ssize(kernels), nanoseconds_to_compile,
               [&](std::int64_t first, std::int64_t last) {
                 for (; first < last; ++first) backend.kernel(*kernels[first].second);
               });
}

Stage make_stage(PlacedLayer layer, Lowered lowered, Slot workspace, Backend& backend,
                 DeviceWeights& weights) {
  require<Error>(
      layer.inputs.size() <= max_layer_inputs && layer.outputs.size() <= max_layer_outputs,
      "a layer has too many operands");
  Stage stage{describe(layer),
              Program(backend, lowered.recipe),
              std::move(layer.inputs),
              std::move(layer.outputs),
              workspace,
              nullptr};
  stage.description.algorithm = std::move(lowered.algorithm);
  stage.packed = weights.prepare(lowered.recipe, stage.program, stage.inputs);
  return stage;
}

/// Gives the buffers and workspaces their offsets. Returns each layer's workspace.
std::vector<Slot> assign_arena(Placement& placement, const std::vector<Lowered>& lowered,
                               Arena& arena) {
  const auto each_buffer = [](PlacedLayer& layer, const std::function<void(Slot&)>& visit) {
    for (std::vector<Place>* places : {&layer.inputs, &layer.outputs}) {
      for (Place& place : *places) {
        if (place.slot.kind == Slot::Kind::workspace) visit(place.slot);
      }
    }
  };
  std::vector<std::vector<int>> uses(lowered.size());
  for (std::size_t step = 0; step < lowered.size(); ++step) {
    each_buffer(placement.layers[step],
                [&](const Slot& slot) { uses[step].push_back(slot.index); });
    if (lowered[step].recipe.workspace_bytes == 0) continue;
    uses[step].push_back(static_cast<int>(placement.buffer_bytes.size()));
    placement.buffer_bytes.push_back(
        static_cast<std::int64_t>(lowered[step].recipe.workspace_bytes));
  }
  arena = plan_arena(placement.buffer_bytes, uses);
  std::vector<Slot> workspaces(lowered.size());
  for (std::size_t step = 0; step < lowered.size(); ++step) {
    each_buffer(placement.layers[step],
                [&](Slot& slot) { slot.offset += arena.offsets[slot.index]; });
    if (lowered[step].recipe.workspace_bytes == 0) continue;
    workspaces[step] = {Slot::Kind::workspace, 0, arena.offsets[uses[step].back()]};
  }
  return workspaces;
}

/// Fills in the executable's ports. The graph, and so its spare constants, ends with this.
Placement place_model(const Model& model, const Signature& signature, DType precision,
                      const DeviceInfo& device, Executable& executable) {
  const Graph graph = optimized_graph(model, signature, precision, device);
  for (const Signature::Input& input : signature.inputs) executable.inputs.push_back(input.layout);
  executable.outputs = signature.outputs;
  for (std::size_t port = 0; port < graph.outputs.size(); ++port) {
    complete_output(formatted("the output '{}'", model.outputs[port].name),
                    executable.outputs[port], graph.values[graph.outputs[port]].contiguous());
  }
  return place(graph, executable.inputs, executable.outputs);
}

}  // namespace

bool Stage::touches_ports() const {
  const auto is_port = [](const Place& place) {
    return place.slot.kind == Slot::Kind::input || place.slot.kind == Slot::Kind::output;
  };
  return std::ranges::any_of(inputs, is_port) || std::ranges::any_of(outputs, is_port);
}

void Stage::run(Stream stream, const RunAddresses& at) const {
  const auto address = [&](const Place& place) {
    return place.constant != nullptr ? place.constant.get() : at[place.slot];
  };
  std::array<const void*, max_layer_inputs> sources{};
  std::array<void*, max_layer_outputs> targets{};
  std::ranges::transform(inputs, sources.begin(), address);
  std::ranges::transform(outputs, targets.begin(), address);
  program.run(stream, {sources, targets, at[workspace], packed.get()});
}

Executable compile(const Model& model, const Signature& signature, Backend& backend,
                   const NetworkOptions& options, DeviceWeights& weights) {
  const ThreadLimit limit(options.threads);
  Executable executable;
  Placement placement =
      place_model(model, signature, options.precision, backend.info(), executable);
  if (model.weight_file) model.weight_file->evict_all();
  std::vector<Lowered> lowered;
  lowered.reserve(placement.layers.size());
  for (PlacedLayer& layer : placement.layers) {
    lowered.push_back(lower_layer(layer, backend, options.options));
  }
  Arena arena;
  const std::vector<Slot> workspaces = assign_arena(placement, lowered, arena);
  for (const Signature::Input& input : signature.inputs) {
    executable.input_offsets.push_back(
        arena.append(input.staged ? input.layout.bytes().size() : 0));
  }
  for (std::size_t port = 0; port < signature.outputs.size(); ++port) {
    const bool in_place = signature.outputs[port].present();
    executable.output_offsets.push_back(
        arena.append(in_place ? 0 : executable.outputs[port].bytes().size()));
  }
  executable.arena_bytes = arena.bytes;
  load_kernels(lowered, backend);
  for (std::size_t step = 0; step < lowered.size(); ++step) {
    const std::vector<Place> sources = placement.layers[step].inputs;
    executable.stages.push_back(make_stage(std::move(placement.layers[step]),
                                           std::move(lowered[step]), workspaces[step], backend,
                                           weights));
    for (const Place& source : sources) {
      if (model.weight_file) model.weight_file->evict(source.constant.get());
    }
  }
  return executable;
}

}  // namespace stridon::network
