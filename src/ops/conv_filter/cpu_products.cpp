// Any filter's gradient, as a matrix product for each tap: input channels by output channels,
// summed over the pixels at which the tap meets no padding.

#include <algorithm>
#include <memory>

#include "ops/conv/cpu_product.h"
#include "ops/conv_filter/cpu_slices.h"
#include "ops/points.h"

namespace stridon {
namespace tiles {
namespace {

// A tile of x, one of the gradient and a block's sums fit in the second-level cache together.
constexpr i64 max_block_channels = 256;
constexpr i64 max_block_words = 160 << 10;
constexpr i64 max_tile_pixels = 128;

/// One thread's buffers and tables.
class Worker {
 public:
  Worker(const ConvProblem& problem, const FilterBlocks& blocks, FilterOperands at)
      : problem_(problem),
        at_(at),
        // An odd number of cache lines spreads one channel's pixels over the cache's sets.
        pitch_(round_up<i64>(blocks.block[0], max_lanes) | max_lanes),
        scratch_{pixels_in(blocks.tile) * pitch_, pixels_in(blocks.tile) * max_panel_channels} {
    for (i64 pixel = 0; pixel < pixels_in(blocks.tile); ++pixel) terms_.push_back(pixel * pitch_);
  }

  void add(const Box& block, const Tile& sums, const Box& box) {
    for_each_point({1, 1, block[2].count, block[3].count, block[4].count}, [&](const Point& tap) {
      Box one = block;
      for (int axis = 2; axis < 5; ++axis) one[axis] = {block[axis].first + tap[axis], 1};
      add_tap(one, {sums.row(tap[2], tap[3]) + tap[4] * sums.pitches[4], sums.pitches}, box);
    });
  }

 private:
  enum : std::uint8_t { x_buffer, panel_buffer };

  void add_tap(const Box& block, const Tile& sums, Box box) {
    const Range outputs = block[1];
    const i64 group = outputs.first / problem_.group_outputs();
    Transfer x{.dtype = problem_.x.dtype,
               .along_lanes = {block[0].count, problem_.x.strides[1], lanes_}};
    x.tensor_offset = (group * problem_.group_inputs() + block[0].first) * problem_.x.strides[1];
    i64 pixels = 1;
    for (int place = 3; const int axis : {4, 3, 2, 0}) {
      const WindowAxis a =
          axis == 0 ? WindowAxis{.input = problem_.x.shape[0]} : problem_.axes[axis - 2];
      const i64 first =
          box[axis].first * a.stride - a.before + (axis == 0 ? 0 : block[axis].first * a.dilation);
      const Range inside = steps_inside(first, a.stride, box[axis].count, a.input);
      if (inside.count == 0) return;
      box[axis] = {box[axis].first + inside.first, inside.count};
      const i64 stride = problem_.x.strides[axis];
      x.tensor_offset += (first + inside.first * a.stride) * stride;
      x.outer[place--] = {inside.count, inside.count > 1 ? a.stride * stride : 1, pixels * pitch_};
      pixels *= inside.count;
    }
    stage(x, at_.x, scratch_.buffer(x_buffer));

    rows_.clear();
    for (i64 input = 0; input < block[0].count; ++input) {
      rows_.push_back({input, input * sums.pitches[0]});
    }
    const i64 width = panel_channels();
    for (i64 done = 0; done < outputs.count; done += width) {
      box[1] = {outputs.first + done, std::min(width, outputs.count - done)};
      const Tile panel = Tile::by_pixel(scratch_.buffer(panel_buffer), extents_of(box));
      stage(problem_.y, at_.grad, box, panel);
      multiply({.x = scratch_.buffer(x_buffer),
                .pixels = rows_,
                .terms = std::span(terms_).first(pixels),
                .panel = panel.floats(),
                .vectors = static_cast<int>(divide_up(box[1].count, lanes_)),
                .bias = nullptr,
                .sums = sums.floats() + done});
    }
  }

  const ConvProblem& problem_;
  FilterOperands at_;
  const i64 lanes_ = vector_lanes();
  i64 pitch_;  ///< Of a staged pixel of x.
  Scratch scratch_;
  std::vector<i64> terms_;
  std::vector<PixelOffsets> rows_;
};

AddTiles make_adder(const ConvProblem& problem, const FilterBlocks& blocks, FilterOperands at) {
  return [worker = std::make_shared<Worker>(problem, blocks, at)](
             const Box& block, const Tile& sums, const Tiling& tiles, Range numbers) {
    for (i64 number = numbers.first; number < numbers.end(); ++number) {
      worker->add(block, sums, tiles[number]);
    }
  };
}

}  // namespace
}  // namespace tiles

Proposal cpu_products(const FilterProblem& problem, const DeviceInfo& /*device*/) {
  using namespace tiles;
  const ConvProblem& forward = problem.forward;
  Extents block{even_part(forward.group_inputs(), max_block_channels, max_lanes),
                even_part(forward.group_outputs(), max_block_channels, max_lanes),
                forward.w.shape[2], forward.w.shape[3], forward.w.shape[4]};
  // Taps are cut last, since they mostly lie innermost in dw.
  for (const int axis : {1, 0, 2, 3, 4}) {
    const i64 least = axis < 2 ? 2 * max_panel_channels : 1;
    while (volume(block) > max_block_words && block[axis] > least) {
      block[axis] = std::max(divide_up<i64>(block[axis], 2), least);
    }
  }
  Extents tile = extents_of(forward.y.shape);
  tile[1] = block[1];
  i64 room = max_tile_pixels;
  for (const int axis : {4, 3, 2, 0}) {
    tile[axis] = even_part(std::max<i64>(tile[axis], 1), room);
    room /= tile[axis];
  }
  const double cost = volume(tile) * (0.2 + 0.01 * static_cast<double>(pixels_in(block)));
  return {sum_by_slices(problem, {block, forward.groups, Tile::by_pixel, tile, cost}, make_adder)};
}

}  // namespace stridon
