#include "ops/conv/phases.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/parts.h"
#include "plan/choice.h"

namespace stridon {
namespace {

using kernel::divide_up;
using kernel::i64;

struct Range {
  i64 first;
  i64 count;
};

i64 tap_step_of(const WindowAxis& a) { return a.spread / std::gcd(a.spread, a.dilation); }

/// Those that have taps and outputs. The others may be too many to list.
std::vector<Phase> phases_of(const WindowAxis& a) {
  std::vector<Phase> phases;
  for (i64 tap = 0; tap < std::min(a.window, tap_step_of(a)); ++tap) {
    const i64 output = ((a.before - tap * a.dilation) % a.spread + a.spread) % a.spread;
    if (output < a.output) phases.push_back(Phase::from(a, output));
  }
  return phases;
}

/// Keeps `count` positions of one axis, `step` apart.
void thin_out(Layout& layout, Slot& slot, int axis, Range kept, i64 step) {
  if (!layout.present()) return;
  Dims shape = layout.shape;
  Dims strides = layout.strides;
  shape[axis] = kept.count;
  if (kept.count > 1) strides[axis] *= step;
  const Part part = part_of(layout, kept.first * layout.strides[axis], shape, strides);
  layout = part.layout;
  slot = slot + part.offset;
}

ConvProblem narrowed(ConvProblem problem, int axis, const Phase& phase) {
  const i64 spread = std::exchange(problem.axes[axis - 2], phase.axis).spread;
  const Range outputs{phase.output, phase.axis.output};
  thin_out(problem.w, problem.slots[1], axis, {phase.tap, phase.axis.window}, phase.tap_step);
  thin_out(problem.residual, problem.slots[3], axis, outputs, spread);
  thin_out(problem.y, problem.slots[4], axis, outputs, spread);
  return problem;
}

/// Gives every output what a sum of no terms does.
ConvProblem without_terms(ConvProblem problem) {
  for (WindowAxis& a : problem.axes) a = {.input = a.output, .output = a.output};
  problem.groups = 1;
  problem.slots = conv_slots();
  problem.x = problem.y;
  problem.x.shape[1] = 0;
  problem.w = Layout::contiguous(problem.w.dtype, {problem.y.shape[1], 0, 1, 1, 1});
  return problem;
}

std::vector<ConvProblem> split(const ConvProblem& problem) {
  std::vector<ConvProblem> parts{problem};
  for (int axis = 2; axis < 5; ++axis) {
    const std::vector<Phase> phases = phases_of(problem.axes[axis - 2]);
    for (const ConvProblem& part : std::exchange(parts, {})) {
      for (const Phase& phase : phases) parts.push_back(narrowed(part, axis, phase));
    }
  }
  return parts;
}

bool has_phase_without_taps(const WindowAxis& a) {
  return std::ssize(phases_of(a)) < std::min(a.spread, a.output);
}

}  // namespace

Phase Phase::from(const WindowAxis& a, i64 output) {
  const i64 step = tap_step_of(a);
  const auto place = [&](i64 tap) { return output * a.stride - a.before + tap * a.dilation; };
  const i64 candidates = std::min(a.window, step);
  i64 tap = 0;
  while (tap < candidates && place(tap) % a.spread != 0) ++tap;
  WindowAxis own{.input = a.input,
                 .output = divide_up(a.output - output, a.spread),
                 .window = tap < candidates ? divide_up(a.window - tap, step) : 0,
                 .stride = a.stride,
                 .before = -place(tap) / a.spread};
  if (own.window > 1) own.dilation = a.dilation * step / a.spread;
  own.after =
      (own.output - 1) * own.stride + (own.window - 1) * own.dilation + 1 - own.before - own.input;
  return {output, tap, step, own};
}

Proposal by_phases(const ConvProblem& problem, const DeviceInfo& device,
                   const std::function<Proposal(const ConvProblem&)>& propose) {
  if (std::ranges::all_of(problem.axes, [](const WindowAxis& a) { return a.spread == 1; })) {
    return propose(problem);
  }
  Recipe best{"a convolution for each phase"};
  Recipe frugal{"a convolution for each phase, with no workspace"};
  bool can_be_frugal = true;
  const auto append = [&](const std::vector<Offer>& found, const std::vector<Slot>& slots) {
    best.append(choose(found, device).recipe, slots, {slots[4]});
    const Choice lean = choose(found, device, {.max_workspace_bytes = 0});
    frugal.append(lean.recipe, slots, {slots[4]});
    can_be_frugal = can_be_frugal && !lean.explanation.choice.name.empty();
  };
  if (std::ranges::any_of(problem.axes, has_phase_without_taps)) {
    append(offers(without_terms(problem), device), problem.slots);
  }
  std::string objection;
  for (ConvProblem& part : split(problem)) {
    const std::vector<Slot> slots = std::exchange(part.slots, conv_slots());
    const Proposal proposal = propose(part);
    if (proposal.recipes.empty()) return proposal;
    if (!proposal.objection.empty()) objection = proposal.objection;
    append({{"phase", proposal}}, slots);
  }
  Proposal whole{{best}, objection};
  if (best.workspace_bytes != 0 && can_be_frugal) whole.recipes.push_back(frugal);
  return whole;
}

}  // namespace stridon
