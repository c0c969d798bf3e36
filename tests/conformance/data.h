#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "conformance/values.h"
#include "stridon/problem.h"

namespace stridon::test {

enum class DataKind : std::uint8_t {
  random,
  ties,        ///< Five distinct values.
  ascending,   ///< Along the axis of a top-k or sort, else in row-major order.
  descending,  ///< Likewise.
  constant,
  close,     ///< Values that differ only in their last bits.
  special,   ///< NaNs of both signs, infinities, -0 and an integer type's limits among others.
  integers,  ///< So small that a convolution's sums are exact.
};

std::string_view name(DataKind kind);
DataKind parse_data_kind(std::string_view text);

/// The kinds that can tell a wrong algorithm for this operator from a right one.
std::vector<DataKind> telling_data_kinds(const Problem& problem);

/// Values for each input, equal wherever its layout makes elements coincide.
std::vector<Values> make_inputs(const Problem& problem, DataKind kind, std::uint64_t seed);

}  // namespace stridon::test
