#include "ops/topk/gpu_rows.h"

#include <cstdlib>

#include "core/layouts.h"

namespace stridon {

GpuRows::GpuRows(const TopKProblem& problem)
    : problem(problem),
      element_bytes(stridon::element_bytes(problem.dtype())),
      sorted(problem.mode == TopKMode::sorted && problem.k > 1) {
  using enum TopKProblem::Operand;
  args.walk = walk_of(problem.rows);
  args.count = problem.row_count();
  args.n = problem.n;
  args.k = problem.k;
  args.first_rank = problem.mode == TopKMode::kth ? problem.k - 1 : 0;
  args.largest = problem.largest;
  std::ranges::copy(problem.steps, args.steps);
  const auto contiguous = [&](TopKProblem::Operand operand) {
    const bool written = operand == values || operand == indices;
    return !problem.has(operand) || problem.steps[operand] == 1 ||
           (written && args.first_rank == problem.k - 1);
  };
  const auto bytes_of = [&](TopKProblem::Operand operand) {
    return bits(problem.dtype(operand)) / 8;
  };

  // A wave may make entries for places a little past the row, and one value is kept for last_entry.
  constexpr std::int64_t overshoot = 2048;
  args.position_bits = kernel::bit_width(problem.n + overshoot);
  const int entry_bits = 8 * element_bytes + args.position_bits;
  format = {.entry_bytes = power_of_two(std::max(divide_up(entry_bits, 8), 4)),
            .position_bytes = problem.n <= 1 << 30 ? 4 : 8,
            .length_bytes = bytes_of(lengths),
            .label_bytes = bytes_of(labels),
            .index_bytes = bytes_of(indices),
            .unit_steps =
                contiguous(x) && contiguous(labels) && contiguous(values) && contiguous(indices),
            .one_axis = problem.rows.size() == 1};

  if (problem.steps[x] == 1) {
    std::int64_t multiples = problem.n | problem.layouts[x].alignment / element_bytes;
    for (const auto& axis : problem.rows) multiples |= axis.strides[x];
    width = lowest_bit(multiples);
  }
  across_rows =
      args.count > 1 && std::abs(problem.rows.back().strides[x]) < std::abs(problem.steps[x]);
}

std::vector<Slot> GpuRows::slots(std::initializer_list<Slot> others) const {
  std::vector<Slot> all = problem.slots;

  all.insert(all.end(), others);
  return all;
}

}  // namespace stridon
