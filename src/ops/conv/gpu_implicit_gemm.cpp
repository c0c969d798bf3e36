#include "ops/conv/gpu_implicit_gemm.h"

#include <algorithm>
#include <utility>

#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_gemm_phases.h"
#include "ops/conv/gpu_implicit_gemm_kernel.h"
#include "ops/conv/gpu_parts.h"
#include "ops/product_tiles.h"
#include "ops/relayout/problem.h"

namespace stridon {
namespace {

// For the parts of sums, which then stay in the second-level cache.
constexpr std::int64_t partial_bytes = 16 << 20;
// Shorter sums do not repay the second launch.
constexpr int fewest_split_slices = 20;

Vectors filter_vectors(const ConvProblem& problem) {
  const Layout& w = problem.w;
  const int outputs = lowest_bit(vector_width(w, 0) | problem.group_outputs());
  return outputs > 1 ? Vectors{false, outputs} : Vectors{true, vector_width(w, 1)};
}

/// With a copy of the filter in which output channels are contiguous. A thread that multiplies on
/// its own then holds one term's weights at a time, not four.
GemmOperands with_filter_across(const ConvProblem& given, const DeviceInfo& device) {
  GemmOperands way{given, {"w copied"}};
  ConvProblem& p = way.problem;
  p.w = dense_layout(p.w.dtype, p.w.shape, {2, 3, 4, 1, 0});
  canonicalize(p.w);
  p.slots[1] = way.copies.reserve_for_filter(p.w.bytes().size(), p.constant_filter);
  way.copies.append(relayout_recipe(given.w, p.w, device), {given.slots[1]}, {p.slots[1]});
  return way;
}

/// Best first.
std::vector<GemmOperands> ways_to_read(const ConvProblem& given, const DeviceInfo& device) {
  const int bytes = element_bytes(given.x.dtype);
  const int width = input_width(given);
  const auto copying = [&](bool input, int filter_width) {
    GemmOperands way{given, {input ? "x copied" : "w copied"}};
    ConvProblem& p = way.problem;
    if (input) vectorize_channels(way.copies, p.x, p.slots[0], p.groups, width, device);
    vectorize_channels(way.copies, p.w, p.slots[1], 1, filter_width, device, p.constant_filter);
    return way;
  };
  std::vector<GemmOperands> ways{{given, {"in place"}}};
  const Vectors w = filter_vectors(given);
  const bool pays_to_copy = w.width < width || given.constant_filter || given.positions() >= 8192;
  if (bytes == 4 && given.group_outputs() % 4 == 0 && (w.of_channels || w.width < 4)) {
    ways.insert(pays_to_copy ? ways.begin() : ways.end(), with_filter_across(given, device));
  } else if (w.width < width) {
    GemmOperands way = copying(false, lowest_bit(given.group_inputs() | width));
    if (!way.copies.steps.empty()) ways.insert(ways.begin(), std::move(way));
  }
  const Vectors x = input_vectors(given);
  if (x.of_channels && x.width >= width) return ways;
  // A product with no matrix tiles hides the cost of reading elements one by one.
  const bool good_in_place = !x.of_channels && (x.width >= 4 || bytes == 4);
  ways.insert(good_in_place ? ways.end() : ways.begin(), copying(true, width));
  return ways;
}

/// Into how many parts the sums are worth splitting, if the device has room for them all.
std::int64_t useful_parts(const ConvProblem& problem, const DeviceInfo& device) {
  const int depth =
      element_bytes(problem.x.dtype) == 2 && multiplies_on_matrices(2, device) ? 64 : 16;
  const std::int64_t slices = GemmPhases(problem).largest.terms() / depth;
  if (slices < fewest_split_slices) return 1;
  return std::clamp<std::int64_t>(partial_bytes / (4 * problem.y.elements()), 1, slices / 4);
}

std::vector<ProductTiles> tiles_for(const ConvProblem& problem, GemmForm form, std::int64_t parts,
                                    const DeviceInfo& device) {
  const Vectors x = input_vectors(problem);
  const Vectors w = filter_vectors(problem);
  const GemmPhases phases(problem);
  const std::int64_t all = phases.largest.positions();
  const std::int64_t positions = form == GemmForm::rows ? problem.y.shape[4] : all;
  ProductSize size{.left = {problem.group_outputs(), !w.of_channels, w.width},
                   .right = {positions, !x.of_channels, x.width},
                   .copies = problem.groups * (all / positions) * phases.count() * parts,
                   .element_bytes = element_bytes(problem.x.dtype),
                   .long_runs = true};
  if (is_channels_last(problem.y)) std::swap(size.left, size.right);
  return product_tiles(size, device);
}

kernel::GemmOutput output_of(const ConvProblem& problem, bool last, int run,
                             const std::array<int, 3>& phases) {
  const Layout& y = problem.y;
  TileSize piece;
  if (last) {
    piece.channels =
        lowest_bit(shared_vector_width({&y, &problem.residual}, 1) | problem.group_outputs() | run);
  } else if (phases[2] == 1) {
    piece.columns = std::min(vector_width(y, 4), run);
  }
  return {epilogue_of(problem, piece),
          last,
          row_shape(y, piece.channels, piece.columns, piece.columns),
          {phases[0], phases[1], phases[2]}};
}

void add_product(Recipe& recipe, const ConvProblem& problem, GemmForm form,
                 const ProductTiles& tiles, std::int64_t most_parts, const DeviceInfo& device) {
  const kernel::ProductShape& product = tiles.shape;
  const GemmPhases phases(problem);
  const bool last = is_channels_last(problem.y);
  kernel::GemmShape shape = gemm_shape(problem, product, filter_vectors(problem).width, form);
  shape.by_taps = form == GemmForm::windows && problem.group_inputs() % product.depth == 0;
  if (phases.count() > 1) std::ranges::fill(shape.spread, 1);
  const int positions = last ? product.rows : product.columns;
  kernel::GemmArgs gemm = gemm_args(phases.largest, last ? product.columns : product.rows,
                                    form == GemmForm::rows ? positions : 1);
  const std::int64_t jobs = divide_up<std::int64_t>(gemm.conv.order.count, positions) *
                            gemm.channel_tiles.value * problem.groups * phases.count();

  const std::int64_t places = std::int64_t{device.processors} * tiles.resident_blocks;
  const std::int64_t terms = phases.largest.terms();
  const auto part_terms = round_up<std::int64_t>(
      divide_up(terms, std::clamp<std::int64_t>(places / jobs, 1, most_parts)), product.depth);
  const auto parts = static_cast<int>(divide_up(terms, part_terms));
  const ConvProblem written = parts > 1 ? partial_sums(problem) : problem;
  std::vector<Slot> slots = problem.slots;
  if (parts > 1) slots[4] = recipe.reserve(written.y.bytes().size() * parts);
  gemm.conv.y = volume_of(written.y);

  const Kernel kernel{"ops/conv/gpu_implicit_gemm_kernel.h", "conv_implicit_gemm",
                      template_arguments(problem.x.dtype, written.y.dtype, shape,
                                         output_of(written, last, product.run(), phases.counts),
                                         gemm_index_type(problem, gemm)),
                      product.threads(), tiles.resident_blocks};
  const Grid grid{jobs * parts, tiles.shared_bytes};
  kernel::PhasedGemmArgs args{{gemm, kernel::Divisor::of(parts), part_terms, written.y.elements()},
                              {}};
  if (phases.count() > 1) {
    std::ranges::copy(phases.table, args.phases);
    recipe.launch(kernel, grid, args, slots);
    recipe.summary += formatted(", in {} phases", phases.count());
  } else {
    recipe.launch<kernel::ImplicitGemmArgs>(kernel, grid, args, slots);
  }
  if (parts == 1) return;
  add_sum_of_parts(recipe, problem, parts, slots[4]);
  recipe.summary += formatted(", in {} parts", parts);
}

}  // namespace

Proposal gemm_proposal(const ConvProblem& problem, GemmForm form, const DeviceInfo& device) {
  Proposal proposal{.objection = gemm_refusal(problem)};
  if (!proposal.objection.empty()) return proposal;
  const auto offer = [&](const GemmOperands& way, std::int64_t parts) {
    way.add_recipes(proposal, tiles_for(way.problem, form, parts, device),
                    [&](Recipe& recipe, const ProductTiles& tiles) {
                      add_product(recipe, way.problem, form, tiles, parts, device);
                    });
  };
  const std::int64_t parts = useful_parts(problem, device);
  for (const GemmOperands& way : ways_to_read(problem, device)) offer(way, parts);
  if (std::ranges::all_of(proposal.recipes, &Recipe::workspace_bytes))
    offer({problem, {"in place"}}, 1);
  proposal.objection = objection_to_tiles(problem);
  return proposal;
}

Proposal gpu_implicit_gemm(const ConvProblem& problem, const DeviceInfo& device) {
  Proposal proposal = gemm_proposal(problem, GemmForm::windows, device);
  CopiedOperands gathered{problem};
  gathered.gather_phases(device);
  if (proposal.recipes.empty() || gathered.after.steps.empty()) return proposal;
  const std::vector<Slot> slots = std::exchange(gathered.problem.slots, conv_slots());
  const Recipe product = gemm_proposal(gathered.problem, GemmForm::windows, device).recipes.at(0);
  Recipe recipe = gathered.before;
  recipe.summary = product.summary + ", through a channels-last y";
  recipe.append(product, slots, {slots[4]});
  recipe.append(gathered.after, {slots[4]}, {problem.slots[4]});
  // Scattered stores cost more than the copy unless they fill much of each sector.
  const bool pays = element_bytes(problem.y.dtype) == 2 || problem.axes[2].spread > 2;
  proposal.recipes.insert(proposal.recipes.begin() + (pays ? 0 : 1), std::move(recipe));
  return proposal;
}

}  // namespace stridon
