#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_operands.h"
#include "ops/conv_filter/gpu_implicit_gemm_kernel.h"
#include "ops/conv_filter/gpu_partials.h"
#include "ops/product_tiles.h"

namespace stridon {

Proposal gpu_implicit_gemm(const FilterProblem& whole, const DeviceInfo& device) {
  const ConvProblem& given = whole.forward;
  Proposal proposal{.objection = gemm_refusal(given)};
  if (!proposal.objection.empty()) return proposal;
  ConvProblem problem = given;
  Recipe packing;
  const int bytes = element_bytes(given.x.dtype);
  vectorize_channels(packing, problem.x, problem.slots[0], given.groups, input_width(given),
                     device);
  vectorize_channels(packing, problem.y, problem.slots[4], given.groups, 16 / bytes, device);
  problem.w.shape[0] = problem.y.shape[1];
  problem.w.shape[1] = problem.x.shape[1] / given.groups;

  const std::int64_t columns = problem.taps() * problem.group_inputs();
  const std::int64_t positions = given.y.elements() / given.y.shape[1];
  // A part should be long enough to pay for its sums.
  const std::int64_t parts_limit = std::clamp<std::int64_t>(positions / 256, 1, most_parts(given));
  const ProductSize size{given.group_outputs(), columns, given.groups * parts_limit, bytes, true};
  for (const ProductTiles& tiles : product_tiles(size, device)) {
    const kernel::ProductShape& shape = tiles.shape;
    kernel::FilterGemmArgs args{
        gemm_args(problem, shape.rows),
        kernel::Divisor::of(divide_up<std::int64_t>(columns, shape.columns)), 0,
        given.group_inputs(), given.group_outputs()};
    const std::int64_t jobs = args.tap_tiles.value * args.gemm.channel_tiles.value * given.groups;
    const auto slices = divide_up<std::int64_t>(positions, shape.depth);
    args.slices = divide_up(
        slices, share_out({.steps = slices,
                           .groups = jobs,
                           .places = std::int64_t{device.processors} * tiles.resident_blocks,
                           .most_parts = parts_limit,
                           .start = 12}));
    const auto parts = static_cast<int>(divide_up(slices, args.slices));
    const int stored = lowest_bit(given.group_inputs() | (shape.matrices ? 2 : 4));
    const Kernel kernel{"ops/conv_filter/gpu_implicit_gemm_kernel.h", "conv_filter_implicit_gemm",
                        template_arguments(given.x.dtype, gemm_shape(problem, shape), stored,
                                           conv_index_type(problem)),
                        shape.threads(), tiles.resident_blocks};
    Recipe& recipe = proposal.recipes.emplace_back(packing);
    recipe.summary = tiles.text();
    const Partials partials = reserve_partials(recipe, given, parts, true);
    recipe.launch(kernel, {jobs * parts, tiles.shared_bytes}, args,
                  {problem.slots[0], problem.slots[4], partials.slot});
    add_total(recipe, given, partials);
  }
  return proposal;
}

}  // namespace stridon
