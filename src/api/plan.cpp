#include "stridon/plan.h"

#include <algorithm>

#include "api/operators.h"
#include "api/planning.h"
#include "api/tuning/search.h"
#include "core/layouts.h"
#include "core/overlap.h"
#include "device/target_backend.h"
#include "plan/program.h"

namespace stridon {

struct Plan::State {
  /// An operand that has elements.
  struct Operand {
    std::string_view name;
    const Layout* layout;
    Layout::ByteRange bytes;
    Slot slot;
  };

  State(Backend& device, Problem checked, Choice choice)
      : backend(device),
        problem(std::move(checked)),
        explanation(std::move(choice.explanation)),
        workspace(Layout::contiguous(DType::uint8,
                                     {static_cast<std::int64_t>(choice.recipe.workspace_bytes)})),
        packed_bytes(choice.recipe.packed_bytes),
        program(backend, std::move(choice.recipe)) {
    const auto add = [&](std::string_view name, const Layout& layout, Slot slot) {
      if (layout.elements() != 0) operands.push_back({name, &layout, layout.bytes(), slot});
    };
    for (int i = 0; i < std::ssize(problem.inputs()); ++i) {
      add(problem.input_names()[i], problem.inputs()[i], Slot::input(i));
    }
    for (int i = 0; i < std::ssize(problem.outputs()); ++i) {
      add(problem.output_names()[i], problem.outputs()[i], Slot::output(i));
    }
    add("the workspace", workspace, {Slot::Kind::workspace});
  }

