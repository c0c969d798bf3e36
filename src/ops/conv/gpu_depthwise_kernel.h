// A thread keeps a tile of outputs in registers: a patch of one plane in a channels-first tensor,
// or a smaller patch of a few neighbouring channels in a channels-last one. For each slab of the
// filter it holds the weights, loads each input row once, and feeds every output that the row
// reaches. Neighbouring threads' rows overlap in the first-level cache.

#pragma once

#include "ops/conv/epilogue_kernel.h"

namespace stridon::kernel {

struct DepthwiseTile {
  Epilogue epilogue;
  WindowTile tile;
  i32 group_inputs;
};

/// With more than one channel a thread, the filter's output channels must be contiguous.
template <class T, DepthwiseTile Config, class Index>
void conv_depthwise(const ConvArgs& args, const T* x, const T* w, const T* bias, const T* residual,
                    T* y) {
  constexpr WindowTile tile = Config.tile;
  constexpr int columns = tile.output.columns;
  constexpr int channels = tile.output.channels;
  Index at[5];
  if (!locate_tile<tile.channels_last != 0, tile.output>(args.order, tile.rows, at)) return;
  const Index first_channel = args.group_outputs.quotient(at[1]) * Config.group_inputs;

  if constexpr (Config.epilogue.has_bias) prefetch_line(bias + at[1] * args.bias_stride);
  wait_for_earlier_launches();

  // GCC 16 crashes on the lambdas below if these bounds are the local constants.
  float sums[Config.tile.rows][Config.tile.output.columns][Config.tile.output.channels] = {};
  int input = 0;
  const auto add_slab = [&](const Index(&corner)[5], int depth_tap, int first_row) {
    float weights[Config.tile.window[0]][Config.tile.window[1]][channels];
    STRIDON_UNROLL
    for (int h = 0; h < known<Config>.tile.window[0]; ++h) {
      STRIDON_UNROLL
      for (int tap = 0; tap < known<Config>.tile.window[1]; ++tap) {
        const Index place[5] = {at[1], input, depth_tap, first_row + h, tap};
        const Vector<T, channels> loaded = load<channels>(w + args.w.offset(place));
        STRIDON_UNROLL
        for (int c = 0; c < channels; ++c) weights[h][tap][c] = widen(loaded[c]);
      }
    }
    static_for<tile.input_rows()>([&]<int input_row>() {
      if (!known<Config>.tile.reads_row(input_row)) return;
      const Index from[5] = {corner[0], first_channel + input, corner[2], corner[3] + input_row,
                             corner[4]};
      const auto piece = load_row<Config.tile.input>(x, args.x, from, T{});
      static_for<Config.tile.rows>([&]<int row>() {
        if constexpr (constexpr int h = Config.tile.tap_row(row, input_row); h >= 0) {
          STRIDON_UNROLL
          for (int tap = 0; tap < known<Config>.tile.window[1]; ++tap) {
            STRIDON_UNROLL
            for (int i = 0; i < columns * channels; ++i) {
              const int column = i / channels;
              const int c = i % channels;
              const int source = known<Config>.tile.input_column(column, tap);
              if (source < 0) continue;
              sums[row][column][c] = multiply_add(widen(piece.columns[source][c]),
                                                  weights[h][tap][c], sums[row][column][c]);
            }
          }
        }
      });
    });
  };
  STRIDON_NO_UNROLL
  for (; input < Config.group_inputs; ++input) for_each_slab<tile>(args.axes, at, add_slab);

  STRIDON_UNROLL
  for (int row = 0; row < tile.rows; ++row, ++at[3]) {
    if (at[3] >= static_cast<Index>(args.axes[1].output)) return;
    finish_row<Config.epilogue, tile.output>(args, sums[row], at, bias, residual, y);
  }
}

}  // namespace stridon::kernel
