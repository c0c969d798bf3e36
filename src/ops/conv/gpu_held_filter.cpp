#include "ops/conv/gpu_held_filter.h"

#include <cmath>

#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_held_filter_kernel.h"
#include "ops/conv/gpu_operands.h"
#include "ops/conv/gpu_parts.h"
#include "ops/conv/held_filter.h"
#include "ops/conv/pointwise.h"

namespace stridon {
namespace {

using kernel::Divisor;
using kernel::Pixels;

constexpr int register_file = 65536;

struct Task {
  ConvProblem problem;
  Gate gate;
  Pixels pixels;
  std::int64_t images;  ///< That no round spans.

  std::int64_t image_positions() const { return problem.positions() / images; }
};

struct Tiles {
  kernel::HeldShape shape;
  int parts;
  int channel_blocks = 0;
  int image_rounds = 0;
  int round_blocks = 0;
  int resident_blocks = 0;
  double cycles = 0;

  int steps() const { return parts * shape.step_waves * shape.steps; }
  std::int64_t blocks() const { return std::int64_t{round_blocks} * parts * channel_blocks; }
  std::string text() const {
    return formatted(
        "{} x {} x {} waves of {} x {} x {}{}", shape.position_waves, shape.channel_waves,
        shape.step_waves, shape.position_tiles * kernel::tile_positions, shape.wave_channels(),
        shape.steps * kernel::step_terms, parts > 1 ? formatted(", {} parts", parts) : "");
  }
};

int registers_of(const kernel::HeldShape& shape) {
  const int tiles = shape.deal.tiles;
  const int loads = shape.steps * (shape.position_tiles + shape.gated);
  const int results = divide_up(2 * shape.position_tiles, shape.step_waves);
  return 8 * tiles * shape.steps + 4 * tiles * shape.position_tiles + 4 * std::min(loads, 10) +
         2 * shape.position_tiles + results * (1 + shape.epilogue.has_residual * (1 + tiles)) +
         tiles + (shape.pixels == Pixels::windows ? 2 * shape.steps : 0) + 14;
}

/// In the cycles of one processor. A round keeps its memory pipe and matrix units `busy`, and takes
/// one wave `alone`. The filter's loads are hidden if two launches fit on the processor.
double estimate(const Tiles& tiles, const Task& task, const DeviceInfo& device) {
  const kernel::HeldShape& shape = tiles.shape;
  const double sharing = std::ceil(static_cast<double>(tiles.blocks()) / device.processors);
  const double rounds =
      std::ceil(static_cast<double>(tiles.image_rounds * task.images) / tiles.round_blocks);
  const double waves = shape.waves() * sharing;
  const double loads = shape.steps * (shape.position_tiles + shape.gated) *
                       (shape.few_channels != 0 ? shape.few_channels : 8) /
                       static_cast<double>(shape.width);
  const double products = 2.0 * shape.steps * shape.position_tiles * shape.deal.tiles;
  const double sums = 4.0 * shape.position_tiles * shape.deal.tiles;
  const double results = std::ceil(2.0 * shape.position_tiles / shape.step_waves);
  const double stores = 2.0 * shape.deal.tiles / shape.piece * 2 * shape.position_tiles /
                        shape.step_waves * (1 + shape.epilogue.has_residual);
  const double filter = 1024.0 * shape.steps * shape.deal.tiles * waves / shape.position_waves;
  const double taps = static_cast<double>(std::min(task.problem.taps(), 3L));
  const double fetched = 512 * loads * waves / shape.channel_waves / taps;
  const double busy = std::max(fetched / 40, waves * (8 * loads + 6 * stores)) +
                      0.8 * waves * products + (shape.step_waves > 1 ? 2 * waves * sums : 0);
  const double alone = 500 * std::ceil(loads / 12) + 10 * loads + 8 * products +
                       results * shape.deal.tiles * 2 * 14 +
                       (shape.step_waves > 1 ? 60 + 4 * sums : 0);
  const double crowding = waves * 32 * registers_of(shape) > register_file / 2.0 ? 0.6 : 0.3;
  const double round = (rounds > 1 ? std::hypot(busy, alone) + 250 : busy + alone);
  return rounds * round + crowding * filter / 40 +
         (tiles.parts > 1 ? 1800 + 0.3 * static_cast<double>(task.problem.y.elements()) *
                                       tiles.parts / device.processors
                          : 0);
}

/// Fills in all that follows from the waves and their tiles. Returns false if they do not fit.
bool lay_out(Tiles& tiles, const Task& task, const DeviceInfo& device) {
  kernel::HeldShape& shape = tiles.shape;
  const ConvProblem& problem = task.problem;
  const int all_steps = filter_steps(problem.w);
  shape.steps = divide_up(all_steps, tiles.parts * shape.step_waves);
  tiles.channel_blocks =
      divide_up(static_cast<int>(problem.y.shape[1]), shape.channel_waves * shape.wave_channels());
  shape.split = tiles.parts > 1;
  if (shape.split) shape.epilogue = {};
  const int threads = 32 * shape.waves();
  const int registers = round_up(registers_of(shape), 8);
  // Each quarter of a processor has its own waves and registers.
  const int block_registers =
      registers * 32 * (shape.waves() > 4 ? round_up(shape.waves(), 4) : shape.waves());
  if (registers > 232 || block_registers > register_file || shape.shared_bytes() > 48 << 10 ||
      (tiles.parts * shape.step_waves - 1) * shape.steps >= all_steps + shape.steps) {
    return false;
  }
  shape.whole_steps = task.pixels == Pixels::windows
                          ? problem.x.shape[1] % 8 == 0
                          : tiles.steps() * kernel::step_terms == problem.x.shape[1];
  shape.piece = std::min({shape.piece, shape.deal.run(), shape.split ? 4 : 8});
  tiles.image_rounds =
      static_cast<int>(divide_up<std::int64_t>(task.image_positions(), shape.positions()));
  const int fitting = std::min({register_file / block_registers, 1024 / threads,
                                blocks_in_shared_memory(shape.shared_bytes(), device)});
  const std::int64_t rounds = tiles.image_rounds * task.images;
  const std::int64_t places =
      std::int64_t{fitting} * device.processors / (tiles.channel_blocks * tiles.parts);
  if (places == 0 && (shape.split || rounds > 8)) return false;
  tiles.round_blocks = static_cast<int>(divide_up(rounds, divide_up(rounds, std::max(places, 1L))));
  shape.loops = tiles.round_blocks < rounds;
  // The fewer registers a block has, the sooner the next launch finds room beside it.
  tiles.resident_blocks =
      std::min(fitting, shape.loops ? 8
                                    : 2 * static_cast<int>(divide_up<std::int64_t>(
                                              tiles.blocks(), device.processors)));
  tiles.cycles = estimate(tiles, task, device);
  return !(shape.split && shape.loops);
}

std::vector<Tiles> find_tiles(const Task& task, const DeviceInfo& device) {
  const ConvProblem& problem = task.problem;
  kernel::HeldShape given{};
  given.pixels = task.pixels;
  given.gated = task.gate.layout.present();
  given.width = shared_vector_width({&problem.x, &task.gate.layout}, 1);
  given.piece = std::min(shared_vector_width({&problem.y, &problem.residual}, 1),
                         problem.bias.present() ? vector_width(problem.bias, 0) : 8);
  given.constant_filter = problem.constant_filter;
  for (int axis = 0; axis < 3; ++axis)
    given.window[axis] = static_cast<int>(problem.w.shape[2 + axis]);
  if (problem.x.shape[1] < 8) given.few_channels = static_cast<int>(problem.x.shape[1]);
  given.epilogue = epilogue_of(problem, {});
  given.epilogue.residual = {};
  const int all_steps = filter_steps(problem.w);
  const auto all_tiles = divide_up<std::int64_t>(problem.y.shape[1], kernel::tile_channels);
  const auto all_positions =
      divide_up<std::int64_t>(task.image_positions(), kernel::tile_positions);

  std::vector<Tiles> found;
  const auto add_wave_tiles = [&](Tiles tiles) {
    kernel::HeldShape& shape = tiles.shape;
    for (const int channel_tiles : {1, 2, 3, 4, 6}) {
      shape.deal.tiles = channel_tiles;
      for (const int position_tiles : {1, 2, 3, 4, 5, 7}) {
        shape.position_tiles = position_tiles;
        if (channel_tiles * shape.channel_waves > all_tiles + all_tiles / 4 ||
            position_tiles * shape.position_waves > all_positions + all_positions / 4) {
          break;
        }
        if (Tiles laid = tiles; lay_out(laid, task, device)) found.push_back(laid);
      }
    }
  };
  for (const int parts : {1, 2, 3, 4, 6, 8, 12, 16}) {
    for (const int step_waves : {1, 2, 3, 4, 6, 8, 9, 12, 16}) {
      if (parts * step_waves > all_steps || all_steps > 16 * parts * step_waves ||
          (parts > 1 && 8 * parts > all_steps))
        continue;
      for (const int channel_waves : {1, 2, 4, 8}) {
        for (const int position_waves : {1, 2, 4, 8}) {
          Tiles tiles{given, parts};
          tiles.shape.position_waves = position_waves;
          tiles.shape.channel_waves = channel_waves;
          tiles.shape.step_waves = step_waves;
          if (tiles.shape.waves() <= 16) add_wave_tiles(tiles);
        }
      }
    }
  }
  std::ranges::stable_sort(found, {}, &Tiles::cycles);
  return found;
}

Recipe recipe_of(const Task& task, const Tiles& tiles) {
  const ConvProblem& problem = task.problem;
  const kernel::HeldShape& shape = tiles.shape;
  const ConvProblem written = shape.split ? partial_sums(problem) : problem;
  Recipe recipe{tiles.text()};
  std::vector<Slot> slots = problem.slots;
  slots[1] = pack_held_filter(recipe, problem, shape.deal,
                              tiles.channel_blocks * shape.channel_waves, tiles.steps());
  if (shape.split) slots[4] = recipe.reserve(written.y.bytes().size() * tiles.parts);
  slots.push_back(task.gate.slot);
  const kernel::HeldArgs args{.conv = position_args(written),
                              .terms = filter_terms(problem.w),
                              .channel_blocks = Divisor::of(tiles.channel_blocks),
                              .parts = Divisor::of(tiles.parts),
                              .image_rounds = Divisor::of(tiles.image_rounds),
                              .image_positions = static_cast<int>(task.image_positions()),
                              .rounds = static_cast<int>(tiles.image_rounds * task.images),
                              .round_step = tiles.round_blocks,
                              .part_stride = static_cast<int>(problem.y.elements()),
                              .gate_stride = static_cast<int>(task.gate.layout.strides[0])};
  const Kernel kernel{.file = "ops/conv/gpu_held_filter_kernel.h",
                      .function = "conv_held_filter",
                      .template_arguments = template_arguments(problem.x.dtype, shape),
                      .threads = 32 * shape.waves(),
                      .resident_blocks = tiles.resident_blocks,
                      .starts_early = true};
  recipe.launch(kernel, {tiles.blocks(), shape.shared_bytes()}, args, slots);
  if (shape.split) add_sum_of_parts(recipe, problem, tiles.parts, slots[4]);
  return recipe;
}

std::string refusal(const ConvProblem& problem, const DeviceInfo& device) {
  if (!device.matrix_tiles || element_bytes(problem.x.dtype) != 2)
    return "it needs 16-bit floats and NVIDIA's matrix tiles";
  if (std::string reason = gemm_refusal(problem); !reason.empty()) return reason;
  if (problem.groups > 1 || !problem.plain()) return "it takes only a plain, dense convolution";
  if (std::ranges::max(problem.axes, {}, &WindowAxis::window).window > kernel::widest_held_window)
    return "the filter is too wide";
  for (const Layout* layout : {&problem.y, &problem.residual}) {
    if (layout->present() && layout->shape[1] > 1 && layout->strides[1] != 1)
      return "the channels of y are not contiguous";
  }
  if (problem.bias.elements() > 1 && problem.bias.strides[0] != 1) return "the bias has gaps";
  if (conv_index_type(problem) != DType::int32 || problem.w.elements() > 1 << 24 ||
      problem.y.elements() > 1 << 30)
    return "a tensor is too large";
  // A window's offset and a tap's are kept apart, so each must fit, in depth too.
  Layout padded = problem.x;
  padded.shape[2] += problem.axes[0].before + problem.axes[0].after;
  if (!tiles_fit_32_bits({&padded}, problem.axes)) return "the padding is too deep";
  return "";
}

/// Past a few million products for each processor, staged tiles win. A filter with few outputs
/// leaves them nothing to share, and a gate costs them another pass.
std::string objection(const Task& task, const DeviceInfo& device) {
  const ConvProblem& problem = task.problem;
  if (!problem.constant_filter) return "it would pack the filter on each run";
  if (task.pixels != Pixels::windows && problem.y.shape[1] <= 32 && vector_width(problem.x, 1) == 8)
    return "";
  if (problem.x.shape[1] < 8 && problem.taps() > 16) return "most of its terms would be zeros";
  const double products = static_cast<double>(problem.y.elements()) * filter_steps(problem.w) *
                          kernel::step_terms / device.processors;
  const double most =
      task.pixels == Pixels::windows ? 3.4e6 : (task.gate.layout.present() ? 8e6 : 5.5e6);
  return products > most ? "staged tiles suit a layer this large" : "";
}

}  // namespace

Proposal offer_held_filter(const ConvProblem& whole, const Gate& gate, const DeviceInfo& device) {
  const std::optional<ConvProblem> points = as_pointwise(whole);
  Task task{points.value_or(whole), gate, Pixels::windows,
            gate.layout.present() ? whole.y.shape[0] : 1};
  const ConvProblem& problem = task.problem;
  if (const std::string reason = refusal(problem, device); !reason.empty())
    return {.objection = reason};
  if (points) {
    task.pixels = problem.positions() == problem.y.shape[4] ? Pixels::in_a_row : Pixels::anywhere;
  }
  if (gate.layout.present() &&
      (!points || whole.taps() > 1 || gate.layout.strides[1] != 1 || problem.x.strides[1] != 1))
    return refuse("a gate needs a filter of one tap, and contiguous channels");
  if (!fits_32_bits(gate.layout)) return refuse("the gate is too large");
  const auto list = [task, device] {
    std::vector<Tiles> found = find_tiles(task, device);
    if (found.empty()) return refuse("the filter does not fit in the registers");
    Proposal proposal;
    for (const Tiles& tiles : std::span(found).first(std::min<std::size_t>(found.size(), 4))) {
      proposal.recipes.push_back(recipe_of(task, tiles));
    }
    return proposal;
  };
  return {.objection = objection(task, device), .deferred = list};
}

Proposal gpu_held_filter(const ConvProblem& problem, const DeviceInfo& device) {
  return offer_held_filter(problem, {}, device);
}

}  // namespace stridon
