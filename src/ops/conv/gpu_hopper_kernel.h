// A block takes tiles of positions, times some of a group's output channels, one after another.
// Loaders stage each tile's input as halo_kernel.h describes. One of them copies the filter, a few
// taps at a time, or just once if all of it fits. Each multiplying wave reads its positions' pixels
// for a tap into registers, and its group multiplies them by the filter in shared memory.
//
// A thread's sums are vectors of y: the filter's lines are woven for a channels-last y, and the
// waves' rows for a channels-first one.

#pragma once

#include "ops/conv/halo_kernel.h"
#include "ops/conv/window_kernel.h"

namespace stridon::kernel {

struct HopperShape {
  Crew crew;
  HaloShape halo;
  i32 own_tiles;  ///< Of 16 positions, for each wave.
  i32 columns;
  i32 depth;  ///< Elements of one tap in a panel.
  i32 taps;   ///< Along the width, multiplied at once.
  i32 resident_filter;
  i32 channels_last;
  i32 whole_columns;  ///< Whether all tiles lie within the group's channels.
  /// Whether zeros in the filter meet inputs outside the window, and so turn an inf into NaN.
  i32 repairs;
  Epilogue epilogue;
  RowShape piece;  ///< What is stored at once.

  constexpr int positions() const { return crew.multipliers * group_waves * own_tiles * 16; }
  /// A thread's neighbouring channels.
  constexpr int run() const { return channels_last ? min(columns, 32) / 4 : 2; }
  constexpr int tap_bytes() const { return 2 * columns * depth; }
  constexpr int staging_waves() const {
    return crew.loaders * group_waves - (resident_filter ? 0 : 1);
  }
};

struct HopperArgs {
  TensorMap x;
  TensorMap w;
  ConvArgs conv;
  Strips strips;
  Halo halo;
  Taps taps;
  RingPlace panels;
  RingPlace filter;
  Divisor column_tiles;  ///< In a group.
  Divisor groups;
  i32 jobs;
  i32 group_outputs;
  i32 group_lines;     ///< Of the filter.
  i32 filter_origin;   ///< The first tap's place in a line.
  i32 tap_strides[3];  ///< Along a line.
  i32 turns;           ///< Where the barriers lie that stagger the groups, or 0.
};

struct HopperJob {
  int position;
  int group;
  int column;
  int first_panel;
  int end_panel;
};

template <HopperShape Shape>
HopperJob hopper_job(const HopperArgs& args, int number) {
  HopperJob job;
  job.column = args.column_tiles.peel(number) * Shape.columns;
  job.group = args.groups.peel(number);
  job.position = number * Shape.positions();
  const WindowAxis& a = args.conv.axes[0];
  int first = 0;
  auto end = static_cast<int>(a.window);
  if (end > 1) {
    // A tile within one plane skips the depth's padding.
    const auto plane_of = [&](int position) {
      return args.strips.rows.quotient(args.strips.columns.quotient(position));
    };
    int plane = plane_of(job.position);
    if (plane == plane_of(job.position + Shape.positions() - 1)) {
      const int front =
          args.strips.planes.peel(plane) * args.halo.depth_stride - args.taps.before[0];
      while (first < end && front + first * args.taps.dilation[0] < 0) ++first;
      while (first < end && front + (end - 1) * args.taps.dilation[0] >= a.input) --end;
    }
  }
  job.first_panel = first * args.taps.panels_for_each_depth();
  job.end_panel = end * args.taps.panels_for_each_depth();
  return job;
}

/// For one thread. Copies Shape.taps taps, from the inner tap (row, column) of a panel on.
template <HopperShape Shape>
void copy_filter(const HopperArgs& args, const HopperJob& job, int panel, int row, int column,
                 const Ring& ring) {
  int tap[3];
  const int chunk = args.taps.locate(panel, tap);
  const int along = args.filter_origin + chunk * Shape.depth + tap[0] * args.tap_strides[0] +
                    (tap[1] + row) * args.tap_strides[1] + (tap[2] + column) * args.tap_strides[2];
  const int line = job.group * args.group_lines + job.column;
  expect_bytes(ring.full(), Shape.taps * Shape.tap_bytes());
  STRIDON_UNROLL
  for (int i = 0; i < Shape.taps; ++i) {
    start_box_copy(aligned_shared_memory() + ring.offset() + i * Shape.tap_bytes(), args.w,
                   {along + i * args.tap_strides[2], 0, 0, 0,
                    Shape.run() == 2 ? line : line / (4 * Shape.run())},
                   ring.full());
  }
  arrive(ring.full());
}

template <HopperShape Shape>
void stream_filter(const HopperArgs& args) {
  Ring ring{args.filter};
  for (int number = block_index(); number < args.jobs; number += block_count()) {
    const HopperJob job = hopper_job<Shape>(args, number);
    for (int panel = job.first_panel; panel < job.end_panel; ++panel) {
      for (int row = 0; row < args.taps.inner[0]; ++row) {
        STRIDON_NO_UNROLL
        for (int column = 0; column < args.taps.inner[1]; column += Shape.taps) {
          ring.wait_until_free();
          copy_filter<Shape>(args, job, panel, row, column, ring);
          ring.advance();
        }
      }
    }
  }
}

template <HopperShape Shape, class Index, class T>
void load_tiles(const HopperArgs& args, const T* x, int wave) {
  constexpr int waves = Shape.staging_waves();
  const int first_slot = lane_index() * waves + wave;
  if constexpr (Shape.resident_filter) {
    const HopperJob job = hopper_job<Shape>(args, block_index());
    const int across = args.taps.inner[1] / Shape.taps;
    STRIDON_NO_UNROLL
    for (int slot = first_slot; slot < args.filter.slots; slot += 32 * waves) {
      const int row = slot / across;
      copy_filter<Shape>(args, job, row / args.taps.inner[0], row % args.taps.inner[0],
                         slot % across * Shape.taps, {args.filter, slot});
    }
  } else if (wave == waves) {
    if (lane_index() == 0) stream_filter<Shape>(args);
    return;
  }
  Ring ring{args.panels};
  for (int number = block_index(); number < args.jobs; number += block_count()) {
    const HopperJob job = hopper_job<Shape>(args, number);
    const StagedRows rows = staged_rows(args.strips, args.halo, job.position, Shape.positions());
    STRIDON_NO_UNROLL
    for (int panel = job.first_panel; panel < job.end_panel; ++panel) {
      stage_panel<Shape.halo, waves, Index>(
          args.strips, args.halo,
          args.taps.panel<Shape.halo>(panel, job.group, ring.offset(), rows), args.x, x, wave,
          ring);
      arrive_as_wave(ring.full());
      ring.advance();
    }
  }
  if constexpr (Shape.resident_filter) {
    // No copy may outlive the block, and nothing has waited for those of skipped taps.
    for (int slot = first_slot; slot < args.filter.slots; slot += 32 * waves) {
      Ring{args.filter, slot}.wait_until_full();
    }
  }
}

/// One thread's sums.
template <class T, HopperShape Shape, class Index>
class HopperTile {
 public:
  /// The sums start as the bias.
  HopperTile(const HopperArgs& args, const HopperJob& job, int wave, const T* bias)
      : args_(args), job_(job), first_position_(job.position + wave * Shape.own_tiles * 16) {
    const int top = staged_rows(args.strips, args.halo, job.position, 1).first;
    const int lane = lane_index();
    STRIDON_UNROLL
    for (int tile = 0; tile < Shape.own_tiles; ++tile) {
      origins_[tile] = staged_offset<Shape.halo>(args.strips, args.halo, top,
                                                 position_of(2 * tile + lane / 8 % 2, lane % 8)) +
                       lane / 16 * args.taps.vector_bytes;
    }
    STRIDON_UNROLL
    for (int column = 0; column < own_columns; ++column) {
      float start = 0;
      if constexpr (Shape.epilogue.has_bias) {
        start = widen(load_or<1>(has_column(column),
                                 bias + channel_of(column) * args.conv.bias_stride, T{})[0]);
      }
      STRIDON_UNROLL
      for (int row = 0; row < own_rows; ++row) sum(row, column) = start;
    }
  }

