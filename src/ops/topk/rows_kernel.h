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
};

struct RowFormat {
  i32 entry_bytes;
  i32 position_bytes;
  i32 length_bytes;  ///< 0 for an operand that is absent, as are the next two.
  i32 label_bytes;
  i32 index_bytes;
  i32 unit_steps;  ///< Whether every operand is contiguous along a row.
  i32 one_axis;    ///< Whether the walk over the rows has only one.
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

  using Order = Key<T>;
  using Value = T;

  Row(const Rows& rows, const RowPointers& pointers, i64 row) : rows_(rows) {
    i64 starts[5];
    if constexpr (Format.one_axis) {
      rows.walk.offsets<1>(row, starts);
    } else if (rows.count <= 0x7fffffff) {
      rows.walk.offsets(static_cast<i32>(row), starts);
    } else {
      rows.walk.offsets(row, starts);
    }
    x_ = pinned(static_cast<const T*>(pointers.x) + starts[Rows::x]);
    values_ = pinned(static_cast<T*>(pointers.values) + starts[Rows::values]);
    if constexpr (Format.label_bytes != 0)
      labels_ = static_cast<const Label*>(pointers.labels) + starts[Rows::labels];
    if constexpr (Format.index_bytes != 0)
      indices_ = pinned(static_cast<Index*>(pointers.indices) + starts[Rows::indices]);
    i64 length = rows.n;
    if constexpr (ragged) {
      length = load(static_cast<const Integer<Format.length_bytes>*>(pointers.lengths) +
                    starts[Rows::lengths]);
      length = min(max<i64>(length, 0), rows.n);
    }
    length_ = static_cast<Position>(length);
  }

  const T* data() const { return x_; }
  i64 step(int operand = Rows::x) const { return Format.unit_steps ? 1 : rows_.steps[operand]; }
  Position length() const { return length_; }
  T worst() const { return worst_value<T>(rows_.largest != 0); }

  /// A vector of `line`, in which all from `limit` on is the worst value.
  template <int Width>
  Vector<T, Width> fetch(const T* line, i64 step, Position limit, Position position) const {
    auto values =
        load_or<Width>(position < limit, line + (Width > 1 ? position : position * step), worst());
    if constexpr (ragged) {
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
  void emit(Position rank, const Entry& entry) const {
    const Position position = position_in(entry);
    const Key<T> order = order_in(entry);
    T value = value_of(order);
    if (is_shared(order) && position < length_) value = load(x_ + position * step());
    emit(rank, value, position);
  }

  void emit(Position rank, T value, Position position) const {
    if (rank < static_cast<Position>(rows_.first_rank) || rank >= static_cast<Position>(rows_.k))
      return;
    i64 index = position;
    if (ragged && position >= length_) {
      value = rows_.largest ? lowest<T>() : highest<T>();
      index = -1;
    } else if constexpr (Format.label_bytes != 0) {
      index = load(labels_ + position * step(Rows::labels));
    }
    if constexpr (Format.index_bytes == 0) {
      *values_ = value;
    } else {
      values_[rank * step(Rows::values)] = value;
      indices_[rank * step(Rows::indices)] = static_cast<Index>(index);
    }
  }

 private:
  template <int Bytes>
  using Integer = Choose<Bytes == 8, i64, i32>;
  using Label = Integer<Format.label_bytes>;
  using Index = Integer<Format.index_bytes>;
  static constexpr bool ragged = Format.length_bytes != 0;

  int position_bits() const { return sizeof(T) == 4 ? 32 : rows_.position_bits; }

  const Rows& rows_;
  const T* x_;
  const Label* labels_ = nullptr;
  T* values_;
  Index* indices_ = nullptr;
  Position length_;
};

}  // namespace stridon::kernel
