// On any device: one relayout for the whole blocks, and one for a partial last block.

#include "core/parts.h"
#include "ops/blocked/problem.h"
#include "ops/relayout/problem.h"
#include "ops/relayout/zero_fill.h"

namespace stridon {
namespace {

/// Copies the first `width` channels of each of `count` blocks, from block `first`.
void append_blocks(Recipe& recipe, const BlockedProblem& problem, std::int64_t first,
                   std::int64_t count, std::int64_t width, const DeviceInfo& device) {
  Dims shape = problem.blocked.shape;
  shape[1] = count;
  shape[shape.size() - 1] = width;
  const Dims& blocked_strides = problem.blocked.strides;
  const Part blocked = part_of(problem.blocked, first * blocked_strides[1], shape, blocked_strides);

  Dims strides = problem.plain.strides;
  const std::int64_t channel = strides[1];
  strides[1] = width * channel;
  strides.push_back(channel);
  const Part plain = part_of(problem.plain, first * problem.block() * channel, shape, strides);

  const Part& src = problem.to_blocked ? plain : blocked;
  const Part& dst = problem.to_blocked ? blocked : plain;
  recipe.append(relayout_recipe(src.layout, dst.layout, device), {Slot::input(0) + src.offset},
                {Slot::output(0) + dst.offset});
}

}  // namespace

Proposal relayouts(const BlockedProblem& problem, const DeviceInfo& device) {
  const std::int64_t whole = problem.channels() / problem.block();
  const std::int64_t rest = problem.channels() % problem.block();
  Recipe recipe{formatted("{} whole blocks and {} more channels", whole, rest)};
  if (whole != 0) append_blocks(recipe, problem, 0, whole, problem.block(), device);
  if (rest == 0) return {{recipe}};
  if (problem.to_blocked) {
    // The whole last block is long runs, where its padding alone is short ones.
    const Part last = slice_of(problem.blocked, 1, whole, 1);
    recipe.append(zero_fill_recipe(last.layout, device), {}, {Slot::output(0) + last.offset});
  }
  append_blocks(recipe, problem, whole, 1, rest, device);
  return {{recipe}};
}

}  // namespace stridon
