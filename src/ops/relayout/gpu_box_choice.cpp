#include "ops/relayout/gpu_box_choice.h"

#include <cstdlib>
#include <limits>
#include <numeric>

#include "ops/launch.h"
#include "ops/relayout/gpu_boxes_kernel.h"

namespace stridon {
namespace {

using Extents = std::vector<std::int64_t>;
using kernel::sector_bytes;

/// Boxes that hold one row of a tensor, of lengths from one unit up to `units`.
std::vector<Extents> row_boxes(const UnitCopy& copy, const AxisOrder& order, std::int64_t units) {
  Extents box(copy.axes.size(), 1);
  std::vector<Extents> boxes{box};
  std::int64_t held = 1;
  for (const std::size_t axis : order) {
    const std::int64_t extent = copy.axes[axis].extent;
    const std::int64_t sector = sector_bytes / std::gcd(held * copy.unit_bits / 8, sector_bytes);
    for (std::int64_t wanted = 2; box[axis] < extent; wanted += 1 + wanted / 10) {
      std::int64_t size = std::min(wanted, extent);
      if (extent % sector == 0 && size >= sector) size = round_up(size, sector);
      if (size * held > units) return boxes;
      if (std::exchange(box[axis], size) != size) boxes.push_back(box);
    }
    held *= extent;
  }
  return boxes;
}

/// Weighs a box in bytes of traffic. The weights fit measurements on an H100.
class BoxCosts {
 public:
  explicit BoxCosts(const UnitCopy& copy)
      : copy_(copy), unit_bytes_(copy.unit_bits / 8), source_order_(copy.source_order()) {}

  BoxRows rows_of(const Extents& extents) const {
    const std::int64_t step = copy_.axes.back().strides[1];
    // A run holds at least one grain.
    const std::int64_t longest_grain = step == 1 ? 1024 / unit_bytes_ : kernel::max_run_groups;
    BoxRows rows;
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      if (copy_.axes[axis].strides[1] != rows.length * step || rows.length > longest_grain) break;
      rows = {rows.axes + 1, rows.length, rows.length * extents[axis]};
      if (extents[axis] < copy_.axes[axis].extent) break;
    }
    return rows;
  }

  /// The margin that lets rows end on sectors, or 0 if they do already or there is no room for it.
  std::int64_t useful_margin(const Box& box) const {
    const std::size_t cut = box.extents.size() - box.rows.axes;
    const std::int64_t margin =
        divide_up<std::int64_t>(sector_bytes / unit_bytes_ - 1, box.rows.grain);
    const bool useful = copy_.axes.back().strides[1] == 1 && !on_sectors(box) &&
                        box.extents[cut] < copy_.axes[cut].extent;
    return useful && margin < box.extents[cut] ? margin : 0;
  }

  double total(const Box& box) const {
    constexpr double block_start = 2500;
    constexpr double partial_sector = 60;
    const std::size_t cut = box.extents.size() - box.rows.axes;
    double boxes = 1;
    double volume = 1;
    double cuts = 1;
    for (std::size_t axis = 0; axis < box.extents.size(); ++axis) {
      const auto count = static_cast<double>(
          divide_up(copy_.axes[axis].extent, box.extents[axis] - (axis == cut ? box.margin : 0)));
      boxes *= count;
      volume *= static_cast<double>(box.extents[axis]);
      if (axis == cut) cuts = count;
    }
    const double ends = on_sectors(box) ? 0 : 2 / (box.margin > 0 ? cuts : 1);
    const double rows = volume / static_cast<double>(box.rows.length);
    const double reading = volume * 0.5 * unit_bytes_ + volume / source_row(box.extents) * 24;
    const double writing =
        volume * 0.4 * unit_bytes_ + rows * (12 + ends * (partial_sector + 24.0 / unit_bytes_));
    return boxes * (block_start + reading + writing);
  }

 private:
  bool on_sectors(const Box& box) const {
    std::int64_t multiples =
        box.rows.length | (copy_.aligned_units(1, 0) * unit_bytes_ < 16 ? 1 : 0);
    const std::size_t cut = box.extents.size() - box.rows.axes;
    for (std::size_t axis = 0; axis < cut; ++axis) multiples |= copy_.axes[axis].strides[1];
    return multiples * unit_bytes_ % sector_bytes == 0;
  }

  /// The units of the source that a box holds with no whole sector between them.
  double source_row(const Extents& extents) const {
    std::int64_t span = 1;
    std::int64_t units = 1;
    for (const std::size_t axis : source_order_) {
      const std::int64_t stride = std::abs(copy_.axes[axis].strides[0]);
      if ((stride - span) * unit_bytes_ >= sector_bytes) break;
      span += (extents[axis] - 1) * stride;
      units *= extents[axis];
    }
    return static_cast<double>(units);
  }

  const UnitCopy& copy_;
  int unit_bytes_;
  AxisOrder source_order_;
};

}  // namespace

Box choose_box(const UnitCopy& copy, std::int64_t units) {
  const BoxCosts costs(copy);
  const std::vector<Extents> source_rows = row_boxes(copy, copy.source_order(), units);
  Box best;
  Box box{Extents(copy.axes.size()), {}};
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](std::int64_t margin) {
    box.margin = margin;
    if (const double cost = costs.total(box); cost < least) {
      least = cost;
      best = box;
    }
  };
  for (const Extents& destination_row : row_boxes(copy, copy.destination_order(), units)) {
    for (const Extents& source_row : source_rows) {
      std::ranges::transform(source_row, destination_row, box.extents.begin(), std::ranges::max);
      if (std::reduce(box.extents.begin(), box.extents.end(), std::int64_t{1}, std::multiplies{}) >
          units)
        break;
      box.rows = costs.rows_of(box.extents);
      consider(0);
      if (const std::int64_t margin = costs.useful_margin(box); margin > 0) consider(margin);
    }
  }
  return best;
}

}  // namespace stridon