  Backend& backend;
  Problem problem;
  Explanation explanation;
  Layout workspace;
  std::size_t packed_bytes;
  Program program;
  std::vector<Operand> operands;  // Inputs first.
};

namespace {

using Operand = Plan::State::Operand;

int alignment_at(std::uintptr_t address) {
  return lowest_bit(static_cast<std::int64_t>(address % max_alignment) | max_alignment);
}

void require_apart(const Operand& a, const void* a_address, const Operand& b,
                   const void* b_address) {
  const auto gap =
      reinterpret_cast<std::intptr_t>(b_address) - reinterpret_cast<std::intptr_t>(a_address);
  if (gap + b.bytes.begin >= a.bytes.end || gap + b.bytes.end <= a.bytes.begin) return;
  const Overlap found = overlap(a_address, *a.layout, b_address, *b.layout);
  require(found == Overlap::no, "{} {} {}", a.name,
          found == Overlap::yes ? "overlaps" : "may overlap", b.name);
}

void check_address(const Operand& operand, const void* address) {
  require(address != nullptr, "the address of {} is null", operand.name);
  const int alignment =
      alignment_at(reinterpret_cast<std::uintptr_t>(address) + operand.bytes.begin);
  require(alignment >= operand.layout->alignment,
          "{} is aligned to {} bytes, but the plan needs {}", operand.name, alignment,
          operand.layout->alignment);
}

void check_addresses(const std::vector<Operand>& operands, const RunAddresses& addresses) {
  for (auto operand = operands.begin(); operand != operands.end(); ++operand) {
    const void* const address = addresses[operand->slot];
    check_address(*operand, address);
    if (operand->slot.kind == Slot::Kind::input) continue;
    for (auto earlier = operands.begin(); earlier != operand; ++earlier) {
      require_apart(*operand, address, *earlier, addresses[earlier->slot]);
    }
  }
}

enum class Listing : std::uint8_t { as_needed, full };

Choice choose_on(Backend& backend, std::string_view label, const Problem& problem,
                 const Options& options, Measuring measuring, Listing listing,
                 const TuningProgress& progress = {}) {
  const DeviceInfo& info = backend.info();
  Choice choice = blame(problem.operator_name(), [&] {
    std::vector<Offer> found = offers(problem, info);
    if (listing == Listing::full) found = in_full(std::move(found));
    return uses_measurements(options)
               ? search(backend, problem, found, options, measuring, progress)
               : choose(std::move(found), info, options);
  });
  choice.explanation.problem = problem.text();
  choice.explanation.device = formatted("{} ({})", label, info.name);
  return choice;
}

Choice choose_on(Device device, const Problem& problem, const Options& options, Measuring measuring,
                 Listing listing, const TuningProgress& progress = {}) {
  return choose_on(backend_of(device), device.text(), problem, options, measuring, listing,
                   progress);
}

}  // namespace

const Problem& Plan::problem() const { return state_->problem; }

const Explanation& Plan::explain() const { return state_->explanation; }

std::size_t Plan::workspace_bytes() const { return state_->workspace.shape[0]; }

bool has_constant_filter(const Problem& problem) {
  const Conv* const conv = convolution_of(problem.operation());
  return conv != nullptr && conv->constant_filter;
}

Plan Plan::pack(Stream stream, const void* w) const {
  blame(state_->problem.operator_name(), [&] {
    require(has_constant_filter(state_->problem), "only a constant_filter can be packed");
    const auto filter = std::ranges::find(state_->operands, "w", &Operand::name);
    if (filter != state_->operands.end()) check_address(*filter, w);
  });
  Backend& backend = state_->backend;
  // Never null, which marks a plan as not packed. It outlives any of the caller's streams.
  const auto memory = backend.allocate(std::max<std::size_t>(state_->packed_bytes, 1), {});
  backend.synchronize({});
  Plan packed(state_);
  packed.packed_ = {memory.get(),
                    [&backend, memory](void* /*held*/) { backend.wait_until_idle(); }};
  const std::array<const void*, 2> inputs{nullptr, w};
  state_->program.pack(stream, {.inputs = inputs, .outputs = {}, .packed = packed.packed_.get()});
  backend.synchronize(stream);
  return packed;
}

void Plan::run(Stream stream, std::span<const void* const> inputs, std::span<void* const> outputs,
               Workspace workspace) const {
  const RunAddresses addresses{inputs, outputs, workspace.data, packed_.get()};
  blame(state_->problem.operator_name(), [&] {
    require(workspace.bytes >= workspace_bytes(), "the workspace has {} bytes, but {} are needed",
            workspace.bytes, workspace_bytes());
    require(packed_ != nullptr || !has_constant_filter(state_->problem),
            "a constant_filter must first be given to Plan::pack");
    check_addresses(state_->operands, addresses);
  });
  state_->program.run(stream, addresses);
}

std::vector<Offer> offers(const Problem& problem, const DeviceInfo& device) {
  return visit_operator(problem.operation(), [&](auto about, const auto& op) {
    return offers(about.lower(op, problem.inputs(), problem.outputs()), device);
  });
}

Choice choose(const Problem& problem, const DeviceInfo& device, const Options& options) {
  Choice choice = blame(problem.operator_name(), [&] {
    std::vector<Offer> found = offers(problem, device);
    if (options.algorithm.empty()) found = in_full(std::move(found));
    return choose(std::move(found), device, options);
  });
  choice.explanation.problem = problem.text();
  choice.explanation.device = device.name;
  return choice;
}

Plan plan(Backend& backend, const Problem& problem, Choice choice) {
  return blame(problem.operator_name(), [&] {
    require_choice(choice.explanation);
    return Plan(std::make_shared<const Plan::State>(backend, problem, std::move(choice)));
  });
}

Plan plan(Device device, const Problem& problem, const Options& options) {
  const bool measures = options.search == Search::measure;
  return plan(
      backend_of(device), problem,
      choose_on(device, problem, options, measures ? Measuring::if_possible : Measuring::none,
                measures ? Listing::full : Listing::as_needed));
}

Explanation explain(Device device, const Problem& problem, const Options& options) {
  return choose_on(device, problem, options, Measuring::none, Listing::full).explanation;
}

std::vector<GpuTarget> gpu_targets() {
  std::vector<GpuTarget> targets;
  for (const GpuModel& model : target_models()) {
    targets.push_back({std::string(model.architecture), model.processors, std::string(model.name)});
  }
  return targets;
}

Explanation explain_for(const GpuTarget& target, const Problem& problem, const Options& options) {
  TargetBackend backend(target);
  const std::string label =
      formatted("{} with {} processors", target.architecture, backend.info().processors);
  return choose_on(backend, label, problem, options, Measuring::none, Listing::full).explanation;
}

Explanation tune(Device device, const Problem& problem, Options options,
                 const TuningProgress& progress) {
  options.search = Search::measure;
  return choose_on(device, problem, options, Measuring::required, Listing::full, progress)
      .explanation;
}

int alignment_of(const void* data, const Layout& layout) {
  // The layout is not yet checked, so its offsets may wrap. Only their last bits matter.
  std::uintptr_t lowest = layout.first_nibble;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] < 0)
      lowest += (layout.shape[axis] - std::uintptr_t{1}) * layout.strides[axis];
  }
  return alignment_at(reinterpret_cast<std::uintptr_t>(data) +
                      (lowest == 0 ? 0 : lowest * bits(layout.dtype) / 8));
}

}  // namespace stridon
