#include "core/layouts.h"
#include "ops/conv/gpu_depthwise_forms.h"
#include "ops/conv/gpu_depthwise_kernel.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_operands.h"

namespace stridon {
namespace {

constexpr int threads = 128;
constexpr int weight_registers = 56;
constexpr int input_registers = 144;

/// Else it is taken a row at a time.
bool holds_filter(const ConvProblem& problem, int channels) {
  return problem.axes[1].window * problem.axes[2].window * channels <= weight_registers ||
         problem.axes[1].spread > 1;
}

/// About how many elements a tile reads from one plane.
std::int64_t inputs_of(const ConvProblem& problem, TileSize size) {
  const auto along = [&](int axis, int outputs) {
    const WindowAxis& a = problem.axes[axis];
    return ((outputs - 1) * a.stride + (a.window - 1) * a.dilation) / a.spread + 1;
  };
  return along(1, size.rows) * along(2, size.columns) * size.channels;
}

std::string objection(const ConvProblem& problem, const DeviceInfo& device) {
  std::int64_t strides = 1;
  std::int64_t spreads = 1;
  for (const WindowAxis& axis : problem.axes) {
    strides *= axis.stride;
    spreads *= axis.spread;
  }
  if (widest_reach(problem) > 16) return "a tile's windows would share few loads";
  const Layout& y = problem.y;
  const bool matrices = uses_matrix_tiles(problem, device);
  std::int64_t most_taps = 9;
  if (!is_channels_last(y)) {
    // Planes cost the same for a spread input as for a whole one.
    if (spreads > 1) most_taps *= spreads;
    if (strides * spreads == 1 && (matrices || vector_width(problem.x, 4) < 4))
      return "staged planes suit these channels-first tensors";
  } else if (problem.group_outputs() * problem.group_inputs() > 1) {
    return "staged planes suit a multiplier";
  } else if (spreads > 1 && !matrices) {
    most_taps = 13 * spreads;
  } else if (strides * spreads > 1 || !matrices ||
             y.shape[1] * element_bytes(y.dtype) % kernel::sector_bytes != 0) {
    // Planes would stage more for each product, or write parts of sectors.
    most_taps = 27;
  }
  return problem.taps() > most_taps ? "staged planes suit a filter this large" : "";
}

bool copies_filter(const ConvProblem& problem, TileSize size) {
  return size.channels > vector_width(problem.w, 0);
}

Recipe tiled(ConvProblem problem, TileSize size, const DeviceInfo& device) {
  const auto height = static_cast<int>(problem.axes[1].window);
  const bool whole = holds_filter(problem, size.channels);
  Recipe recipe{size.text()};
  if (copies_filter(problem, size)) put_outputs_innermost(recipe, problem, device);
  const kernel::DepthwiseTile config{
      epilogue_of(problem, size),
      window_tile(problem.x, problem.y, problem.axes, size, whole ? height : 1),
      static_cast<int>(problem.group_inputs())};
  const Kernel kernel{
      .file = "ops/conv/gpu_depthwise_kernel.h",
      .function = "conv_depthwise",
      .template_arguments = template_arguments(problem.x.dtype, config, conv_index_type(problem)),
      .threads = threads,
      .resident_blocks = 3,
      .starts_early = is_brief(problem.operand_bytes(), device)};
  const kernel::ConvArgs args = conv_args(problem, size);
  recipe.launch(kernel, {divide_up<std::int64_t>(args.order.count, threads)}, args, problem.slots);
  return recipe;
}

}  // namespace

Proposal gpu_depthwise(const ConvProblem& whole, const DeviceInfo& device) {
  if (const std::string reason = depthwise_refusal(whole); !reason.empty())
    return {.objection = reason};
  ConvProblem problem = batch_as_rows(whole);
  problem.trim_filter();
  for (int axis = 1; axis < 3; ++axis) {
    const WindowAxis& a = problem.axes[axis];
    if (a.stride * a.spread > 4 || (a.window - 1) * a.dilation >= 64 ||
        (a.spread > 1 && a.window > 8))
      return refuse("the filter or the stride is too large to unroll");
  }
  if (problem.axes[0].window > 1 << 16) return refuse("the filter is too deep");

  const Layout& y = problem.y;
  const std::int64_t width = problem.axes[2].window;
  std::vector<TileSize> sizes;
  const auto offer = [&](int channels, int rows, int columns) {
    while (channels > 1 && width * channels > weight_registers) channels /= 2;
    if (!holds_filter(problem, channels)) rows = 1;
    // AMD's compiler loads all of a tile's inputs before it multiplies any.
    while (device.kind == DeviceKind::hip && rows > 1 &&
           inputs_of(problem, {channels, rows, columns}) > input_registers) {
      rows /= 2;
    }
    const bool vectors = channels == 1 && vector_width(problem.x, 4) > 1;
    const auto whole_periods = [&](int extent, int axis) {
      return round_up(extent, static_cast<int>(problem.axes[axis].spread));
    };
    const TileSize size{channels, whole_periods(even_tile(y.shape[3], rows), 1),
                        whole_periods(vectors ? columns : even_tile(y.shape[4], columns), 2)};
    if (!std::ranges::contains(sizes, size)) sizes.push_back(size);
  };
  if (is_channels_last(y)) {
    const int most = problem.group_outputs() * problem.group_inputs() == 1
                         ? shared_vector_width({&problem.x, &y, &problem.residual}, 1)
                         : 1;
    const int channels = std::min(most, 4);
    // Too few outputs to fill the device: what counts is how long one thread takes.
    if (const std::int64_t each = y.elements() / (std::int64_t{2} * threads * device.processors);
        each < 16) {
      offer(channels, each < 8 ? 1 : 2, 2);
    }
    if (!holds_filter(problem, channels)) {
      offer(channels, 1, 8);  // Only a wide tile shares the loads of a filter taken by rows.
    } else if (problem.axes[2].stride > 1) {
      offer(channels, 4, 2);
    } else if (problem.axes[2].spread > 1) {
      offer(std::min(most, 2), 4, 8);
    } else if (problem.taps() <= 9 && problem.axes[1].window > 1 && element_bytes(y.dtype) == 2) {
      offer(channels, 7, 2);
    }
    offer(channels, 4, 4);
    offer(channels, 2, 4);
  } else {
    if (width <= 3 || problem.axes[2].stride > 1) offer(1, 4, 4);
    offer(1, 7, width > 7 ? 16 : 8);
  }
  Proposal proposal{.objection = objection(problem, device)};
  for (const TileSize size : sizes) proposal.recipes.push_back(tiled(problem, size, device));
  if (proposal.objection.empty() && copies_filter(problem, sizes[0]) && !problem.constant_filter &&
      y.elements() < std::int64_t{4096} * device.processors) {
    proposal.objection = "the filter's copy would take much of the time";
  }
  return proposal;
}

}  // namespace stridon
