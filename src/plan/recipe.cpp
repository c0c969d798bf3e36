#include "plan/recipe.h"

#include <algorithm>

#include "core/errors.h"

namespace stridon {
namespace {

Slot add_slice(Slot::Kind kind, std::size_t& total, std::size_t bytes) {
  // Slices keep to separate cache lines when the memory starts on one.
  constexpr std::size_t line = 128;
  const std::size_t offset = (total + line - 1) / line * line;
  total = offset + bytes;
  return {kind, 0, static_cast<std::int64_t>(offset)};
}

}  // namespace

bool Step::packs() const {
  const auto uses = [&](Slot::Kind kind) {
    return std::ranges::contains(slots, kind, &Slot::kind);
  };
  return uses(Slot::Kind::packed) && !uses(Slot::Kind::output) && !uses(Slot::Kind::workspace);
}

Slot Recipe::reserve(std::int64_t bytes) {
  return add_slice(Slot::Kind::workspace, workspace_bytes, bytes);
}

Slot Recipe::reserve_for_filter(std::int64_t bytes, bool constant) {
  return constant ? add_slice(Slot::Kind::packed, packed_bytes, bytes) : reserve(bytes);
}

void Recipe::append(const Recipe& other, const std::vector<Slot>& inputs,
                    const std::vector<Slot>& outputs) {
  const auto nest = [](Slot::Kind kind, std::size_t& total, std::size_t bytes) {
    return bytes == 0 ? Slot{} : add_slice(kind, total, bytes);
  };
  const Slot workspace = nest(Slot::Kind::workspace, workspace_bytes, other.workspace_bytes);
  const Slot packed = nest(Slot::Kind::packed, packed_bytes, other.packed_bytes);
  reproducible = reproducible && other.reproducible;
  for (Step step : other.steps) {
    for (Slot& slot : step.slots) {
      switch (slot.kind) {
        case Slot::Kind::null: break;
        case Slot::Kind::input: slot = inputs.at(slot.index) + slot.offset; break;
        case Slot::Kind::output: slot = outputs.at(slot.index) + slot.offset; break;
        case Slot::Kind::workspace: slot = workspace + slot.offset; break;
        case Slot::Kind::packed: slot = packed + slot.offset; break;
      }
    }
    add(std::move(step));
  }
}

void Recipe::add(Step step) {
  require<Error>(step.slots.size() <= max_step_slots, "a step has {} slots", step.slots.size());
  steps.push_back(std::move(step));
}

}  // namespace stridon
