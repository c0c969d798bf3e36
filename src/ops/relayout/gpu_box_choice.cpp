#include "ops/relayout/gpu_box_choice.h"

#include <cstdlib>
#include <limits>
#include <numeric>

#include "ops/launch.h"

namespace stridon {
namespace {

constexpr int sector_bytes = 32;

/// Boxes that hold one row of a tensor, of lengths from one unit up to `units`.
std::vector<Box> row_boxes(const UnitCopy& copy, const AxisOrder& order, std::int64_t units) {
  Box box(copy.axes.size(), 1);
  std::vector<Box> boxes{box};
  std::int64_t held = 1;
  for (const std::size_t axis : order) {
    const std::int64_t extent = copy.axes[axis].extent;
    const std::int64_t sector = sector_bytes / std::gcd(held * copy.unit_bits / 8, sector_bytes);
    for (std::int64_t wanted = 2; box[axis] < extent; wanted += 1 + wanted / 8) {
      std::int64_t size = divide_up(extent, divide_up(extent, wanted));
      if (extent % sector == 0 && size >= sector) size = round_up(size, sector);
      if (size * held > units) return boxes;
      if (std::exchange(box[axis], size) != size) boxes.push_back(box);
    }
    held *= extent;
  }
  return boxes;
}

/// The share of extra traffic at the two ends of each of an operand's rows in the box.
double end_cost(const UnitCopy& copy, int operand, const AxisOrder& order, const Box& box) {
  if (order.empty()) return 0;
  const std::int64_t step = std::abs(copy.axes[order[0]].strides[operand]);
  std::int64_t span = step;
  std::int64_t multiples = 0;
  for (const std::size_t axis : order) {
    const std::int64_t stride = std::abs(copy.axes[axis].strides[operand]);
    if (stride == span && multiples == 0) {
      span *= box[axis];
    } else {
      multiples |= stride;
    }
  }
  const int unit_bytes = copy.unit_bits / 8;
  const bool whole_sectors = (multiples | span) * unit_bytes % sector_bytes == 0;
  return (whole_sectors ? 16.0 : 40.0) /
         static_cast<double>(std::max<std::int64_t>(span * unit_bytes, 1));
}

}  // namespace

Box choose_box(const UnitCopy& copy, std::int64_t units) {
  // What a block spends before it moves anything, in bytes that it could have moved.
  constexpr double start_bytes = 2048;
  const AxisOrder source_order = copy.source_order();
  const AxisOrder destination_order = copy.destination_order();
  const std::vector<Box> source_rows = row_boxes(copy, source_order, units);
  Box best;
  Box box(copy.axes.size());
  double least = std::numeric_limits<double>::infinity();
  for (const Box& destination_row : row_boxes(copy, destination_order, units)) {
    for (const Box& source_row : source_rows) {
      std::int64_t volume = 1;
      double repetition = 1;
      for (std::size_t axis = 0; axis < box.size(); ++axis) {
        const std::int64_t extent = copy.axes[axis].extent;
        box[axis] = std::max(source_row[axis], destination_row[axis]);
        volume *= box[axis];
        repetition *=
            static_cast<double>(round_up(extent, box[axis])) / static_cast<double>(extent);
      }
      if (volume > units) break;
      const double cost =
          repetition *
          (1 + end_cost(copy, 0, source_order, box) + end_cost(copy, 1, destination_order, box) +
           8 * start_bytes / static_cast<double>(volume * copy.unit_bits));
      if (cost < least) {
        least = cost;
        best = box;
      }
    }
  }
  return best;
}

}  // namespace stridon
