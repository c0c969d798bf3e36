// Moves windows of an (N, C, D, H, W) tensor between global and shared memory.
//
// A block has a wave for each of a few neighbouring channels. In shared memory each channel's
// window is a plane of its own, whatever the tensor's layout. A thread moves a unit at a time: a
// vector along a row, or a word's worth of columns of a vector of channels. The block's threads
// make a box of units, and passes step that box over the window.

#pragma once

#include "kernel/indexing.h"
#include "kernel/numbers.h"

namespace stridon::kernel {

struct Extents {
  i32 images;
  i32 rows;
  i32 columns;
};

struct Staging {
  i32 waves;
  i32 channels_last;
  i32 width;   ///< Columns in one access.
  i32 depth;   ///< Channels in one access.
  i32 unit;    ///< Columns in a unit.
  i32 spread;  ///< The tensor's columns lie this far apart in the window.
  /// Only this part of the window moves. The rest stays zero, and neighbours may share it.
  Extents moved;
  i32 top;
  i32 left;
  Extents pass;
  i32 ahead;  ///< Passes whose loads can wait in registers.

  // In bytes. Rows come in bands, between which gaps keep lanes to different banks.
  i32 row_pitch;
  i32 band_rows;
  i32 band_pitch;
  i32 image_pitch;
  i32 channel_pitch;
  i32 vector_channels;  ///< Channels come in groups too. `depth` divides this.
  i32 vector_pitch;
  i32 bytes;

  constexpr Extents grid() const {
    return {divide_up(moved.images, pass.images), divide_up(moved.rows, pass.rows),
            divide_up(moved.columns, pass.columns)};
  }
  constexpr int passes() const { return grid().images * grid().rows * grid().columns; }

  /// What a unit takes while it waits.
  constexpr int unit_registers(int element_bytes) const {
    return max(unit * depth * element_bytes / 4, 1);
  }

  constexpr int row_offset(u32 row) const {
    return static_cast<int>(row * row_pitch +
                            row / band_rows * (band_pitch - band_rows * row_pitch));
  }
  constexpr int channel_offset(u32 channel) const {
    return static_cast<int>(channel / vector_channels * vector_pitch +
                            channel % vector_channels * channel_pitch);
  }
};

/// Where a window starts in its tensor. The channel is that of the thread's own units.
struct Corner {
  int image;
  int channel;
  int plane;
  int row;
  int row_step;
  int column;
};

template <class T, Staging Shape, class Index>
class Mover {
 public:
  /// Counting from the block's first.
  static int own_channel() {
    return Shape.channels_last ? static_cast<int>(thread() % vectors) * Shape.depth : own_wave();
  }

  static int own_wave() { return Shape.waves == 1 ? 0 : wave_index(); }

  /// Starts the loads of the first passes. What lies outside the tensor reads as zero.
  void start(const T* data, const Volume& volume, const Corner& corner) {
    STRIDON_UNROLL
    for (int pass = 0; pass < Shape.ahead; ++pass) held_[pass] = fetch(data, volume, corner, pass);
  }

  /// Completes what start() began with the same arguments.
  void finish(const T* data, const Volume& volume, const Corner& corner, u8* window) const {
    STRIDON_UNROLL
    for (int pass = 0; pass < Shape.ahead; ++pass) put(held_[pass], window, pass);
    constexpr int rest = Shape.passes() - Shape.ahead;
    if constexpr (rest > 0) {
      constexpr int batch =
          divide_up(rest, divide_up<int>(rest, 24 / Shape.unit_registers(sizeof(T))));
      STRIDON_NO_UNROLL
      for (int first = Shape.ahead; first < Shape.passes(); first += batch) {
        Unit units[batch];
        STRIDON_UNROLL
        for (int i = 0; i < batch; ++i) units[i] = fetch(data, volume, corner, first + i);
        STRIDON_UNROLL
        for (int i = 0; i < batch; ++i) put(units[i], window, first + i);
      }
    }
  }

  /// Stores the part of the window that lies inside the tensor.
  static void emit(T* data, const Volume& volume, const Corner& corner, const u8* window) {
    STRIDON_UNROLL
    for (int pass = 0; pass < Shape.passes(); ++pass) {
      const Place place(pass);
      if (!place.exists) continue;
      Lines lines;
      STRIDON_UNROLL
      for (int c = 0; c < Shape.depth; ++c) {
        lines[c] =
            *reinterpret_cast<const Line*>(window + place.offset() + c * Shape.channel_pitch);
      }
      const Unit unit = to_unit(lines);
      place.for_each_access(volume, corner, [&](int access, bool inside, Index offset) {
        if (inside) *reinterpret_cast<Access*>(data + offset) = unit[access];
      });
    }
  }

 private:
  static constexpr int vectors = Shape.waves / Shape.depth;
  static constexpr int accesses = Shape.unit / Shape.width;
  using Access = Raw<sizeof(T) * Shape.width * Shape.depth>;
  using Unit = Vector<Access, accesses>;
  using Line = Raw<sizeof(T) * Shape.unit>;
  using Lines = Vector<Line, Shape.depth>;