  /// Adds the taps whose first pixels lie at `pixels`, and whose weights are in the ring's slot.
  void multiply(int pixels, const Ring& filter) {
    constexpr int steps = Shape.depth / 16;
    Vector<u32, 4> blocks[Shape.taps][steps][Shape.own_tiles];
    STRIDON_UNROLL
    for (int tap = 0; tap < Shape.taps; ++tap) {
      STRIDON_UNROLL
      for (int i = 0; i < steps * Shape.own_tiles; ++i) {
        const int step = i / Shape.own_tiles;
        const int first = origins_[i % Shape.own_tiles] + pixels + tap * args_.taps.inner_bytes[1];
        const int offset = Shape.halo.folded != 0
                               ? Shape.halo.swizzle(first + 2 * step * args_.taps.vector_bytes)
                               : Shape.halo.swizzle(first) ^ (32 * step);
        blocks[tap][step][i % Shape.own_tiles] = read_blocks<4>(aligned_shared_memory() + offset);
      }
    }
    filter.wait_until_full();
    const auto weights = WideOperand::at(aligned_shared_memory() + filter.offset());
    open_wide_products();
    STRIDON_UNROLL
    for (int i = 0; i < Shape.taps * steps; ++i) {
      STRIDON_UNROLL
      for (int tile = 0; tile < Shape.own_tiles; ++tile) {
        start_wide_product<T, WideForm{Shape.columns, 2 * Shape.depth, 0}>(
            sums_[tile], blocks[i / steps][i % steps][tile],
            weights + (i / steps * Shape.tap_bytes() + i % steps * 32));
      }
    }
    finish_wide_products(sums_);
  }

