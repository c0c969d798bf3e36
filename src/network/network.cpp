#include "stridon/network.h"

#include <algorithm>
#include <chrono>

#include "api/transfer.h"
#include "core/layouts.h"
#include "core/overlap.h"
#include "device/cpu/threads.h"
#include "network/background.h"
#include "network/instance.h"
#include "stridon/plan.h"

namespace stridon {

using network::Executable;
using network::Signature;

namespace {

constexpr std::int64_t most_steering_elements = 1024;

std::size_t find_port(const std::vector<Port>& ports, std::string_view kind,
                      std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  std::string names;
  for (const Port& port : ports) names += formatted("{}'{}'", names.empty() ? "" : ", ", port.name);
  fail("the model has no {} '{}', only: {}", kind, name, names);
}

bool is_plain(const Layout& layout) {
  Layout plain = Layout::contiguous(layout.dtype, layout.shape);
  canonicalize(plain);
  return layout == plain;
}

}  // namespace

struct Network::State {
  State(std::shared_ptr<network::Shared> common, Stream own_stream)
      : shared(std::move(common)),
        stream(own_stream),
        inputs(model.inputs.size()),
        outputs(model.outputs.size()),
        wanted{std::vector<Signature::Input>(inputs.size()), std::vector<Layout>(outputs.size())},
        sources(inputs.size()),
        targets(outputs.size()) {}

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    try {
      wait();
    } catch (...) {  // NOLINT(bugprone-empty-catch): nobody is left to tell.
    }
  }

  bool is_staged(const Device& where) const { return where != shared->options.device; }

  template <class Void>
  BasicTensor<Void> checked(const Port& port, BasicTensor<Void> tensor) const {
    blame(port.name, [&] {
      require(tensor.layout.present(), "its dtype is missing");
      require(!is_staged(tensor.device) || tensor.device.kind == DeviceKind::cpu,
              "it is on {}, but the network is on {}", tensor.device.text(),
              shared->options.device.text());
      tensor.layout.alignment = max_alignment;
      canonicalize(tensor.layout);
      require(tensor.data != nullptr || tensor.layout.elements() == 0, "its address is null");
      tensor.layout.alignment = alignment_of(tensor.data, tensor.layout);
      canonicalize(tensor.layout);
    });
    return tensor;
  }

  void read_steering(std::size_t port, std::vector<std::byte>& value) const {
    const ConstTensor& input = inputs[port];
    require(input.layout.elements() <= most_steering_elements,
            "shapes or scattered indices depend on the values of '{}', which may then have {} "
            "elements at most",
            model.inputs[port].name, most_steering_elements);
    const Layout plain = Layout::contiguous(input.layout.dtype, input.layout.shape);
    value.resize(plain.bytes().size());
    if (value.empty()) return;
    if (input.device.kind == DeviceKind::cpu) return relayout(input, {value.data(), plain});
    transfer({backend, stream}, input, {backend_of({})}, {value.data(), plain});
  }

