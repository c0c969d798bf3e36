#include "ops/product_tiles.h"

#include "ops/launch.h"
#include "ops/matrix_cores.h"

namespace stridon {
namespace {

struct Tile {
  int rows;
  int columns;
  int own_rows;
  int own_columns;
  int resident_blocks;
};

constexpr auto matrix_tiles = std::to_array<Tile>({{128, 128, 64, 64, 2},
                                                   {256, 64, 64, 64, 2},
                                                   {64, 256, 64, 64, 2},
                                                   {128, 64, 64, 32, 3},
                                                   {64, 128, 64, 32, 3},
                                                   {64, 64, 32, 32, 4},
                                                   {128, 32, 32, 32, 4},
                                                   {32, 128, 32, 32, 4},
                                                   {16, 128, 16, 32, 4}});
constexpr auto thread_tiles = std::to_array<Tile>({{128, 64, 8, 8, 3},
                                                   {64, 128, 8, 8, 3},
                                                   {64, 64, 4, 8, 4},
                                                   {128, 16, 4, 4, 4},
                                                   {16, 128, 4, 4, 4}});

constexpr std::size_t offered = 4;

/// A thread's copies are unrolled, and one along the depth keeps its line's place in registers.
bool has_few_copies(const kernel::ProductShape& shape, int extent, const ProductOperand& operand) {
  const int copies = extent * shape.depth / operand.width / shape.threads();
  return copies <= (operand.across || operand.width >= 4 ? 32 : 16);
}

/// AMD's fragments come in pairs of 32 lines, and WMMA's operands take four times the registers.
bool suits(const Tile& tile, kernel::Cores cores) {
  if (cores == kernel::Cores::none) return true;
  return tile.own_rows % 32 == 0 &&
         (cores != kernel::Cores::wmma || tile.own_rows * tile.own_columns <= 64 * 32);
}

}  // namespace

bool multiplies_on_matrices(int element_bytes, const DeviceInfo& device) {
  return (device.matrix_tiles && element_bytes == 2) ||
         cores_for(element_bytes, device) != kernel::Cores::none;
}

std::string ProductTiles::text() const {
  return formatted("tiles of {} x {} x {}, {}", shape.rows, shape.columns, shape.depth,
                   shape.matrices ? "on matrix tiles" : "with no matrix tiles");
}

std::vector<ProductTiles> product_tiles(const ProductSize& size, const DeviceInfo& device) {
  const bool matrices = multiplies_on_matrices(size.element_bytes, device);
  const kernel::Cores cores = cores_for(size.element_bytes, device);
  const bool deep = matrices && size.element_bytes == 2;
  std::vector<ProductTiles> found;
  for (const Tile& tile : matrices ? std::span<const Tile>(matrix_tiles) : thread_tiles) {
    if (!suits(tile, cores)) continue;
    for (const int depth : {64, 32, 16}) {
      // Longer lines take fewer requests to the cache. Lines that run across are long already.
      if ((depth == 16) == deep || (depth == 64 && size.right.across)) continue;
      kernel::ProductShape shape{
          .matrices = matrices,
          .cores = cores,
          .left_across = size.left.across,
          .right_across = size.right.across,
          .long_runs = size.long_runs,
          .rows = tile.rows,
          .columns = tile.columns,
          .depth = depth,
          .own_rows = tile.own_rows,
          .own_columns = tile.own_columns,
          // AMD's copies end before they return, so no more are ever on their way.
          .stages = device.kind == DeviceKind::hip ? 2 : 4};
      if (!has_few_copies(shape, tile.rows, size.left) ||
          !has_few_copies(shape, tile.columns, size.right))
        continue;
      const auto bytes = [&] { return shape.stages * shape.stage_bytes(size.element_bytes); };
      const auto room = [&] { return blocks_in_shared_memory(bytes(), device); };
      while (shape.stages > 2 && room() < tile.resident_blocks) --shape.stages;
      if (room() > 0) found.push_back({shape, bytes(), std::min(room(), tile.resident_blocks)});
    }
  }
  // The busiest processor's products, and its operands, each worth about this many products.
  const int operand_cost = matrices ? 64 : 16;
  std::ranges::stable_sort(found, {}, [&](const ProductTiles& tiles) {
    const kernel::ProductShape& shape = tiles.shape;
    const std::int64_t count = divide_up<std::int64_t>(size.left.extent, shape.rows) *
                               divide_up<std::int64_t>(size.right.extent, shape.columns) *
                               size.copies;
    return static_cast<double>(
               std::max<std::int64_t>(divide_up<std::int64_t>(count, device.processors), 2)) *
           (shape.rows * shape.columns + operand_cost * (shape.rows + shape.columns));
  });
  found.resize(std::min(found.size(), offered));
  return found;
}

}  // namespace stridon
