#pragma once

#include <cstdint>

#include "stridon/options.h"
#include "stridon/tensor.h"

namespace stridon {

enum class TopKMode : std::uint8_t {
  sorted,    ///< The k best, best first.
  unsorted,  ///< The k best, in an order that is unspecified but the same on every run.
  kth,       ///< The k-th best value alone, counting from 1. The axis is dropped.
};

/// Selects along one axis. Inputs: x, lengths (optional), labels (optional). Outputs: values, and
/// indices unless the mode is kth.
///
/// Exact on any data. Equal keys rank by lower position in both directions; -0 equals +0; all NaNs
/// are equal and rank above +inf. Values keep the input's bits.
///
/// `lengths` (int32 or int64, x's shape without the axis, clamped to [0, n]) limits each row. Slots
/// past a short row get index -1 and the worst value: an infinity, or the integer type's limit.
/// `labels` (int32 or int64, x's shape) are returned in place of positions.
struct TopK {
  std::int64_t k = 1;
  int axis = -1;
  bool largest = true;
  TopKMode mode = TopKMode::sorted;
  DType index_dtype = DType::int64;

  bool operator==(const TopK&) const = default;
};

/// A stable sort in TopK's order. Inputs: x, labels (optional). Outputs: values, indices.
struct Sort {
  int axis = -1;
  bool descending = false;
  DType index_dtype = DType::int64;

  bool operator==(const Sort&) const = default;
};

struct TopKInputs {
  ConstTensor x;
  ConstTensor lengths{};
  ConstTensor labels{};
};

STRIDON_API void topk(const TopK& op, const TopKInputs& inputs, const Tensor& values,
                      const Tensor& indices = {}, Stream stream = {}, const Options& options = {});

struct SortInputs {
  ConstTensor x;
  ConstTensor labels{};
};

STRIDON_API void sort(const Sort& op, const SortInputs& inputs, const Tensor& values,
                      const Tensor& indices, Stream stream = {}, const Options& options = {});

}  // namespace stridon