  /// For the bound inputs, and for the bound outputs or else contiguous ones.
  std::shared_ptr<const Executable> find_executable(bool with_outputs) {
    finish_on_host();
    for (std::size_t port = 0; port < inputs.size(); ++port) {
      const Layout& layout = inputs[port].layout;
      require(layout.present(), "the input '{}' is not bound", model.inputs[port].name);
      Signature::Input& input = wanted.inputs[port];
      input.staged = is_staged(inputs[port].device);
      input.layout = input.staged ? layout.dense_like(layout.dtype, layout.shape) : layout;
      if (shared->steering[port]) read_steering(port, input.value);
    }
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      const Tensor& output = outputs[port];
      const bool special = with_outputs && output.layout.present() && !is_staged(output.device) &&
                           !is_plain(output.layout);
      wanted.outputs[port] = special ? output.layout : Layout{};
    }
    if (found == nullptr || wanted != found_for) {
      found = shared->executable_for(wanted);
      found_for = wanted;
    }
    return found;
  }

  void check_output(std::size_t port, const Layout& expected) const {
    const Tensor& output = outputs[port];
    const std::string& name = model.outputs[port].name;
    require(output.layout.shape == expected.shape,
            "the output '{}' has the shape {}, but must have {}", name, output.layout.shape,
            expected.shape);
    require(!runner.holds(output.data), "the output '{}' is bound to the network's own memory",
            name);
    const auto require_apart = [&](const ConstTensor& other, const Port& its) {
      require(other.layout.elements() == 0 || output.layout.elements() == 0 ||
                  other.device != output.device ||
                  overlap(output.data, output.layout, other.data, other.layout) == Overlap::no,
              "the output '{}' overlaps '{}'", name, its.name);
    };
    for (std::size_t other = 0; other < inputs.size(); ++other) {
      require_apart(inputs[other], model.inputs[other]);
    }
    for (std::size_t other = 0; other < port; ++other) {
      require_apart(outputs[other], model.outputs[other]);
    }
  }

  /// Makes all ready for a run, and copies in the inputs that are on the host.
  void prepare() {
    const std::shared_ptr<const Executable> executable = find_executable(true);
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      if (outputs[port].layout.present()) check_output(port, executable->outputs[port]);
    }
    for (std::size_t port = 0; port < inputs.size(); ++port) {
      require(!runner.holds(inputs[port].data),
              "the input '{}' is the network's own memory, which a run overwrites",
              model.inputs[port].name);
    }
    results.clear();
    runner.select(executable, stream);
    pending = true;
    for (std::size_t port = 0; port < inputs.size(); ++port) {
      sources[port] = inputs[port].data;
      if (!is_staged(inputs[port].device) || inputs[port].layout.elements() == 0) continue;
      const Tensor staged{runner.arena(executable->input_offsets[port]), executable->inputs[port]};
      transfer({backend_of({})}, inputs[port], {backend, stream}, staged);
      sources[port] = staged.data;
    }
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      const Tensor& output = outputs[port];
      const bool bound = output.layout.present();
      const Tensor own{runner.arena(executable->output_offsets[port]), executable->outputs[port],
                       shared->options.device};
      targets[port] = bound && !is_staged(output.device) ? output.data : own.data;
      results.push_back(bound ? output : own);
    }
  }

  RunAddresses addresses() const { return {sources, targets, runner.arena()}; }

  void run_layers() {
    const ThreadLimit limit(shared->options.threads);
    runner.run(stream, addresses());
  }

  void copy_outputs_to_host() const {
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      if (outputs[port].layout.elements() == 0 || !is_staged(outputs[port].device)) continue;
      transfer({backend, stream}, {targets[port], runner.current().outputs[port]}, {backend_of({})},
               outputs[port]);
    }
  }

  void enqueue() {
    prepare();
    run_layers();
    copy_outputs_to_host();
  }

  void finish_on_host() { on_host.wait(); }

  void wait() {
    finish_on_host();
    if (std::exchange(pending, false)) backend.synchronize(stream);
  }

  std::shared_ptr<network::Shared> shared;
  const network::Model& model = shared->model;
  Backend& backend = shared->backend;
  Stream stream;
  std::vector<ConstTensor> inputs;
  std::vector<Tensor> outputs;
  // These are members so that a run allocates nothing.
  Signature wanted;
  std::vector<const void*> sources;
  std::vector<void*> targets;
  std::vector<ConstTensor> results;

  Signature found_for;
  std::shared_ptr<const Executable> found;
  network::Runner runner{backend};
  bool pending = false;  // Whether the stream may have work of ours.
  network::Background on_host{[this] { run_layers(); }};
};

Network network::make_network(Model model, Backend& backend, const NetworkOptions& options) {
  return Network(std::make_unique<Network::State>(
      std::make_shared<Shared>(std::move(model), backend, options), options.stream));
}

std::string Port::text() const {
  if (!has_shape) return formatted("{}[...]", dtype);
  std::vector<std::string> axes;
  axes.reserve(shape.size());
  for (const auto& [extent, symbol] : shape) {
    axes.push_back(extent >= 0 ? std::to_string(extent) : symbol.empty() ? "?" : symbol);
  }
  return formatted("{}[{}]", dtype, join(axes, ","));
}

