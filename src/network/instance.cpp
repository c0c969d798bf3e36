#include "network/instance.h"

#include <algorithm>

#include "core/layouts.h"
#include "device/cpu/threads.h"
#include "network/translation.h"

namespace stridon::network {
namespace {

constexpr std::size_t kept_executables = 4;
constexpr int recording_attempts = 3;

NetworkOptions checked(NetworkOptions options) {
  if (options.precision == DType::float32) options.precision = DType::none;
  if (options.precision != DType::none) {
    require_dtype("precision", options.precision,
                  {DType::float16, DType::bfloat16, DType::float32});
  }
  require(options.options.algorithm.empty(), "a network cannot be forced to one algorithm");
  return options;
}

/// If the inputs' shapes are fixed, every other shape follows.
void check_shapes(const Model& model) {
  std::vector<Value> inputs;
  for (const Port& port : model.inputs) {
    if (!port.has_shape) return;
    Value& input = inputs.emplace_back(Value{port.dtype});
    for (const Dimension& axis : port.shape) {
      if (axis.extent < 0) return;
      input.shape.push_back(axis.extent);
    }
  }
  const Graph graph = translate(model, inputs, DType::none);
  for (std::size_t port = 0; port < model.outputs.size(); ++port) {
    require_match(model.outputs[port], graph.values[graph.outputs[port]].contiguous());
  }
}

}  // namespace

void require_match(const Port& port, const Layout& layout) {
  const auto suits = [](const Dimension& axis, std::int64_t extent) {
    return axis.extent < 0 || axis.extent == extent;
  };
  if (layout.dtype != port.dtype) {
    fail<TypeError>("'{}' is {}, but the model declares {}", port.name, layout.dtype, port.text());
  }
  if (port.has_shape && !std::ranges::equal(port.shape, layout.shape, suits)) {
    fail("'{}' has the shape {}, but the model declares {}", port.name, layout.shape, port.text());
  }
}

Shared::Shared(Model loaded, Backend& device, NetworkOptions given)
    : model(std::move(loaded)),
      backend(device),
      options(checked(std::move(given))),
      steering(steering_inputs(model)) {
  const ThreadLimit limit(options.threads);
  if (!std::ranges::contains(steering, true)) check_shapes(model);
}

std::shared_ptr<const Executable> Shared::find_recent(const Signature& signature) {
  const std::scoped_lock lock(finding_);
  const auto found =
      std::ranges::find_if(recent_, [&](const auto& entry) { return entry.first == signature; });
  if (found == recent_.end()) return nullptr;
  std::rotate(found, found + 1, recent_.end());
  return recent_.back().second;
}

std::shared_ptr<const Executable> Shared::executable_for(const Signature& signature) {
  if (auto found = find_recent(signature)) return found;
  const std::scoped_lock turn(compiling_);
  if (auto found = find_recent(signature)) return found;
  weights_.tidy();
  auto made =
      std::make_shared<const Executable>(compile(model, signature, backend, options, weights_));
  const std::scoped_lock lock(finding_);
  recent_.emplace_back(signature, made);
  if (recent_.size() > kept_executables) recent_.erase(recent_.begin());
  return made;
}

void Runner::select(std::shared_ptr<const Executable> executable, Stream stream) {
  const auto found = std::ranges::find(recent_, executable, &Entry::executable);
  if (found != recent_.end()) {
    std::rotate(found, found + 1, recent_.end());
    return;
  }
  backend_.synchronize(stream);
  if (arena_ == nullptr || executable->arena_bytes > arena_bytes_) {
    recent_.clear();  // Recordings hold addresses in the arena.
    arena_ = nullptr;
    arena_ = allocate(backend_, executable->arena_bytes);
    arena_bytes_ = executable->arena_bytes;
  }
  if (recent_.size() == kept_executables) recent_.erase(recent_.begin());
  recent_.push_back({std::move(executable)});
}

std::vector<Runner::Recording> Runner::record() const {
  std::vector<Recording> recordings;
  const std::vector<Stage>& stages = current().stages;
  for (std::size_t first = 0, last = 0; first < stages.size(); first = ++last) {
    while (last < stages.size() && !stages[last].touches_ports()) ++last;
    if (last - first < 2) continue;
    const auto work = [span = std::span(stages).subspan(first, last - first),
                       memory = arena()](Stream stream) {
      for (const Stage& stage : span) stage.run(stream, {{}, {}, memory});
    };
    recordings.push_back({first, last, backend_.record(work)});
  }
  return recordings;
}

void Runner::run(Stream stream, const RunAddresses& at) {
  Entry& entry = recent_.back();
  // The first run is not recorded: a vendor's library may set itself up then, and there may be no
  // second one.
  if (!entry.recorded && entry.attempts > 0 && entry.attempts <= recording_attempts) {
    try {
      entry.recordings = record();
      entry.recorded = true;
    } catch (const Error&) {
      // Another thread can spoil a capture. Plain launches give the same result, or the real error.
      entry.recordings.clear();
    }
  }
  const std::vector<Stage>& stages = current().stages;
  if (entry.attempts <= recording_attempts) ++entry.attempts;
  std::size_t next = 0;
  for (const Recording& recording : entry.recordings) {
    for (; next < recording.first; ++next) stages[next].run(stream, at);
    recording.replay(stream);
    next = recording.last;
  }
  for (; next < stages.size(); ++next) stages[next].run(stream, at);
}

}  // namespace stridon::network
