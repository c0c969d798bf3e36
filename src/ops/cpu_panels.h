// Moves a few rows of a tensor to and from dense buffers of float, int32 or int64, so that one loop
// serves every dtype and stride.

#pragma once

#include <algorithm>

#include "core/axes.h"
#include "core/layouts.h"
#include "ops/cpu_tiles.h"
#include "ops/elements.h"

namespace stridon::tiles {

/// A matrix within a tensor. Strides count elements.
struct Panel {
  DType dtype = DType::none;
  void* data = nullptr;
  i64 rows = 1;
  i64 columns = 1;
  i64 row_stride = 0;
  i64 column_stride = 1;

  /// The same, `elements` further on.
  Panel moved(i64 elements) const {
    Panel panel = *this;
    panel.data = static_cast<std::byte*>(data) + elements * element_bytes(dtype);
    return panel;
  }
  bool has_float_rows() const { return dtype == DType::float32 && column_stride == 1; }
  bool is_dense() const { return column_stride == 1 && (rows == 1 || row_stride == columns); }
};

/// An operand's panel at `offsets` of a walk, `rows.extent` by `columns.extent`.
template <std::size_t Operands>
Panel panel_of(DType dtype, void* tensor, std::size_t operand,
               const std::array<i64, Operands>& offsets, const JointAxis<Operands>& rows,
               const JointAxis<Operands>& columns) {
  return Panel{
      dtype, tensor, rows.extent, columns.extent, rows.strides[operand], columns.strides[operand]}
      .moved(offsets[operand]);
}

/// Rows of floats, each `pitch` after the one before.
struct FloatRows {
  const float* data;
  i64 pitch;

  const float* operator[](i64 row) const { return data + row * pitch; }
};

// Floats go to and from floats, rounding to nearest even, and integers to and from integers.

void load_panel(const Panel& panel, float* to);
void load_panel(const Panel& panel, i32* to);
void load_panel(const Panel& panel, i64* to);
void store_panel(const float* from, const Panel& panel);
void store_panel(const i32* from, const Panel& panel);
void store_panel(const i64* from, const Panel& panel);

/// The panel where it lies, if its rows are floats already; else a copy in `spare`.
inline FloatRows view_panel(Panel panel, float* spare) {
  if (panel.has_float_rows()) return {static_cast<const float*>(panel.data), panel.row_stride};
  if (panel.row_stride == 0) panel.rows = 1;
  load_panel(panel, spare);
  return {spare, panel.rows == 1 ? 0 : panel.columns};
}

/// Calls `body(T{})` for bool, as a byte, and for the integers that int64 holds.
template <class Body>
void with_integer_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::int8: return body(kernel::i8{});
    case DType::int16: return body(kernel::i16{});
    case DType::int32: return body(i32{});
    case DType::int64: return body(i64{});
    default: return body(kernel::u8{});
  }
}

/// Calls `body(T{})` for the unsigned integer of a dtype's size.
template <class Body>
void with_bits_type(DType dtype, const Body& body) {
  switch (element_bytes(dtype)) {
    case 1: return body(kernel::u8{});
    case 2: return body(kernel::u16{});
    case 4: return body(u32{});
    default: return body(kernel::u64{});
  }
}

/// This thread's memory for panels, on a cache line. It lasts until the next call, and grows only.
std::byte* panel_memory(i64 bytes);

/// An axis in parts of `part` steps, of which the last may be short.
template <std::size_t Operands>
struct CutAxis {
  JointAxis<Operands> axis;
  i64 part = 1;

  i64 parts() const { return divide_up(axis.extent, part); }
  /// The part of this number. Moves `offsets` to its start.
  JointAxis<Operands> enter(i64 number, std::array<i64, Operands>& offsets) const {
    for (std::size_t i = 0; i < Operands; ++i) offsets[i] += number * part * axis.strides[i];
    return {std::min(part, axis.extent - number * part), axis.strides};
  }
};

}  // namespace stridon::tiles
