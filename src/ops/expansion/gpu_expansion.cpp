#include <cmath>

#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_operands.h"
#include "ops/conv/held_filter.h"
#include "ops/expansion/gpu_expansion_kernel.h"
#include "ops/expansion/problem.h"

namespace stridon {
namespace {

using kernel::Divisor;

constexpr int block_waves = 4;
constexpr int most_steps = 8;
constexpr const char* kernel_file = "ops/expansion/gpu_expansion_kernel.h";

struct Bands {
  kernel::ExpansionShape shape;
  int shares;
  int strips;
  int strip_columns;
  int count;  ///< In a strip.
  int rows;
  int waves;
  int resident_blocks;
  double cycles;

  int parts() const { return strips * count; }
  std::string text() const {
    return formatted("{} channels of {} x {}{}", 8 * shape.channels(), rows, strip_columns,
                     shape.rows != 0 ? ", unrolled" : "");
  }
};

int registers_of(const kernel::ExpansionShape& shape) {
  const int floats = shape.window * shape.window + 2 + 2 * shape.pixel_tiles() +
                     shape.open_rows() * shape.columns + shape.inputs() + shape.window;
  return floats * shape.channels() +
         (8 * shape.deal.tiles + 4 * shape.pixel_tiles()) * shape.steps + 24;
}

double instructions_of(kernel::Activation activation) {
  if (activation == kernel::Activation::gelu) return 11;
  return activation >= kernel::Activation::sigmoid ? 7 : 2;
}

/// In the cycles of one processor.
double estimate(const Bands& bands, const DeviceInfo& device) {
  const kernel::ExpansionShape& shape = bands.shape;
  const double inputs = (bands.rows - 1) * shape.stride + shape.window;
  const double loads = shape.pixel_tiles() * shape.steps;
  const double traded = std::max(shape.window - shape.stride, 0) * shape.channels();
  const double outputs = shape.columns * shape.channels();
  const double summed = shape.rows != 0 ? bands.rows : inputs / shape.stride;
  const double instructions =
      150 + 3.0 * shape.window * shape.window * shape.deal.tiles +
      inputs * (15 + loads * (4 + 6 * shape.deal.tiles) + 2 * traded +
                shape.inputs() * shape.channels() * instructions_of(shape.activations[0])) +
      summed * outputs * shape.window * shape.window +
      bands.rows * (outputs * (instructions_of(shape.activations[1]) + 1) + 3 * shape.columns);
  const double accesses = inputs * (8 * loads + 2 * traded) + 4.0 * bands.rows * shape.columns +
                          8 * shape.steps * shape.deal.tiles + shape.window * shape.window;
  const double blocks =
      std::ceil(static_cast<double>(bands.waves) / block_waves / device.processors);
  const double rounds = std::ceil(blocks / bands.resident_blocks);
  const double waiting = 500 * (shape.rows != 0 ? std::ceil(inputs * loads / 16) : 1 + inputs / 2);
  // Long straight code, which each wave runs just once, is slow to fetch.
  const double issuing = instructions * (shape.rows != 0 && rounds > 1 ? 1.2 : 1);
  return std::hypot(blocks * std::max(issuing, block_waves * accesses),
                    rounds * (1.5 * instructions + waiting)) +
         (shape.means == 2 ? 1800 : 0);
}

/// Adds the heights of band for `bands`, which has its channels and its strips.
void add_heights(std::vector<Bands>& found, Bands bands, const ExpansionProblem& problem,
                 const DeviceInfo& device) {
  const Layout& y = problem.depthwise.y;
  const auto height = static_cast<int>(y.shape[3]);
  const int registers = round_up(registers_of(bands.shape), 8);
  if (registers > 240) return;
  for (int rows = 1; rows <= height; rows = rows < 8 ? rows + 1 : 2 * rows - 2) {
    bands.rows = 2 * rows > height ? height : even_tile(height, rows);
    if (!found.empty() && rows > 1 && found.back().rows == bands.rows) continue;
    bands.count = divide_up(height, bands.rows);
    bands.waves = static_cast<int>(y.shape[0]) * bands.parts() * bands.shares;
    bands.shape.means = problem.means.present() ? std::min(bands.parts(), 2) : 0;
    const int blocks = divide_up(bands.waves, block_waves * device.processors);
    const int fitting = 65536 / (32 * block_waves * registers);
    for (const bool unrolled : {false, true}) {
      if (unrolled ? bands.rows > 4 : bands.rows == 1 && height > 1) continue;
      bands.shape.rows = unrolled ? bands.rows : 0;
      bands.resident_blocks = std::min(fitting, blocks + 1);
      bands.cycles = estimate(bands, device);
      found.push_back(bands);
    }
  }
}

std::vector<Bands> find_bands(const ExpansionProblem& problem, const DeviceInfo& device) {
  const ConvProblem& depthwise = problem.depthwise;
  const WindowAxis& across = depthwise.axes[2];
  Bands bands{};
  kernel::ExpansionShape& shape = bands.shape;
  shape.steps = filter_steps(problem.expand.w);
  shape.whole_steps = problem.expand.x.shape[1] % kernel::step_terms == 0;
  shape.window = static_cast<int>(across.window);
  shape.stride = static_cast<int>(across.stride);
  shape.activations[0] = static_cast<kernel::Activation>(problem.expand.activation);
  shape.activations[1] = static_cast<kernel::Activation>(depthwise.activation);
  const int halo = shape.window - shape.stride;

  std::vector<Bands> found;
  for (shape.deal.tiles = 1; shape.deal.tiles <= 2; ++shape.deal.tiles) {
    bands.shares = divide_up(static_cast<int>(depthwise.y.shape[1]), 8 * shape.channels());
    for (shape.columns = 1; shape.inputs() <= 10; ++shape.columns) {
      const bool whole = 4 * shape.inputs() >= across.input && 4 * shape.columns >= across.output &&
                         across.before <= std::min(halo, shape.inputs());
      shape.lead = whole ? static_cast<int>(across.before) : 0;
      bands.strip_columns = whole ? 4 * shape.columns : (4 * shape.inputs() - halo) / shape.stride;
      if (bands.strip_columns < 1) continue;
      bands.strips = divide_up(static_cast<int>(across.output), bands.strip_columns);
      add_heights(found, bands, problem, device);
      if (whole && shape.inputs() > 1) break;
    }
  }
  std::ranges::stable_sort(found, {}, &Bands::cycles);
  return found;
}

void add_means(Recipe& recipe, const ExpansionProblem& problem, int parts, Slot sums) {
  const Layout& means = problem.means;
  const int lanes = std::min(power_of_two(divide_up(parts, 8)), 32);
  const kernel::MeansArgs args{Divisor::of(means.shape[1]), static_cast<int>(means.elements()),
                               parts, static_cast<int>(means.strides[0])};
  const Kernel kernel{.file = kernel_file,
                      .function = "expansion_means",
                      .template_arguments = template_arguments(means.dtype, lanes),
                      .threads = 128,
                      .starts_early = true};
  recipe.launch(kernel, {divide_up(args.count * lanes, kernel.threads)}, args,
                {sums, problem.means_slot});
}

Recipe recipe_of(ExpansionProblem problem, const Bands& bands, const DeviceInfo& device) {
  auto& [expand, depthwise, means, means_slot] = problem;
  const Layout& x = expand.x;
  const Layout& y = depthwise.y;
  const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
  const kernel::ExpansionArgs args{
      .shares = Divisor::of(bands.shares),
      .strips = Divisor::of(bands.strips),
      .bands = Divisor::of(bands.count),
      .waves = bands.waves,
      .band_rows = bands.rows,
      .strip_columns = bands.strip_columns,
      .inputs = {narrow(x.shape[3]), narrow(x.shape[4])},
      .outputs = {narrow(y.shape[3]), narrow(y.shape[4])},
      .before = {narrow(depthwise.axes[1].before), narrow(depthwise.axes[2].before)},
      .x_channels = narrow(x.shape[1]),
      .channels = narrow(y.shape[1]),
      .x_strides = {narrow(x.strides[0]), narrow(x.strides[3]), narrow(x.strides[4])},
      .y_strides = {narrow(y.strides[0]), narrow(y.strides[3]), narrow(y.strides[4])},
      .means_stride = narrow(means.strides[0]),
      .negative_slopes = {expand.negative_slope, depthwise.negative_slope},
      .plane_share = 1.0F / static_cast<float>(y.shape[3] * y.shape[4])};

  Recipe recipe{bands.text()};
  const Slot packed =
      pack_held_filter(recipe, expand, bands.shape.deal, bands.shares, bands.shape.steps);
  put_outputs_innermost(recipe, depthwise, device);
  const bool in_parts = bands.shape.means == 2;
  const Slot sums = in_parts ? recipe.reserve(4 * means.elements() * bands.parts()) : Slot{};
  const Kernel kernel{.file = kernel_file,
                      .function = "expand_depthwise",
                      .template_arguments = template_arguments(x.dtype, bands.shape),
                      .threads = 32 * block_waves,
                      .resident_blocks = bands.resident_blocks,
                      .starts_early = is_brief(x.bytes().size() + y.bytes().size(), device)};
  recipe.launch(kernel, {divide_up(bands.waves, block_waves)}, args,
                {expand.slots[0], packed, expand.slots[2], depthwise.slots[1], depthwise.slots[2],
                 depthwise.slots[4], means_slot, sums});
  if (in_parts) add_means(recipe, problem, bands.parts(), sums);
  return recipe;
}

std::string refusal(const ExpansionProblem& problem, const DeviceInfo& device) {
  const auto& [expand, depthwise, means, means_slot] = problem;
  if (!device.matrix_tiles || element_bytes(expand.x.dtype) != 2)
    return "it needs 16-bit floats and NVIDIA's matrix tiles";
  if (expand.x.elements() == 0 || depthwise.empty()) return "a tensor is empty";
  const auto is_point = [](const WindowAxis& a) {
    return a.window == 1 && a.stride == 1 && a.before == 0 && a.after == 0;
  };
  if (expand.groups > 1 || !std::ranges::all_of(expand.axes, is_point) ||
      depthwise.group_inputs() * depthwise.group_outputs() > 1 || expand.residual.present() ||
      depthwise.residual.present() || expand.activation == Activation::sigmoid) {
    return "the convolutions are of other kinds";
  }
  const auto& [depth, down, across] = depthwise.axes;
  if (depthwise.deep() || !depthwise.plain() || down.window != across.window ||
      down.stride != across.stride || down.dilation * across.dilation > 1 || across.window > 7 ||
      across.stride > std::min<std::int64_t>(across.window, 2)) {
    return "the depthwise filter is not a small square";
  }
  if (filter_steps(expand.w) > most_steps) return "there are too many input channels";
  const auto has_vectors = [](const Layout& layout, int axis) {
    return !layout.present() || vector_width(layout, axis) >= 4;
  };
  if (vector_width(expand.x, 1) < 8 || !has_vectors(depthwise.y, 1) || !has_vectors(means, 1) ||
      !has_vectors(expand.bias, 0) || !has_vectors(depthwise.bias, 0)) {
    return "the channels are not aligned vectors";
  }
  if (conv_index_type(expand) != DType::int32 || conv_index_type(depthwise) != DType::int32 ||
      !fits_32_bits(means))
    return "a tensor is too large";
  return "";
}

}  // namespace

Proposal offer_expansion(const ExpansionProblem& problem, const DeviceInfo& device) {
  Proposal proposal{.objection = refusal(problem, device)};
  if (!proposal.objection.empty()) return proposal;
  std::vector<Bands> found = find_bands(problem, device);
  if (found.empty()) return refuse("no band fits in the registers");
  for (const Bands& bands : std::span(found).first(std::min<std::size_t>(found.size(), 6))) {
    proposal.recipes.push_back(recipe_of(problem, bands, device));
  }
  return proposal;
}

}  // namespace stridon
