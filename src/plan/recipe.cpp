#include "plan/recipe.h"

#include "core/errors.h"

namespace stridon {

Slot Recipe::reserve(std::int64_t bytes) {
  // Slices keep to separate cache lines when the workspace starts on one.
  constexpr std::size_t line = 128;
  const std::size_t offset = (workspace_bytes + line - 1) / line * line;
  workspace_bytes = offset + bytes;
  return {Slot::Kind::workspace, 0, static_cast<std::int64_t>(offset)};
}

void Recipe::append(const Recipe& other, const std::vector<Slot>& inputs,
                    const std::vector<Slot>& outputs) {
  const Slot workspace = other.workspace_bytes == 0
                             ? Slot{}
                             : reserve(static_cast<std::int64_t>(other.workspace_bytes));
  for (Step step : other.steps) {
    for (Slot& slot : step.slots) {
      switch (slot.kind) {
        case Slot::Kind::null: break;
        case Slot::Kind::input: slot = inputs.at(slot.index) + slot.offset; break;
        case Slot::Kind::output: slot = outputs.at(slot.index) + slot.offset; break;
        case Slot::Kind::workspace: slot = workspace + slot.offset; break;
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
