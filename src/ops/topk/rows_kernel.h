// A row of a top-k problem as every kernel sees it.
//
// Kernels compare entries. An entry joins an element's order (a key on which smaller is better) to
// its position, so no two are equal, and ties need no further thought. Places past a row's length
// read as the worst value, and so rank after all real ones.

#pragma once

#include "kernel/indexing.h"
#include "ops/topk/keys_kernel.h"

namespace stridon::kernel {

struct Rows {
  enum Operand : u8 { x, lengths, labels, values, indices };

  Walk<5> walk;
  i64 steps[5];
  i64 count;
  i64 n;
  i64 k;
  i64 first_rank;  ///< The first that is written: k - 1 for the k-th value, else 0.
  i32 largest;
  i32 position_bits;
  i32 wide[5];  ///< Whether an operand of integers is int64.
};

struct RowFormat {
  i32 entry_bytes;
  i32 position_bytes;
  i32 ragged;
};

struct RowPointers {
  const void* x;
  const void* lengths;
  const void* labels;
  void* values;
  void* indices;
};

/// A kernel's first pointers, and the RowPointers that they make.
#define STRIDON_ROW_PARAMETERS \
  const void *x, const void *lengths, const void *labels, void *values, void *indices
#define STRIDON_ROW_POINTERS (RowPointers{x, lengths, labels, values, indices})

struct alignas(16) WideEntry {
  u64 order;
  u64 position;

  constexpr bool operator<(const WideEntry& other) const {
    return order < other.order || (order == other.order && position < other.position);
  }
};

template <int Bytes>
using EntryOf = Choose<Bytes == 16, WideEntry, Unsigned<Bytes>>;

/// Ranks after every real entry.
template <class Entry>
constexpr Entry last_entry() {
  if constexpr (is_same<Entry, WideEntry>) {
    return {~u64{0}, ~u64{0}};
  } else {
    return ~Entry{0};
  }
}

template <class T>
T worst_value(bool largest) {
  return largest ? lowest<T>()
                 : (is_float<T> ? value_of<T>(greatest_key<T> - 1, true) : highest<T>());
}

template <class T, RowFormat Format>
class Row {
 public:
  using Position = Choose<Format.position_bytes == 4, i32, i64>;
  using Entry = EntryOf<Format.entry_bytes>;

  Row(const Rows& rows, const RowPointers& pointers, i64 row) : rows_(rows), pointers_(pointers) {
    if (rows.count <= 0x7fffffff) {
      rows.walk.offsets(static_cast<i32>(row), starts_);
    } else {
      rows.walk.offsets(row, starts_);
    }
    i64 length = rows.n;
    if constexpr (Format.ragged) {
      length = min(max<i64>(read_integer(Rows::lengths, pointers.lengths, 0), 0), rows.n);
    }
    length_ = static_cast<Position>(length);
  }

  const T* data() const { return static_cast<const T*>(pointers_.x) + starts_[Rows::x]; }
  i64 step() const { return rows_.steps[Rows::x]; }
  Position length() const { return length_; }
  T worst() const { return worst_value<T>(rows_.largest != 0); }

  /// A vector of `line`, in which all from `limit` on is the worst value.
  template <int Width>
  Vector<T, Width> fetch(const T* line, i64 step, Position limit, Position position) const {
    auto values =
        load_or<Width>(position < limit, line + (Width > 1 ? position : position * step), worst());
    if constexpr (Format.ragged) {
      STRIDON_UNROLL
      for (int i = 1; i < Width; ++i) values[i] = position + i < limit ? values[i] : worst();
    }
    return values;
  }

  template <int Width>
  Vector<T, Width> fetch(Position position) const {
    return fetch<Width>(data(), step(), length_, position);
  }

  Key<T> order_of(T value) const { return key_of(value, rows_.largest == 0); }
  T value_of(Key<T> order) const { return kernel::value_of<T>(order, rows_.largest == 0); }

  /// Whether values with different bits have this order.
  bool is_shared(Key<T> order) const {
    const Key<T> key = rows_.largest ? order ^ greatest_key<T> : order;
    return is_float<T> && (key == sign_bit<T> || key == greatest_key<T> - 1);
  }

  Entry entry(Key<T> order, Position position) const {
    if constexpr (Format.entry_bytes == 16) {
      return {order, static_cast<u64>(position)};
    } else {
      return (static_cast<Entry>(order) << position_bits()) |
             static_cast<Unsigned<sizeof(Position)>>(position);
    }
  }

  Entry entry_of(T value, Position position) const { return entry(order_of(value), position); }

  Position position_in(const Entry& entry) const {
    if constexpr (Format.entry_bytes == 16) {
      return static_cast<Position>(entry.position);
    } else {
      return static_cast<Position>(entry & ((Entry{1} << position_bits()) - 1));
    }
  }

  Key<T> order_in(const Entry& entry) const {
    if constexpr (Format.entry_bytes == 16) {
      return static_cast<Key<T>>(entry.order);
    } else {
      return static_cast<Key<T>>(entry >> position_bits());
    }
  }

  /// Writes an entry to its place in the outputs, if that place exists.
  void emit(i64 rank, const Entry& entry) const {
    if (rank < rows_.first_rank || rank >= rows_.k) return;
    const Position position = position_in(entry);
    const Key<T> order = order_in(entry);
    if (Format.ragged && position >= length_) {
      write(rank, rows_.largest ? lowest<T>() : highest<T>(), -1);
    } else {
      write(rank, is_shared(order) ? load(data() + position * step()) : value_of(order),
            pointers_.labels == nullptr ? position
                                        : read_integer(Rows::labels, pointers_.labels, position));
    }
  }

 private:
  int position_bits() const { return sizeof(T) == 4 ? 32 : rows_.position_bits; }
  i64 offset(int operand, i64 place) const {
    return starts_[operand] + place * rows_.steps[operand];
  }

  i64 read_integer(int operand, const void* base, i64 place) const {
    if (rows_.wide[operand]) return load(static_cast<const i64*>(base) + offset(operand, place));
    return load(static_cast<const i32*>(base) + offset(operand, place));
  }

  void write(i64 rank, T value, i64 index) const {
    static_cast<T*>(pointers_.values)[offset(Rows::values, rank)] = value;
    if (pointers_.indices == nullptr) return;
    if (rows_.wide[Rows::indices]) {
      static_cast<i64*>(pointers_.indices)[offset(Rows::indices, rank)] = index;
    } else {
      static_cast<i32*>(pointers_.indices)[offset(Rows::indices, rank)] = static_cast<i32>(index);
    }
  }

  const Rows& rows_;
  RowPointers pointers_;
  i64 starts_[5];
  Position length_;
};

}  // namespace stridon::kernel