  static u32 thread() { return static_cast<u32>(thread_index()); }

  /// The thread's unit in one pass.
  struct Place {
    Extents own;
    Extents step;
    bool exists;

    explicit Place(int pass) {
      constexpr Extents grid = Shape.grid();
      constexpr u32 units = Shape.pass.columns / Shape.unit;
      const u32 slot = Shape.channels_last ? thread() / vectors : thread() % wave_size;
      const u32 image = slot / units / Shape.pass.rows;
      own = {Shape.pass.images == 1 ? 0 : static_cast<int>(image),
             static_cast<int>(slot / units % Shape.pass.rows),
             static_cast<int>(slot % units) * Shape.unit};
      step = {pass / grid.columns / grid.rows * Shape.pass.images,
              pass / grid.columns % grid.rows * Shape.pass.rows,
              pass % grid.columns * Shape.pass.columns};
      const auto within = [&](i32 Extents::* axis) {
        return step.*axis + Shape.pass.*axis <= Shape.moved.*axis ||
               own.*axis < Shape.moved.*axis - step.*axis;
      };
      exists = image < Shape.pass.images && within(&Extents::images) && within(&Extents::rows) &&
               within(&Extents::columns);
    }

    int offset() const {
      return Shape.channel_offset(own_channel()) + (own.images + step.images) * Shape.image_pitch +
             Shape.row_offset(Shape.top + own.rows + step.rows) +
             (Shape.left + own.columns + step.columns) * static_cast<int>(sizeof(T));
    }

    /// Calls `body(access, inside, offset)`.
    template <class Body>
    void for_each_access(const Volume& volume, const Corner& corner, const Body& body) const {
      const auto stride = [&](int axis) {
        return axis == 4 && Shape.width > 1 ? 1 : static_cast<Index>(volume.strides[axis]);
      };
      const int image = corner.image + own.images;
      const int row = corner.row + (Shape.top + own.rows) * corner.row_step;
      const int column = corner.column + Shape.left + own.columns;
      const bool line_inside = exists && inside(corner.channel, volume.shape[1]) &&
                               inside(corner.plane, volume.shape[2]) &&
                               inside(image + step.images, volume.shape[0]) &&
                               inside(row + step.rows * corner.row_step, volume.shape[3]);
      // What all passes share comes first, so that it is worked out once.
      const Index line = image * stride(0) + corner.channel * stride(1) + corner.plane * stride(2) +
                         row * stride(3) + (Shape.spread == 1 ? column * stride(4) : 0) +
                         (step.images * stride(0) + step.rows * (corner.row_step * stride(3)));
      STRIDON_UNROLL
      for (int access = 0; access < accesses; ++access) {
        const auto place = static_cast<u32>(column + step.columns + access);
        const auto index = static_cast<int>(place / Shape.spread);
        body(access, line_inside && place % Shape.spread == 0 && inside(index, volume.shape[4]),
             line + (Shape.spread == 1 ? step.columns + access : index) * stride(4));
      }
    }
  };

  static Unit fetch(const T* data, const Volume& volume, const Corner& corner, int pass) {
    Unit unit{};
    Place(pass).for_each_access(volume, corner, [&](int access, bool inside, Index offset) {
      if (inside) unit[access] = load_bits<sizeof(Access)>(data + offset);
    });
    return unit;
  }

  static void put(const Unit& unit, u8* window, int pass) {
    const Place place(pass);
    if (!place.exists) return;
    const Lines lines = to_lines(unit);
    STRIDON_UNROLL
    for (int c = 0; c < Shape.depth; ++c) {
      *reinterpret_cast<Line*>(window + place.offset() + c * Shape.channel_pitch) = lines[c];
    }
  }

  static constexpr u32 halves(int half) { return half == 0 ? 0x5410 : 0x7632; }

  static Lines to_lines(const Unit& unit) {
    if constexpr (accesses == 1) {
      return bit_cast<Lines>(unit);
    } else {
      const auto words = bit_cast<Lines>(unit);
      Lines lines;
      STRIDON_UNROLL
      for (int c = 0; c < Shape.depth; ++c) {
        lines[c] = pick_bytes(words[c / 2], words[(Shape.depth + c) / 2], halves(c % 2));
      }
      return lines;
    }
  }

  static Unit to_unit(const Lines& lines) {
    if constexpr (accesses == 1) {
      return bit_cast<Unit>(lines);
    } else {
      Lines words;
      STRIDON_UNROLL
      for (int i = 0; i < Shape.depth; ++i) {
        const int even = 2 * i % Shape.depth;
        words[i] = pick_bytes(lines[even], lines[even + 1], halves(2 * i / Shape.depth));
      }
      return bit_cast<Unit>(words);
    }
  }

  Unit held_[max(Shape.ahead, 1)];
};

}  // namespace stridon::kernel