  void finish(const T* residual, T* y) {
    constexpr RowShape piece = Shape.piece;
    constexpr Epilogue rest{0, Shape.epilogue.has_residual, Shape.epilogue.activation,
                            Shape.epilogue.residual};
    STRIDON_UNROLL
    for (int row = 0; row < own_rows; row += piece.columns) {
      Index at[5];
      if (!locate(row, at)) continue;
      STRIDON_UNROLL
      for (int column = 0; column < own_columns; column += piece.channels) {
        if (!has_column(column)) continue;
        at[1] = channel_of(column);
        float sums[piece.columns][piece.channels];
        STRIDON_UNROLL
        for (int i = 0; i < piece.columns * piece.channels; ++i) {
          sums[i / piece.channels][i % piece.channels] =
              sum(row + i / piece.channels, column + i % piece.channels);
        }
        finish_row<rest, piece, T>(args_.conv, sums, at, nullptr, residual, y);
      }
    }
  }

  /// Stores the plain sum over each result that is NaN.
  void repair(const T* x, const T* w, const T* bias, const T* residual, T* y) {
    constexpr int count = own_rows * own_columns;
    float totals[4] = {};
    STRIDON_UNROLL
    for (int i = 0; i < count; ++i) totals[i % 4] += sum(i / own_columns, i % own_columns);
    if (!is_nan((totals[0] + totals[1]) + (totals[2] + totals[3]))) return;

    u64 failed[2] = {};
    STRIDON_UNROLL
    for (int i = 0; i < count; ++i) {
      if (is_nan(sum(i / own_columns, i % own_columns))) failed[i / 64] |= u64{1} << (i % 64);
    }
    constexpr RowShape one{1, 1, 1, 0, 0};
    constexpr Epilogue steps{Shape.epilogue.has_bias, Shape.epilogue.has_residual,
                             Shape.epilogue.activation, one};
    STRIDON_NO_UNROLL
    for (int i = 0; i < count; ++i) {
      const bool wanted = ((i < 64 ? failed[0] : failed[1]) >> (i % 64) & 1) != 0;
      Index at[5];
      if (!wanted || !has_column(i % own_columns) || !locate(i / own_columns, at)) continue;
      at[1] = channel_of(i % own_columns);
      float plain[1][1] = {};
      sum_window<false>(args_.conv, at, x, w, plain[0]);
      finish_row<steps, one>(args_.conv, plain, at, bias, residual, y);
    }
  }

