// A block's tile of a matrix product, whose operands are gathered from anywhere.
//
// An operand is a set of lines, each contiguous for at least a vector. Lines run along the depth of
// the product or, if `across`, along its rows and columns. Slices of the depth pass through a ring
// of stages in shared memory, so that several are on their way while one is multiplied. A wave
// multiplies its part of the tile on matrix tiles, or else each thread does its own.
//
// A source has `width` (elements in a vector), `data`, and three functions: line(index) and
// spot(index) decode a line's number and a place along it, and find(line, spot, offset) gives the
// vector's offset, or returns false for zeros.

#pragma once

#include "kernel/numbers.h"

namespace stridon::kernel {

struct ProductShape {
  i32 matrices;
  i32 across;
  i32 rows;
  i32 columns;
  i32 depth;     ///< Of a slice.
  i32 own_rows;  ///< A wave's part on matrix tiles, else a thread's.
  i32 own_columns;
  i32 stages;

  constexpr int threads() const {
    return rows / own_rows * (columns / own_columns) * (matrices ? 32 : 1);
  }

  // For the operand with `extent` rows or columns. A gap keeps lines on different banks.
  constexpr int pitch(int extent, int element_bytes) const {
    return (across ? extent : depth) * element_bytes + 16;
  }
  constexpr int slice_bytes(int extent, int element_bytes) const {
    return (across ? depth : extent) * pitch(extent, element_bytes);
  }
  constexpr int stage_bytes(int element_bytes) const {
    return slice_bytes(rows, element_bytes) + slice_bytes(columns, element_bytes);
  }
};

/// A thread's sums are `rows` rows of `runs` runs of `run` neighbouring columns.
template <class T, ProductShape Shape>
class MatrixTiles {
 public:
  static constexpr int rows = Shape.own_rows / 8;
  static constexpr int run = Shape.across ? 2 : 8;
  static constexpr int runs = Shape.own_columns / 4 / run;

  static int row_of(int row) { return first_row() + 8 * row + lane_index() / 4; }
  static int column_of(int own_run) {
    return first_column() + (4 * own_run + lane_index() % 4) * run;
  }
  /// The column that a line of a stage holds. Shuffling them makes a lane's runs longer.
  static int column_in_line(int line) {
    return line / 32 * 32 + line % 8 / 2 * 8 + line % 32 / 8 * 2 + line % 2;
  }

  float sum(int row, int column) const {
    return sums_[row / 2][column / 2][row % 2 * 2 + column % 2];
  }

  void multiply(const u8* left, const u8* right) {
    const int lane = lane_index();
    left += place(Shape.rows, first_row() + lane / 8 % 2 * 8, lane / 16 * 8) +
            lane % 8 * Shape.pitch(Shape.rows, 2);
    right += place(Shape.columns, first_column() + lane / 16 * 8, lane / 8 % 2 * 8) +
             lane % 8 * Shape.pitch(Shape.columns, 2);
    STRIDON_UNROLL
    for (int k = 0; k < Shape.depth; k += 16) {
      Vector<u32, 4> columns[Shape.own_columns / 16];
      STRIDON_UNROLL
      for (int j = 0; j < Shape.own_columns / 16; ++j) {
        columns[j] = read_blocks<4, Shape.across != 0>(right + place(Shape.columns, 16 * j, k));
      }
      STRIDON_UNROLL
      for (int i = 0; i < Shape.own_rows / 16; ++i) {
        const auto blocks = read_blocks<4, Shape.across != 0>(left + place(Shape.rows, 16 * i, k));
        STRIDON_UNROLL
        for (int j = 0; j < Shape.own_columns / 8; ++j) {
          multiply_blocks<T>(
              sums_[i][j], blocks,
              Vector<u32, 2>{columns[j / 2][j % 2 * 2], columns[j / 2][j % 2 * 2 + 1]});
        }
      }
    }
  }

 private:
  static constexpr int waves_across = Shape.columns / Shape.own_columns;
  static int first_row() { return wave_index() / waves_across * Shape.own_rows; }
  static int first_column() { return wave_index() % waves_across * Shape.own_columns; }

  static constexpr int place(int extent, int index, int k) {
    return Shape.across ? k * Shape.pitch(extent, 2) + 2 * index
                        : index * Shape.pitch(extent, 2) + 2 * k;
  }

  float sums_[Shape.own_rows / 16][Shape.own_columns / 8][4] = {};
};

template <class T, ProductShape Shape>
class ThreadTiles {
 public:
  static constexpr int rows = Shape.own_rows;
  static constexpr int run = 4;
  static constexpr int runs = Shape.own_columns / run;

  static int row_of(int row) {
    return Shape.across ? (row / run * threads_down + down()) * run + row % run
                        : row * threads_down + down();
  }
  static int column_of(int own_run) { return (own_run * threads_across + along()) * run; }
  static int column_in_line(int line) {
    const int own = line / threads_across;
    return (own / run * threads_across + line % threads_across) * run + own % run;
  }

  float sum(int row, int column) const { return sums_[row][column]; }