Network Network::load(const std::string& path, const NetworkOptions& options) {
  Backend& backend = backend_of(options.device);
  // On a GPU, the host holds the weights only once as it is.
  const auto weight_file =
      options.device.kind == DeviceKind::cpu ? std::make_shared<network::WeightFile>() : nullptr;
  return network::make_network(network::read_model(path, weight_file), backend, options);
}

Network Network::from_memory(std::span<const std::byte> model, const NetworkOptions& options) {
  Backend& backend = backend_of(options.device);
  return network::make_network(network::read_model(model), backend, options);
}

Network::Network(std::unique_ptr<State> state) : state_(std::move(state)) {}
Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

Network Network::share(Stream stream) const {
  return Network(std::make_unique<State>(state_->shared, stream));
}

Device Network::device() const { return state_->shared->options.device; }

const std::vector<Port>& Network::inputs() const { return state_->model.inputs; }

const std::vector<Port>& Network::outputs() const { return state_->model.outputs; }

void Network::set_stream(Stream stream) {
  state_->finish_on_host();
  if (stream.handle != state_->stream.handle) state_->wait();
  state_->stream = stream;
}

void Network::bind_input(std::string_view name, const ConstTensor& tensor) {
  state_->finish_on_host();
  const std::size_t port = find_port(inputs(), "input", name);
  const ConstTensor checked = state_->checked(inputs()[port], tensor);
  network::require_match(inputs()[port], checked.layout);
  state_->inputs[port] = checked;
}

void Network::bind_output(std::string_view name, const Tensor& tensor) {
  state_->finish_on_host();
  const std::size_t port = find_port(outputs(), "output", name);
  if (!tensor.layout.present()) {
    state_->outputs[port] = {};
    return;
  }
  const Tensor checked = state_->checked(outputs()[port], tensor);
  require<TypeError>(checked.layout.dtype == outputs()[port].dtype,
                     "the output '{}' is {}, but must be {}", name, checked.layout.dtype,
                     outputs()[port].dtype);
  require(self_overlap(checked.layout) == Overlap::no, "the output '{}' overlaps itself", name);
  state_->outputs[port] = checked;
}

Layout Network::output_layout(std::string_view name) {
  const std::size_t port = find_port(outputs(), "output", name);
  const Layout& layout = state_->find_executable(false)->outputs[port];
  return Layout::contiguous(layout.dtype, layout.shape);
}

void Network::run() {
  state_->enqueue();
  wait();
}

void Network::start() {
  if (state_->backend.info().target != Target::cpu) return state_->enqueue();
  state_->prepare();
  state_->on_host.start();
}

void Network::wait() { state_->wait(); }

ConstTensor Network::output(std::string_view name) const {
  const std::size_t port = find_port(outputs(), "output", name);
  require(!state_->results.empty(), "the network has not run");
  return state_->results[port];
}

std::vector<LayerProfile> Network::profile(int runs) {
  require(runs > 0, "runs is {}, but must be at least 1", runs);
  state_->prepare();
  const RunAddresses at = state_->addresses();
  const ThreadLimit limit(state_->shared->options.threads);
  state_->backend.synchronize(state_->stream);
  const std::vector<network::Stage>& stages = state_->runner.current().stages;
  std::vector<std::vector<double>> seconds(stages.size());
  for (int run = 0; run < runs; ++run) {
    for (std::size_t place = 0; place < stages.size(); ++place) {
      const auto start = std::chrono::steady_clock::now();
      stages[place].run(state_->stream, at);
      state_->backend.synchronize(state_->stream);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      seconds[place].push_back(taken.count());
    }
  }
  state_->copy_outputs_to_host();
  wait();
  std::vector<LayerProfile> layers;
  for (std::size_t place = 0; place < stages.size(); ++place) {
    std::ranges::nth_element(seconds[place], seconds[place].begin() + runs / 2);
    layers.emplace_back(stages[place].description).seconds = seconds[place][runs / 2];
  }
  return layers;
}

}  // namespace stridon