 private:
  static constexpr int own_rows = 2 * Shape.own_tiles;
  static constexpr int own_columns = Shape.columns / 4;

  float& sum(int row, int column) {
    return sums_[row / 2][column / 2 * 4 + row % 2 * 2 + column % 2];
  }

  /// For the lanes from 4 * `quad` on.
  int position_of(int row, int quad) const {
    return first_position_ + (Shape.channels_last ? 8 * row + quad : own_rows * quad + row);
  }

  bool locate(int row, Index (&at)[5]) const {
    args_.strips.locate(position_of(row, lane_index() / 4), at);
    return inside(at[0], args_.conv.y.shape[0]) && inside(at[4], args_.conv.y.shape[4]);
  }

  int output_of(int column) const {
    constexpr int run = Shape.run();
    return job_.column + (column / run * 4 + lane_index() % 4) * run + column % run;
  }
  int channel_of(int column) const { return job_.group * args_.group_outputs + output_of(column); }
  bool has_column(int column) const {
    return Shape.whole_columns || (output_of(column) < args_.group_outputs &&
                                   inside(channel_of(column), args_.conv.y.shape[1]));
  }

  const HopperArgs& args_;
  HopperJob job_;
  int first_position_;
  int origins_[Shape.own_tiles];
  float sums_[Shape.own_tiles][Shape.columns / 2];
};

/// `args.w` maps `lines`, which is w itself or a packed copy.
template <class T, HopperShape Shape, class Index>
void conv_hopper(const HopperArgs& args, const T* x, const T* w, const T* bias, const T* residual,
                 T* y, const T* /*lines*/) {
  constexpr int multiplying_waves = Shape.crew.multipliers * group_waves;
  if (thread_index() == block_size() - 1) {
    prefetch(args.w);
    if constexpr (Shape.halo.width == 0) prefetch(args.x);
  }
  Ring::set_up_barriers(args.panels, Shape.staging_waves(), multiplying_waves);
  Ring::set_up_barriers(args.filter, 1, multiplying_waves);
  if (args.turns != 0 && thread_index() < Shape.crew.multipliers) {
    set_up(barrier_at(args.turns) + thread_index(), group_waves);
  }

  const auto multiply_tiles = [&](int wave) {
    // Each group starts a panel after the one before, so that they do not all store at once.
    Barrier* const turn = barrier_at(args.turns) + wave / group_waves;
    bool holds_up_next = Shape.resident_filter && args.turns != 0;
    if (holds_up_next && wave >= group_waves) wait_out(turn - 1, 0);
    Ring panels{args.panels};
    Ring filter{args.filter};
    for (int number = block_index(); number < args.jobs; number += block_count()) {
      const HopperJob job = hopper_job<Shape>(args, number);
      HopperTile<T, Shape, Index> tile(args, job, wave, bias);
      if constexpr (Shape.resident_filter) {
        filter.slot = job.first_panel * args.taps.inner[0] * (args.taps.inner[1] / Shape.taps);
      }
      STRIDON_NO_UNROLL
      for (int panel = job.first_panel; panel < job.end_panel; ++panel) {
        panels.wait_until_full();
        STRIDON_NO_UNROLL
        for (int row = 0; row < args.taps.inner[0]; ++row) {
          STRIDON_NO_UNROLL
          for (int column = 0; column < args.taps.inner[1]; column += Shape.taps) {
            tile.multiply(panels.offset() + row * args.taps.inner_bytes[0] +
                              column * args.taps.inner_bytes[1],
                          filter);
            if constexpr (Shape.resident_filter) {
              ++filter.slot;
            } else {
              arrive_as_wave(filter.free());
              filter.advance();
            }
          }
        }
        arrive_as_wave(panels.free());
        panels.advance();
        if (holds_up_next) arrive_as_wave(turn);
        holds_up_next = false;
      }
      tile.finish(residual, y);
      if constexpr (Shape.repairs) tile.repair(x, w, bias, residual, y);
    }
    if (holds_up_next) arrive_as_wave(turn);
  };
  run_crew<Shape.crew>(multiply_tiles, [&](int wave) { load_tiles<Shape, Index>(args, x, wave); });
}

}  // namespace stridon::kernel
