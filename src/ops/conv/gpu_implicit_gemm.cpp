#include "ops/conv/gpu_implicit_gemm.h"

#include <algorithm>
#include <utility>

#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_implicit_gemm_kernel.h"
#include "ops/conv/gpu_parts.h"
#include "ops/conv/phases.h"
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

std::int64_t terms_of(const ConvProblem& problem) {
  return problem.taps() * problem.group_inputs();
}

/// Into how many parts the sums are worth splitting, if the device has room for them all.
std::int64_t most_parts(const ConvProblem& problem, std::int64_t room, const DeviceInfo& device) {
  const int depth =
      element_bytes(problem.x.dtype) == 2 && multiplies_on_matrices(2, device) ? 64 : 16;
  const std::int64_t slices = terms_of(problem) / depth;
  if (slices < fewest_split_slices) return 1;
  return std::clamp<std::int64_t>(room / (4 * problem.y.elements()), 1, slices / 4);
}

std::vector<ProductTiles> tiles_for(const ConvProblem& problem, GemmForm form, std::int64_t parts,
                                    const DeviceInfo& device) {
  const Vectors x = input_vectors(problem);
  const Vectors w = filter_vectors(problem);
  const std::int64_t positions = form == GemmForm::rows ? problem.y.shape[4] : problem.positions();
  ProductSize size{.left = {problem.group_outputs(), !w.of_channels, w.width},
                   .right = {positions, !x.of_channels, x.width},
                   .copies = problem.groups * (problem.positions() / positions) * parts,
                   .element_bytes = element_bytes(problem.x.dtype),
                   .long_runs = true};
  if (is_channels_last(problem.y)) std::swap(size.left, size.right);
  return product_tiles(size, device);
}

kernel::GemmOutput output_of(const ConvProblem& problem, bool last, int run) {
  const Layout& y = problem.y;
  TileSize piece;
  if (last) {
    piece.channels =
        lowest_bit(shared_vector_width({&y, &problem.residual}, 1) | problem.group_outputs() | run);
  } else {
    piece.columns = std::min(vector_width(y, 4), run);
  }
  return {epilogue_of(problem, piece), last,
          row_shape(y, piece.channels, piece.columns, piece.columns)};
}

void add_product(Recipe& recipe, const ConvProblem& problem, GemmForm form,
                 const ProductTiles& tiles, std::int64_t most_parts, const DeviceInfo& device) {
  const kernel::ProductShape& product = tiles.shape;
  const bool last = is_channels_last(problem.y);
  kernel::GemmShape shape = gemm_shape(problem, product, filter_vectors(problem).width, form);
  shape.by_taps = form == GemmForm::windows && problem.group_inputs() % product.depth == 0;
  const int positions = last ? product.rows : product.columns;
  const auto args_for = [&](const ConvProblem& written) {
    return gemm_args(written, last ? product.columns : product.rows,
                     form == GemmForm::rows ? positions : 1);
  };
  const kernel::GemmArgs whole = args_for(problem);
  const std::int64_t jobs = divide_up<std::int64_t>(whole.conv.order.count, positions) *
                            whole.channel_tiles.value * problem.groups;

  const std::int64_t places = std::int64_t{device.processors} * tiles.resident_blocks;
  const std::int64_t terms = terms_of(problem);
  const auto part_terms = round_up<std::int64_t>(
      divide_up(terms, std::clamp<std::int64_t>(places / jobs, 1, most_parts)), product.depth);
  const auto parts = static_cast<int>(divide_up(terms, part_terms));
  const ConvProblem written = parts > 1 ? partial_sums(problem) : problem;
  std::vector<Slot> slots = problem.slots;
  if (parts > 1) slots[4] = recipe.reserve(written.y.bytes().size() * parts);

  const kernel::ImplicitGemmArgs args{args_for(written), kernel::Divisor::of(parts), part_terms,
                                      written.y.elements()};
  const Kernel kernel{
      "ops/conv/gpu_implicit_gemm_kernel.h", "conv_implicit_gemm",
      template_arguments(problem.x.dtype, written.y.dtype, shape,
                         output_of(written, last, product.run()), gemm_index_type(problem, whole)),
      product.threads(), tiles.resident_blocks};
  recipe.launch(kernel, {jobs * parts, tiles.shared_bytes}, args, slots);
  if (parts == 1) return;
  add_sum_of_parts(recipe, problem, parts, slots[4]);
  recipe.summary += formatted(", in {} parts", parts);
}

