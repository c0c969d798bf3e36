#include "api/tuning/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "api/operators.h"
#include "api/tuning/scramble.h"
#include "core/layouts.h"
#include "ops/elements.h"

namespace stridon {
namespace {

/// How far the order of summation may move a result, as a share of the largest one.
float sum_tolerance(const Operation& operation) {
  constexpr float float32 = 1e-4F;
  if (const Conv* const conv = convolution_of(operation)) return conv->tf32 ? 2e-3F : float32;
  if (const auto* pool = std::get_if<Pool>(&operation))
    return pool->mode == PoolMode::max ? 0 : float32;
  return std::holds_alternative<PoolBackward>(operation) ? float32 : 0;
}

/// The usual size of a result, from a Sample's inputs. A few results may all be far smaller.
float usual_sum(const Problem& problem) {
  const auto count = [](const Layout& layout) { return static_cast<float>(layout.elements()); };
  const Operation& operation = problem.operation();
  const Layout& first = problem.inputs()[0];
  const Layout& result = problem.outputs()[0];
  if (std::holds_alternative<PoolBackward>(operation)) return 0;
  if (std::holds_alternative<Pool>(operation)) return std::sqrt(count(result) / count(first)) / 2;
  const float terms = std::holds_alternative<ConvBackwardFilter>(operation)
                          ? count(first) / static_cast<float>(first.shape[1])
                          : count(problem.inputs()[1]) / static_cast<float>(result.shape[1]);
  return std::sqrt(terms) / 3;
}

/// The gaps between elements are NaN, and must stay so.
template <class T>
bool sums_agree(const Snapshot& trusted, const Snapshot& result, float tolerance, float usual) {
  const auto number = [](const Snapshot& snapshot, std::size_t byte) {
    T element;
    std::memcpy(&element, &snapshot[byte], sizeof element);
    return kernel::widen(element);
  };
  float largest = usual;
  for (std::size_t byte = 0; byte < trusted.size(); byte += sizeof(T)) {
    const float size = std::abs(number(trusted, byte));
    if (std::isfinite(size)) largest = std::max(largest, size);
  }
  constexpr bool is_half = std::is_same_v<T, Half>;
  constexpr float last_place = is_half ? 0x1p-10F : (sizeof(T) == 2 ? 0x1p-7F : 0);
  const float slack = tolerance * largest + (is_half ? 0x1p-24F : 0);
  for (std::size_t byte = 0; byte < trusted.size(); byte += sizeof(T)) {
    const float right = number(trusted, byte);
    const float got = number(result, byte);
    const bool close = std::isfinite(right)
                           ? std::abs(got - right) <= last_place * std::abs(right) + slack
                           : std::memcmp(&trusted[byte], &result[byte], sizeof(T)) == 0;
    if (!close) return false;
  }
  return true;
}

/// A digest of an unsorted top-k that ignores the order within each row.
std::uint64_t digest_rows(const Problem& problem, const std::vector<Snapshot>& snapshots,
                          int axis) {
  const Layout& values = problem.outputs()[0];
  axis = (axis + values.rank()) % values.rank();
  std::uint64_t digest = 0;
  for (std::int64_t number = 0; number < values.elements(); ++number) {
    std::uint64_t entry = 0;
    for (std::size_t which = 0; which < snapshots.size(); ++which) {
      const Layout& layout = problem.outputs()[which];
      const int bytes = element_bytes(layout.dtype);
      std::int64_t byte = -layout.bytes().begin;
      std::int64_t rest = number;
      for (int a = 0; a < layout.rank(); rest /= layout.shape[a++]) {
        byte += rest % layout.shape[a] * layout.strides[a] * bytes;
        if (a != axis) entry = scramble(entry + rest % layout.shape[a]);
      }
      std::uint64_t element = 0;
      std::memcpy(&element, &snapshots[which][byte], bytes);
      entry = scramble(entry + element);
    }
    digest += entry;
  }
  return digest;
}

}  // namespace

std::string find_difference(const Problem& problem, const std::vector<Snapshot>& trusted,
                            const std::vector<Snapshot>& results) {
  if (results == trusted) return {};
  if (const auto* op = std::get_if<TopK>(&problem.operation());
      op != nullptr && op->mode == TopKMode::unsorted) {
    const bool same =
        digest_rows(problem, results, op->axis) == digest_rows(problem, trusted, op->axis);
    return same ? "" : "its selection";
  }
  const float tolerance = sum_tolerance(problem.operation());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i] == trusted[i]) continue;
    const auto agree = [&]<class T>(T) {
      return sums_agree<T>(trusted[i], results[i], tolerance, usual_sum(problem));
    };
    if (tolerance == 0 || !with_float_type(problem.outputs()[i].dtype, agree)) {
      return formatted("its {}", problem.output_names()[i]);
    }
  }
  return {};
}

}  // namespace stridon
