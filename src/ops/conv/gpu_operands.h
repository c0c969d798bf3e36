// The host's side of operands_kernel.h.

#pragma once

#include "ops/conv/operands_kernel.h"
#include "ops/conv/problem.h"
#include "ops/product_tiles.h"

namespace stridon {

/// Empty if the kernels take the problem.
std::string gemm_refusal(const ConvProblem& problem);

/// For the forward pass: empty unless a thread for each output is quicker than a product's tiles.
std::string objection_to_tiles(const ConvProblem& problem);

/// Gives the problem a copy of its filter with the output channels innermost.
void put_outputs_innermost(Recipe& recipe, ConvProblem& problem, const DeviceInfo& device);

/// Gives `layout` contiguous channels, in `groups` groups of whole vectors of `width`. Unless it
/// has them, that adds steps which copy it to the workspace, with zeros to fill each group.
void vectorize_channels(Recipe& recipe, Layout& layout, Slot& slot, std::int64_t groups, int width,
                        const DeviceInfo& device, bool constant_filter = false);

/// A problem on operands that may have been copied, and the steps that copy them.
struct CopiedOperands {
  ConvProblem problem;
  Recipe before{};
  Recipe after{};  ///< Copies `problem.y` to the real one.

  /// One phase of a spread width has no neighbouring results in a channels-first y, so this gives
  /// such a problem a channels-last one.
  void gather_phases(const DeviceInfo& device);
};

/// The vectors of input channels: 16 bytes, or 8 if those hold a group.
int input_width(const ConvProblem& problem);

/// How a tensor can be read where it lies.
struct Vectors {
  bool of_channels;  ///< Else they run along a row of positions, or a filter's output channels.
  int width;
};

/// For x or y. Windows that slide along a row leave no aligned vectors of positions.
Vectors map_vectors(const Layout& map, std::int64_t groups, bool by_windows = false);
Vectors input_vectors(const ConvProblem& problem);

/// A problem as the product reads it, and the steps that make the copies it reads.
struct GemmOperands {
  ConvProblem problem;
  Recipe copies;

  /// Adds a recipe for each of the tiles, or for only the best if better operands came before.
  void add_recipes(Proposal& proposal, const std::vector<ProductTiles>& tiles,
                   const std::function<void(Recipe&, const ProductTiles&)>& add_product) const;
};

/// What the kernel may assume, and so need not work out.
enum class GemmForm : std::uint8_t {
  windows,  ///< Nothing.
  points,   ///< The problem is a result of as_pointwise().
  rows,     ///< That, and each row of positions makes tiles of its own.
};

kernel::GemmShape gemm_shape(const ConvProblem& problem, const kernel::ProductShape& product,
                             int other_width, GemmForm form);

/// For tiles of `channels` output channels, and rows filled out to a multiple of positions.
kernel::GemmArgs gemm_args(const ConvProblem& problem, int channels, int row_multiple);

DType gemm_index_type(const ConvProblem& problem, const kernel::GemmArgs& args);

}  // namespace stridon
