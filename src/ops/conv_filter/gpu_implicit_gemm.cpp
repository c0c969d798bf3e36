#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_operands.h"
#include "ops/conv/pointwise.h"
#include "ops/conv_filter/gpu_implicit_gemm_kernel.h"
#include "ops/conv_filter/gpu_partials.h"

namespace stridon {
namespace {

/// Best first.
std::vector<GemmOperands> ways_to_read(const ConvProblem& given, const DeviceInfo& device) {
  const GemmOperands in_place{given, {"in place"}};
  GemmOperands copied{given, {"copied"}};
  ConvProblem& p = copied.problem;
  const int bytes = element_bytes(given.x.dtype);
  vectorize_channels(copied.copies, p.x, p.slots[0], p.groups, input_width(given), device);
  vectorize_channels(copied.copies, p.y, p.slots[4], p.groups, 16 / bytes, device);
  p.w.shape[0] = p.y.shape[1];
  p.w.shape[1] = p.x.shape[1] / p.groups;
  if (copied.copies.steps.empty()) return {in_place};

  const int width = std::min(input_vectors(given).width, map_vectors(given.y, given.groups).width);
  // With no matrix tiles, the copies' launches cost more than they save on a small problem.
  const bool small =
      bytes == 4 && given.positions() < 150'000 * device.processors / given.w.elements();
  return width >= 4 || small ? std::vector{in_place, copied} : std::vector{copied, in_place};
}

/// A part should be long enough to pay for its sums.
std::int64_t parts_limit(const ConvProblem& given) {
  return std::clamp<std::int64_t>(given.positions() / 64, 1, most_parts(given));
}

std::vector<ProductTiles> tiles_for(const ConvProblem& given, const ConvProblem& problem,
                                    const DeviceInfo& device) {
  const Vectors grad = map_vectors(problem.y, problem.groups);
  const Vectors x = input_vectors(problem);
  return product_tiles({.left = {given.group_outputs(), grad.of_channels, grad.width},
                        .right = {problem.terms(), x.of_channels, x.width},
                        .copies = given.groups * parts_limit(given),
                        .element_bytes = element_bytes(given.x.dtype),
                        .long_runs = false},
                       device);
}

/// `problem` is the `given` one, with the operands that the product reads.
void add_product(Recipe& recipe, const ConvProblem& given, const ConvProblem& problem,
                 GemmForm form, const ProductTiles& tiles, const DeviceInfo& device) {
  const kernel::ProductShape& product = tiles.shape;
  const std::int64_t columns = problem.terms();
  kernel::FilterGemmArgs args{
      gemm_args(problem, product.rows, form == GemmForm::rows ? product.depth : 1),
      kernel::Divisor::of(divide_up<std::int64_t>(columns, product.columns)), 0,
      given.group_inputs(), given.group_outputs()};
  const std::int64_t jobs = args.tap_tiles.value * args.gemm.channel_tiles.value * given.groups;
  const auto slices = divide_up<std::int64_t>(args.gemm.conv.order.count, product.depth);
  args.slices = divide_up(
      slices, share_out({.steps = slices,
                         .groups = jobs,
                         .places = std::int64_t{device.processors} * tiles.resident_blocks,
                         .most_parts = parts_limit(given),
                         .start = 12}));
  const auto parts = static_cast<int>(divide_up(slices, args.slices));
  const int stored = lowest_bit(given.group_inputs() | std::min(product.run(), 4));
  const kernel::GemmShape shape =
      gemm_shape(problem, product, map_vectors(problem.y, problem.groups).width, form);
  sum_in_parts(recipe, given, parts, device, [&](Slot sums, DType dtype) {
    const Kernel kernel{"ops/conv_filter/gpu_implicit_gemm_kernel.h", "conv_filter_implicit_gemm",
                        template_arguments(given.x.dtype, dtype, shape, stored,
                                           gemm_index_type(problem, args.gemm)),
                        product.threads(), tiles.resident_blocks};
    recipe.launch(kernel, {jobs * parts, tiles.shared_bytes}, args,
                  {problem.slots[0], problem.slots[4], sums});
  });
}

Proposal propose(const ConvProblem& given, GemmForm form, const DeviceInfo& device) {
  Proposal proposal{.objection = gemm_refusal(given)};
  if (!proposal.objection.empty()) return proposal;
  for (const GemmOperands& way : ways_to_read(given, device)) {
    way.add_recipes(proposal, tiles_for(given, way.problem, device),
                    [&](Recipe& recipe, const ProductTiles& tiles) {
                      add_product(recipe, given, way.problem, form, tiles, device);
                    });
  }
  return proposal;
}

}  // namespace

Proposal gpu_implicit_gemm(const FilterProblem& problem, const DeviceInfo& device) {
  return propose(problem.forward, GemmForm::windows, device);
}

Proposal gpu_pointwise(const FilterProblem& given, const DeviceInfo& device) {
  const std::optional<ConvProblem> problem = as_pointwise(given.forward);
  if (!problem) return refuse(not_pointwise);
  // Filling out a long row to whole slices adds little.
  return propose(*problem, problem->y.shape[4] >= 1024 ? GemmForm::rows : GemmForm::points, device);
}

}  // namespace stridon