  void multiply(const u8* left, const u8* right) {
    constexpr int left_pitch = Shape.pitch(Shape.rows, sizeof(T));
    constexpr int right_pitch = Shape.pitch(Shape.columns, sizeof(T));
    const auto four = [](const u8* line, int first) {
      return read<4>(reinterpret_cast<const T*>(line) + first);
    };
    STRIDON_UNROLL
    for (int k = 0; k < Shape.depth; k += 4) {
      // Squares of 4 x 4, as they lie in a stage.
      Vector<T, 4> a[rows];
      Vector<T, 4> b[Shape.own_columns];
      STRIDON_UNROLL
      for (int i = 0; i < rows; ++i) {
        a[i] = Shape.across ? four(left + (k + i % 4) * left_pitch, row_of(i / 4 * 4))
                            : four(left + row_of(i) * left_pitch, k);
      }
      STRIDON_UNROLL
      for (int j = 0; j < Shape.own_columns; ++j) {
        b[j] = Shape.across ? four(right + (k + j % 4) * right_pitch, column_of(j / 4))
                            : four(right + (j * threads_across + along()) * right_pitch, k);
      }
      const auto at = [](const auto& squares, int index, int step) {
        return widen(Shape.across ? squares[index / 4 * 4 + step][index % 4]
                                  : squares[index][step]);
      };
      STRIDON_UNROLL
      for (int step = 0; step < 4; ++step) {
        STRIDON_UNROLL
        for (int i = 0; i < rows * Shape.own_columns; ++i) {
          float& sum = sums_[i / Shape.own_columns][i % Shape.own_columns];
          sum = multiply_add(at(a, i / Shape.own_columns, step), at(b, i % Shape.own_columns, step),
                             sum);
        }
      }
    }
  }

 private:
  static constexpr int threads_down = Shape.rows / Shape.own_rows;
  static constexpr int threads_across = Shape.columns / Shape.own_columns;
  static int down() { return thread_index() / threads_across; }
  static int along() { return thread_index() % threads_across; }

  float sums_[rows][Shape.own_columns] = {};
};

template <class T, ProductShape Shape>
using ProductTile = Choose<Shape.matrices != 0, MatrixTiles<T, Shape>, ThreadTiles<T, Shape>>;

/// Starts to copy one operand's slice. `first` is the tile's first row or column.
template <class T, ProductShape Shape, bool IsRight, class Source, class Index>
void fetch_slice(const Source& source, Index first, Index depth, u8* slice) {
  constexpr int extent = IsRight ? Shape.columns : Shape.rows;
  constexpr int lines = Shape.across ? Shape.depth : extent;
  constexpr u32 vectors = (Shape.across ? extent : Shape.depth) / Source::width;
  constexpr int at_once = Shape.threads() / vectors;
  static_assert(at_once * vectors == Shape.threads());
  const auto thread = static_cast<u32>(thread_index());
  const auto along = static_cast<int>(thread % vectors * Source::width);
  const auto spot = source.spot((Shape.across ? first : depth) + along);
  STRIDON_UNROLL
  for (int first_line = 0; first_line < lines; first_line += at_once) {
    const int line = first_line + static_cast<int>(thread / vectors);
    if (at_once > lines && line >= lines) return;
    const int held = IsRight && !Shape.across ? ProductTile<T, Shape>::column_in_line(line) : line;
    Index offset = 0;
    const bool wanted =
        source.find(source.line((Shape.across ? depth : first) + held), spot, offset);
    start_copy_or_zeros<Source::width * sizeof(T)>(
        slice + line * Shape.pitch(extent, sizeof(T)) + along * sizeof(T),
        source.data + (wanted ? offset : 0), wanted);
  }
}

/// Adds to `tile`, which starts at (row, column), the product over `slices` slices from `depth` on.
template <class T, ProductShape Shape, class Left, class Right, class Index>
void multiply_slices(ProductTile<T, Shape>& tile, const Left& left, const Right& right, Index row,
                     Index column, Index depth, Index slices) {
  constexpr int stage_bytes = Shape.stage_bytes(sizeof(T));
  constexpr int left_bytes = Shape.slice_bytes(Shape.rows, sizeof(T));
  int filling = 0;
  STRIDON_NO_UNROLL
  for (Index slice = 0; slice < slices + Shape.stages - 1; ++slice) {
    const bool multiplies = slice >= Shape.stages - 1;
    if (multiplies) {
      finish_copies_but<Shape.stages - 2>();
      sync_block();
    }
    if (slice < slices) {
      u8* const stage = shared<u8>() + filling * stage_bytes;
      fetch_slice<T, Shape, false>(left, row, depth + slice * Shape.depth, stage);
      fetch_slice<T, Shape, true>(right, column, depth + slice * Shape.depth, stage + left_bytes);
    }
    close_copies();
    filling = filling + 1 == Shape.stages ? 0 : filling + 1;
    // The stage that is filled next is the oldest.
    const u8* const oldest = shared<u8>() + filling * stage_bytes;
    if (multiplies) tile.multiply(oldest, oldest + left_bytes);
  }
}

}  // namespace stridon::kernel