/// `room` is the bytes that the parts of its sums may take.
Proposal propose(const ConvProblem& problem, GemmForm form, std::int64_t room,
                 const DeviceInfo& device) {
  Proposal proposal{.objection = gemm_refusal(problem)};
  if (!proposal.objection.empty()) return proposal;
  const auto offer = [&](const GemmOperands& way, std::int64_t parts) {
    way.add_recipes(proposal, tiles_for(way.problem, form, parts, device),
                    [&](Recipe& recipe, const ProductTiles& tiles) {
                      add_product(recipe, way.problem, form, tiles, parts, device);
                    });
  };
  const std::int64_t parts = most_parts(problem, room, device);
  for (const GemmOperands& way : ways_to_read(problem, device)) offer(way, parts);
  if (std::ranges::all_of(proposal.recipes, &Recipe::workspace_bytes))
    offer({problem, {"in place"}}, 1);
  proposal.objection = objection_to_tiles(problem);
  return proposal;
}

/// A launch for each phase of a spread input, none of which multiplies the gaps in it.
Recipe phase_by_phase(const ConvProblem& given, std::int64_t count, const DeviceInfo& device) {
  CopiedOperands operands{given};
  ConvProblem& problem = operands.problem;
  vectorize_channels(operands.before, problem.x, problem.slots[0], problem.groups,
                     input_width(given), device);
  // Groups that were filled out need the filter to match.
  vectorize_channels(operands.before, problem.w, problem.slots[1], 1, input_width(given), device,
                     given.constant_filter);
  operands.gather_phases(device);
  const std::vector<Slot> slots = std::exchange(problem.slots, conv_slots());
  const Recipe phases =
      by_phases(problem, device, [&](const ConvProblem& phase) {
        return propose(phase, GemmForm::windows, 2 * partial_bytes / count, device);
      }).recipes.at(0);
  Recipe recipe = operands.before;
  recipe.summary = phases.summary;
  recipe.append(phases, slots, {slots[4]});
  recipe.append(operands.after, {slots[4]}, {given.slots[4]});
  return recipe;
}

}  // namespace

Proposal gemm_proposal(const ConvProblem& problem, GemmForm form, const DeviceInfo& device) {
  return propose(problem, form, partial_bytes, device);
}

Proposal gpu_implicit_gemm(const ConvProblem& problem, const DeviceInfo& device) {
  Proposal proposal = gemm_proposal(problem, GemmForm::windows, device);
  std::int64_t phases = 1;
  for (const WindowAxis& a : problem.axes) phases *= std::min<std::int64_t>(a.spread, 64);
  if (proposal.recipes.empty() || phases == 1 || phases > 27) return proposal;
  // They pay once each has about as much work as its launches cost.
  const bool matrices = multiplies_on_matrices(element_bytes(problem.x.dtype), device);
  // A tile multiplies no fewer output channels than this.
  const std::int64_t outputs = std::max<std::int64_t>(problem.group_outputs(), 16);
  const double products = static_cast<double>(problem.positions() * problem.groups) *
                          static_cast<double>(outputs * terms_of(problem));
  const bool pays =
      products > static_cast<double>(phases * device.processors) * (matrices ? 8e6 : 1e6);
  proposal.recipes.insert(pays ? proposal.recipes.begin() : proposal.recipes.end(),
                          phase_by_phase(problem, phases, device));
  return proposal;
}

}  // namespace stridon
