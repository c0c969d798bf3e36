// A block multiplies some of a group's channels of the gradient by some taps of the input's
// windows, over its part of the positions, as kernel/product.h describes. Its sums go to the part's
// filter in the workspace, which is channels-last.

#pragma once

#include "ops/conv/operands_kernel.h"

namespace stridon::kernel {

struct FilterGemmArgs {
  GemmArgs gemm;
  Divisor tap_tiles;
  i64 slices;        ///< For each part.
  i64 group_inputs;  ///< Without the zeros that fill a vector, as is the next.
  i64 group_outputs;
};

/// An item for each of a group's channels, and a term for each position.
template <class T, GemmShape Shape, class Index>
struct GradientSource {
  static constexpr int width = Shape.other_width;
  const ConvArgs& conv;
  const T* data;
  Index group;

  static Index item(Index first, int step) { return first + step; }
  Point<Index> term(Index first, int step) const {
    return locate_position<Shape>(conv, first, step);
  }

  bool find(Index channel, Point<Index> position, Index& offset) const {
    const auto outputs = static_cast<Index>(conv.group_outputs.value);
    position.at[1] = group * outputs + channel;
    offset = conv.y.offset(position.at);
    return channel < outputs && position.exists;
  }
};

/// An item for each tap, and a term for each position.
template <class T, GemmShape Shape, class Index>
struct TapSource : WindowSource<T, Shape, Index> {
  using Windows = WindowSource<T, Shape, Index>;

  Point<Index> item(Index first, int step) const { return Windows::term(first, step); }
  Point<Index> term(Index first, int step) const { return Windows::item(first, step); }
  bool find(const Point<Index>& tap, const Point<Index>& corner, Index& offset) const {
    return Windows::find(corner, tap, offset);
  }
};

/// `Width` neighbouring sums are stored at once.
template <class T, class Sum, GemmShape Shape, int Width, class Index>
void conv_filter_implicit_gemm(const FilterGemmArgs& args, const T* x, const T* grad,
                               Sum* partials) {
  using Tile = ProductTile<T, Shape.product>;
  constexpr ProductShape product = Shape.product;
  const GemmArgs& gemm = args.gemm;
  auto part = static_cast<Index>(block_index());
  const Index first_tap = args.tap_tiles.peel(part) * product.columns;
  const Index first_channel = gemm.channel_tiles.peel(part) * product.rows;
  const Index group = gemm.groups.peel(part);

  const auto slices = static_cast<Index>(args.slices);
  Tile tile;
  multiply_slices<T, product>(tile, GradientSource<T, Shape, Index>{gemm.conv, grad, group},
                              TapSource<T, Shape, Index>{{gemm, x, group}}, first_channel,
                              first_tap, part * slices * product.depth, slices);

  const i64 line =
      gemm.conv.w.shape[2] * gemm.conv.w.shape[3] * gemm.conv.w.shape[4] * args.group_inputs;
  Sum* const first =
      partials + ((part * gemm.groups.value + group) * args.group_outputs + first_channel) * line;
  STRIDON_UNROLL
  for (int own = 0; own < Tile::runs * Tile::run; own += Width) {
    Index tap = first_tap + Tile::column_of(own / Tile::run) + own % Tile::run;
    if (tap >= gemm.taps.count) continue;
    const Index input = gemm.taps.extents[1].peel(tap);
    if (input >= args.group_inputs) continue;
    STRIDON_UNROLL
    for (int row = 0; row < Tile::rows; ++row) {
      float sums[Width];
      STRIDON_UNROLL
      for (int i = 0; i < Width; ++i) sums[i] = tile.sum(row, own + i);
      if (first_channel + Tile::row_of(row) < args.group_outputs)
        store(first + Tile::row_of(row) * line + tap * args.group_inputs + input,
              narrow<Sum>(sums));
    }
  }
}

}  // namespace stridon::kernel
