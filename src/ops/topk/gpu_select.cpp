#include <cmath>
#include <optional>

#include "ops/topk/gpu_rows.h"
#include "ops/topk/gpu_select_kernel.h"

namespace stridon {
namespace {

constexpr const char* kernel_file = "ops/topk/gpu_select_kernel.h";
constexpr int level_padding = 16;  // Levels load as vectors of any width.
constexpr int max_group_bits = 10;

kernel::Pyramid pyramid_of(const GpuRows& rows, int top, int group_bits) {
  kernel::Pyramid pyramid{};
  pyramid.rows = rows.args;
  pyramid.top = top;
  pyramid.group_bits = group_bits;
  pyramid.top_size = pyramid.sizes[0] = rows.args.n;
  for (int level = 1; level <= top; ++level) {
    const std::int64_t groups = divide_up(pyramid.sizes[level - 1], std::int64_t{1} << group_bits);
    pyramid.sizes[level] = round_up<std::int64_t>(groups, level_padding);
    pyramid.top_size = divide_up(pyramid.top_size, std::int64_t{1} << group_bits);
    pyramid.offsets[level] = pyramid.row_pitch;
    pyramid.row_pitch += pyramid.sizes[level];
  }
  return pyramid;
}

/// The most elements that the block holds in one round.
std::int64_t widest_round(const kernel::Pyramid& pyramid) {
  return std::max(pyramid.sizes[pyramid.top],
                  pyramid.top == 0 ? 0 : pyramid.rows.k << pyramid.group_bits);
}

/// Microseconds on an H100, roughly. Only the ranking matters.
double estimated_time(const GpuRows& rows, const kernel::Pyramid& pyramid,
                      const DeviceInfo& device) {
  const auto count = static_cast<double>(rows.args.count);
  const double turns = std::max(count / device.processors, 1.0);
  const double sector_waste = rows.across_rows ? 4 : 1;
  const auto round = [&](std::int64_t elements, double waste) {
    return 2 + turns * (0.06 + waste * 0.00028 * static_cast<double>(elements));
  };
  double time = round(pyramid.sizes[pyramid.top], pyramid.top == 0 ? sector_waste : 1);
  for (int level = 0; level < pyramid.top; ++level) {
    const auto moved = static_cast<double>(pyramid.sizes[level] + 2 * pyramid.sizes[level + 1]);
    time += 2 + count * moved * rows.element_bytes / 23e3 / device.processors +
            round(pyramid.rows.k << pyramid.group_bits, level == 0 ? sector_waste : 1);
  }
  return time;
}

void add_level(Recipe& recipe, const GpuRows& rows, kernel::Pyramid pyramid, int level, Slot levels,
               const DeviceInfo& device) {
  const int group_size = 1 << pyramid.group_bits;
  kernel::GroupTeam team{};
  team.format = rows.format;
  team.largest = rows.args.largest;
  team.across_rows = level == 1 && rows.across_rows && rows.args.count >= 8;
  team.width = std::min(level == 1 ? rows.width : 16 / rows.element_bytes, group_size);
  const int vectors = group_size / team.width;
  const int coalescing = team.width * rows.element_bytes >= 8 ? 8 : 1;
  team.lanes =
      team.across_rows ? 1 : std::min(std::max(vectors / 8, std::min(vectors, coalescing)), 32);
  team.loads = vectors / team.lanes;
  // Several loads in flight for each thread, as long as there are threads enough.
  const std::int64_t threads = rows.args.count * pyramid.sizes[level] * team.lanes;
  const int spare = power_of_two(threads / (std::int64_t{2048} * device.processors));
  team.rounds = std::clamp((team.width == 1 ? 16 : 8) / team.loads, 1, spare);

  const int neighbours = team.across_rows ? 1 : device.wave_size / team.lanes;
  const auto teams = round_up<std::int64_t>(
      divide_up<std::int64_t>(pyramid.sizes[level], team.rounds), neighbours);
  pyramid.level = level;
  pyramid.teams = kernel::Divisor::of(team.across_rows ? rows.args.count : teams);
  const Kernel kernel{kernel_file, "topk_pyramid_level",
                      template_arguments(rows.problem.dtype(), team)};
  recipe.launch(kernel,
                {divide_up<std::int64_t>(rows.args.count * teams * team.lanes, kernel.threads)},
                pyramid, rows.slots({levels}));
}

/// With as near `items` elements a thread as the block's limits allow.
std::optional<Recipe> descend(const GpuRows& rows, const kernel::Pyramid& pyramid, int items,
                              const DeviceInfo& device) {
  const int most_items = rows.element_bytes == 8 ? 16 : 32;
  const int most_winners =
      rows.sorted || pyramid.top > 0 ? 64 / std::max(rows.format.entry_bytes, 8) : 32;
  const int capacity = power_of_two(widest_round(pyramid));
  const bool kth = rows.args.first_rank != 0 && pyramid.top == 0;
  const int kept = kth ? 1 : power_of_two(rows.args.k);
  const int threads =
      std::clamp(std::max(capacity / std::min(items, most_items), kept / most_winners),
                 device.wave_size, device.max_threads);
  kernel::SelectShape shape{.format = rows.format,
                            .tile = {threads, std::max(capacity / threads, 1), 1, 0},
                            .winners = std::max(kept / threads, 1),
                            .sorted = rows.sorted,
                            .descends = pyramid.top > 0};
  shape.tile.width =
      std::min({rows.width, shape.tile.items, pyramid.top > 0 ? 1 << pyramid.group_bits : 16});
  shape.tile.digit_bits =
      std::max(capacity >= 2048 && rows.args.k > threads ? 11 : 8, kernel::bit_width(threads - 1));
  const int shared_bytes = shape.shared_bytes(rows.element_bytes);
  if (shape.tile.items > most_items || shape.winners > most_winners ||
      shared_bytes > device.max_shared_bytes) {
    return std::nullopt;
  }

  Recipe recipe{formatted("{} threads hold {} each", threads, shape.tile.items)};
  Slot levels;
  if (pyramid.top > 0) {
    recipe.summary += formatted(", under {} level{} of groups of {}", pyramid.top,
                                pyramid.top == 1 ? "" : "s", 1 << pyramid.group_bits);
    levels = recipe.reserve(rows.args.count * pyramid.row_pitch * rows.element_bytes);
  }
  for (int level = 1; level <= pyramid.top; ++level)
    add_level(recipe, rows, pyramid, level, levels, device);
  const Kernel kernel{kernel_file, "topk_select", template_arguments(rows.problem.dtype(), shape),
                      threads, std::min(1024 / threads, 16)};
  recipe.launch(kernel, {rows.args.count, shared_bytes}, pyramid, rows.slots({levels}));
  return recipe;
}

}  // namespace

Proposal gpu_select(const TopKProblem& problem, const DeviceInfo& device) {
  const GpuRows rows(problem);
  constexpr std::int64_t most_held = 32768;
  std::vector<std::pair<double, kernel::Pyramid>> ranked;
  for (int top = 0; top < kernel::max_pyramid_levels; ++top) {
    for (int group_bits = 2; group_bits <= (top == 0 ? 2 : max_group_bits); ++group_bits) {
      // The top level must have k groups that are not padding.
      if (top * group_bits > 55 || problem.n >> (top * group_bits) < problem.k) break;
      const kernel::Pyramid pyramid = pyramid_of(rows, top, group_bits);
      if (widest_round(pyramid) > most_held || 2 * pyramid.row_pitch > problem.n) continue;
      ranked.emplace_back(estimated_time(rows, pyramid, device), pyramid);
    }
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });

  // Few rows want many threads each, to cut latency. Many rows want few, to cut each row's
  // overhead.
  const bool crowded = rows.args.count > device.processors;
  Proposal proposal;
  for (const auto& [time, pyramid] : ranked) {
    const bool long_runs =
        widest_round(pyramid) > 8192 || (pyramid.top == 0 && problem.k <= problem.n / 32);
    for (const int items :
         crowded ? (long_runs ? std::array{32, 16} : std::array{16, 32}) : std::array{8, 4}) {
      std::optional<Recipe> recipe = descend(rows, pyramid, items, device);
      if (!recipe ||
          (!proposal.recipes.empty() && proposal.recipes.back().summary == recipe->summary))
        continue;
      proposal.recipes.push_back(std::move(*recipe));
    }
    if (proposal.recipes.size() >= 6) break;
  }
  if (proposal.recipes.empty()) return refuse("k is too large for one block");
  if (rows.sorted && (2 * problem.k > problem.n || problem.n <= 128))
    proposal.objection = "sorting the whole row is less work";
  return proposal;
}

}  // namespace stridon
