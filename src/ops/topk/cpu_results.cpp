#include "ops/topk/cpu_results.h"

#include <algorithm>

#include "ops/elements.h"

namespace stridon::topk_cpu {
namespace {

/// The zeros and the NaNs. `key` is for the largest values.
template <class T>
bool has_many_values(int64_t key) {
  if constexpr (kernel::is_float<T>) {
    return key == 0 || key > static_cast<int64_t>(kernel::infinity_bits<T>);
  } else {
    return false;
  }
}

/// Undoes signed_key(value, true).
template <class T>
T value_of(int64_t key) {
  return kernel::value_of<T>(
      static_cast<kernel::Key<T>>(static_cast<kernel::u64>(key) + kernel::sign_bit<T>), true);
}

template <class T, class K>
void write_values(const TopKProblem& problem, Addresses at, const ResultLine line,
                  Entries<K> results) {
  const T* const from = static_cast<const T*>(at[x]) + line.start[x];
  T* const to = static_cast<T*>(at[values]) + line.start[values];
  const auto read = [&, step = problem.steps[x]](int64_t i) {
    return from[i * line.strides[x] + results.positions[i] * step];
  };
  if (kernel::is_float<T> && line.cached) {
    for (int64_t i = 0; i < line.count; ++i) to[i * line.strides[values]] = read(i);
    return;
  }
  const K flip = problem.largest ? 0 : -1;
  for (int64_t i = 0; i < line.count; ++i) {
    const K key = results.keys[i] ^ flip;
    to[i * line.strides[values]] = has_many_values<T>(key) ? read(i) : value_of<T>(key);
  }
}

template <class Index, class K>
void write_indices(const TopKProblem& problem, Addresses at, const ResultLine line,
                   const K* positions) {
  Index* const to = static_cast<Index*>(at[indices]) + line.start[indices];
  if (!problem.has(labels)) {
    for (int64_t i = 0; i < line.count; ++i) {
      to[i * line.strides[indices]] = static_cast<Index>(positions[i]);
    }
    return;
  }
  for (int64_t i = 0; i < line.count; ++i) {
    const int64_t label =
        line.start[labels] + i * line.strides[labels] + positions[i] * problem.steps[labels];
    to[i * line.strides[indices]] =
        static_cast<Index>(read_integer(at[labels], problem.dtype(labels), label));
  }
}

}  // namespace

Operands::Operands(const TopKProblem& problem, Addresses at)
    : problem_(problem), at_(at), element_bytes_(bits(problem.dtype()) / 8) {}

int64_t Operands::length(const Offsets& row) const {
  if (!problem_.has(lengths)) return problem_.n;
  return std::clamp<int64_t>(read_integer(at_[lengths], problem_.dtype(lengths), row[lengths]), 0,
                             problem_.n);
}

template <class K>
void Operands::write(const ResultLine& line, Entries<K> results) const {
  with_number_type(problem_.dtype(), [&]<class T>(T) {
    if constexpr (sizeof(T) <= sizeof(K)) write_values<T>(problem_, at_, line, results);
  });
  if (problem_.dtype(indices) == DType::int32) {
    write_indices<std::int32_t>(problem_, at_, line, results.positions);
  } else if (problem_.has(indices)) {
    write_indices<int64_t>(problem_, at_, line, results.positions);
  }
}

template void Operands::write(const ResultLine&, Entries<std::int32_t>) const;
template void Operands::write(const ResultLine&, Entries<int64_t>) const;

void Operands::pad(const Offsets& row, int64_t length) const {
  const int64_t first = problem_.mode == TopKMode::kth ? problem_.k - 1 : length;
  for (int64_t slot = std::max(first, length); slot < problem_.k; ++slot) {
    const Offsets place = slots(row, slot, 1).start;
    with_number_type(problem_.dtype(), [&]<class T>(T) {
      static_cast<T*>(at_[values])[place[values]] =
          problem_.largest ? kernel::lowest<T>() : kernel::highest<T>();
    });
    if (problem_.has(indices))
      write_integer(at_[indices], problem_.dtype(indices), place[indices], -1);
  }
}

bool Operands::is_shared(int64_t key) const {
  return with_number_type(problem_.dtype(), [&]<class T>(T) {
    return has_many_values<T>(problem_.largest ? key : ~key);
  });
}

}  // namespace stridon::topk_cpu
