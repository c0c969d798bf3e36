// A block multiplies some positions' windows by some of a group's filters, as kernel/product.h
// describes. Whichever of positions and channels is contiguous in y makes the product's columns, so
// that a thread's runs of sums are vectors of y. Where tiles are few, several blocks share each
// one's terms, and y is their parts of the sums. With a spread input, a block's positions are of
// one phase, and it takes only the taps that meet the input there.

#pragma once

#include "ops/conv/operands_kernel.h"

namespace stridon::kernel {

struct GemmOutput {
  Epilogue epilogue;
  i32 channels_last;
  RowShape piece;  ///< What is stored at once.
  i32 phases[3];   ///< Of each axis.

  constexpr bool phased() const { return phases[0] * phases[1] * phases[2] > 1; }
};

struct ImplicitGemmArgs {
  GemmArgs gemm;
  Divisor parts;
  i64 part_terms;  ///< Whole slices.
  i64 part_stride;
};

/// What sets a phase apart along one axis.
struct GemmPhase {
  Divisor taps;
  i64 before;
  i64 filter_offset;
};

inline constexpr int most_gemm_phases = 34;

/// Its `gemm` is for one phase, but has the whole of y.
struct PhasedGemmArgs : ImplicitGemmArgs {
  GemmPhase phases[most_gemm_phases];  ///< Axis after axis.
};

/// Takes the phases off a block's `number`, and narrows `args` and the filter to them.
template <GemmOutput Output, class T, class Index>
void enter_phase(const PhasedGemmArgs& all, Index& number, GemmArgs& args, const T*& w,
                 Index (&phases)[3]) {
  args.taps.count = args.taps.extents[1].value;
  int first = 0;
  static_for<3>([&]<int axis>() {
    constexpr int count = Output.phases[axis];
    if constexpr (count > 1) {
      phases[axis] = number % count;
      number /= count;
      const GemmPhase& phase = all.phases[first + phases[axis]];
      args.taps.extents[2 + axis] = phase.taps;
      args.conv.axes[axis].before = phase.before;
      w += phase.filter_offset;
      first += count;
    }
    args.taps.count *= args.taps.extents[2 + axis].value;
  });
}

template <class T, class Sum, GemmShape Shape, GemmOutput Output, class Index>
void conv_implicit_gemm(const Choose<Output.phased(), PhasedGemmArgs, ImplicitGemmArgs>& all,
                        const T* x, const T* w, const Sum* bias, const Sum* residual, Sum* y) {
  Choose<Output.phased(), GemmArgs, const GemmArgs&> args = all.gemm;
  using Tile = ProductTile<T, Shape.product>;
  constexpr ProductShape product = Shape.product;
  constexpr bool last = Output.channels_last != 0;
  const ConvArgs& conv = args.conv;
  auto number = static_cast<Index>(block_index());
  const Index first_channel =
      args.channel_tiles.peel(number) * (last ? product.columns : product.rows);
  Index phases[3] = {};
  if constexpr (Output.phased()) enter_phase<Output>(all, number, args, w, phases);
  const Index group = args.groups.peel(number);
  const Index part = all.parts.peel(number);
  const Index first_position = number * (last ? product.rows : product.columns);

  const WindowSource<T, Shape, Index> windows{args, x, group};
  const FilterSource<T, Shape, Index> filters{args, w, group};
  const auto first_term = static_cast<Index>(part * all.part_terms);
  const auto slices = divide_up<Index>(
      static_cast<Index>(min(all.part_terms, args.taps.count - first_term)), product.depth);
  y += part * all.part_stride;
  Tile tile;
  if constexpr (last) {
    multiply_slices<T, product>(tile, windows, filters, first_position, first_channel, first_term,
                                slices);
  } else {
    multiply_slices<T, product>(tile, filters, windows, first_channel, first_position, first_term,
                                slices);
  }

  constexpr int width = Output.piece.columns * Output.piece.channels;
  const auto outputs = static_cast<Index>(conv.group_outputs.value);
  STRIDON_UNROLL
  for (int own_row = 0; own_row < Tile::rows; ++own_row) {
    STRIDON_UNROLL
    for (int own = 0; own < Tile::runs * Tile::run; own += width) {
      const int row = Tile::row_of(own_row);
      const int column = Tile::column_of(own / Tile::run) + own % Tile::run;
      const Index channel = first_channel + (last ? column : row);
      Point<Index> point = locate_position<Shape>(conv, first_position, last ? row : column);
      point.at[1] = group * outputs + channel;
      static_for<3>([&]<int axis>() {
        constexpr int count = Output.phases[axis];
        if constexpr (count > 1) {
          point.at[2 + axis] = point.at[2 + axis] * count + phases[axis];
          point.exists &= inside(point.at[2 + axis], conv.y.shape[2 + axis]);
        }
      });
      if (channel >= outputs || !point.exists) continue;
      float sums[Output.piece.columns][Output.piece.channels];
      STRIDON_UNROLL
      for (int i = 0; i < width; ++i) sums[last ? 0 : i][last ? i : 0] = tile.sum(own_row, own + i);
      finish_row<Output.epilogue, Output.piece>(conv, sums, point.at, bias, residual, y);
    }
  }
}

}  // namespace stridon::kernel
