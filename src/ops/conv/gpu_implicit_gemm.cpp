#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_implicit_gemm_kernel.h"
#include "ops/conv/gpu_operands.h"
#include "ops/product_tiles.h"

namespace stridon {

Proposal gpu_implicit_gemm(const ConvProblem& whole, const DeviceInfo& device) {
  Proposal proposal{.objection = gemm_refusal(whole)};
  if (!proposal.objection.empty()) return proposal;
  ConvProblem problem = whole;
  Recipe packing;
  const int width = input_width(problem);
  vectorize_channels(packing, problem.x, problem.slots[0], problem.groups, width, device);
  vectorize_channels(packing, problem.w, problem.slots[1], 1, width, device,
                     problem.constant_filter);

  const Layout& y = problem.y;
  const int bytes = element_bytes(y.dtype);
  const bool last = is_channels_last(y);
  const std::int64_t positions = y.elements() / y.shape[1];
  const std::int64_t outputs = problem.group_outputs();
  const ProductSize size{last ? positions : outputs, last ? outputs : positions, problem.groups,
                         bytes, false};
  for (const ProductTiles& tiles : product_tiles(size, device)) {
    const kernel::ProductShape& shape = tiles.shape;
    const int run = shape.matrices ? 8 : 4;
    TileSize piece;
    if (last) {
      piece.channels = lowest_bit(shared_vector_width({&y, &problem.residual}, 1) | outputs | run);
    } else {
      piece.columns = std::min(vector_width(y, 4), run);
    }
    const kernel::GemmOutput output{epilogue_of(problem, piece), last,
                                    row_shape(y, piece.channels, piece.columns, piece.columns)};
    const Kernel kernel{
        "ops/conv/gpu_implicit_gemm_kernel.h", "conv_implicit_gemm",
        template_arguments(y.dtype, gemm_shape(problem, shape), output, conv_index_type(problem)),
        shape.threads(), tiles.resident_blocks};
    const kernel::GemmArgs args = gemm_args(problem, last ? shape.columns : shape.rows);
    const std::int64_t blocks =
        divide_up<std::int64_t>(positions, last ? shape.rows : shape.columns) *
        args.channel_tiles.value * problem.groups;
    Recipe& recipe = proposal.recipes.emplace_back(packing);
    recipe.summary = tiles.text();
    recipe.launch(kernel, {blocks, tiles.shared_bytes}, args, problem.slots);
  }
  return proposal;
}

}  // namespace stridon
