#include "ops/relayout/gpu_box_choice.h"

#include <algorithm>
#include <cmath>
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

/// Estimates a copy's time in picoseconds, by weights fitted to random copies on an H100.
class BoxCosts {
 public:
  explicit BoxCosts(const UnitCopy& copy)
      : copy_(copy), unit_bytes_(copy.unit_bits / 8), source_order_(copy.source_order()) {
    std::int64_t unbroken = 1;
    auto axis = copy.axes.rbegin();
    for (; axis != copy.axes.rend() && axis->strides[1] == unbroken; ++axis)
      unbroken *= axis->extent;
    writes_sectors_ = unbroken * unit_bytes_ >= 2 * sector_bytes;
  }

  /// Fills in what follows from the extents.
  void complete(Box& box) const {
    box.writes_sectors = writes_sectors_;
    box.rows = rows_of(box.extents);
    BoxRows& rows = box.source_rows = {};
    for (const std::size_t axis : source_order_) {
      // A row also ends where padding must come in, to keep a gather off a few banks.
      const bool invites_conflicts = rows.length % 4 == 0 && rows.length * unit_bytes_ >= 16;
      if (std::abs(copy_.axes[axis].strides[0]) != rows.length || invites_conflicts) break;
      rows = {rows.axes + 1, rows.length, rows.length * box.extents[axis]};
    }
    const int word_units = std::max(4 / unit_bytes_, 1);
    box.load_units = rows.length < (copy_.dense_source ? 2 : 4) * word_units ? 1 : word_units;
    if (rows.length * unit_bytes_ >= 1024) box.load_units = 16 / unit_bytes_;
  }

  BoxRows rows_of(const Extents& extents) const {
    // A run holds at least one grain.
    const std::int64_t longest_grain =
        writes_sectors_ ? 1024 / unit_bytes_ : kernel::max_run_groups;
    BoxRows rows;
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      if ((writes_sectors_ && copy_.axes[axis].strides[1] != rows.length) ||
          rows.length > longest_grain)
        break;
      rows = {rows.axes + 1, rows.length, rows.length * extents[axis]};
      if (extents[axis] < copy_.axes[axis].extent) break;
    }
    return rows;
  }

  /// The margin that lets rows end on sectors, or 0 if they do already or there is no room for it.
  std::int64_t useful_margin(const Box& box) const {
    const std::size_t cut = box.extents.size() - box.rows.axes;
    const auto margin = divide_up<std::int64_t>(sector_bytes / unit_bytes_ - 1, box.rows.grain);
    const bool useful =
        writes_sectors_ && !on_sectors(box) && box.extents[cut] < copy_.axes[cut].extent;
    return useful && margin < box.extents[cut] ? margin : 0;
  }

  double total(const Box& box) const {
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
    const auto [pieces, fetched] = source_pieces(box.extents, volume);
    const double memory =
        0.63 * unit_bytes_ * static_cast<double>(count_positions(copy_.axes)) / boxes +
        22 * rows * ends + 9 * pieces + 0.05 * fetched;

    const double source_rows =
        box.load_units == 1 ? volume / 48 : volume / static_cast<double>(box.source_rows.length);
    const double word_loads = 0.8 * (volume / box.load_units + source_rows) + 6 * source_rows;
    const double end_loads =
        copy_.dense_source || box.load_units == 1 ? 0 : 4.3 * box.load_units * source_rows;
    const double loads = box.load_units * unit_bytes_ < 4 ? 1.5 * volume : word_loads + end_loads;
    const double sector_units =
        writes_sectors_ ? sector_bytes / static_cast<double>(unit_bytes_) : 0;
    const double stores =
        0.38 * (volume + rows * sector_units / 2) + rows * (4 + 0.7 * ends * sector_units);
    const double instructions = 1500 + loads + stores;
    // The two overlap, though not wholly.
    return boxes * std::cbrt(memory * memory * memory + instructions * instructions * instructions);
  }

 private:
  bool on_sectors(const Box& box) const {
    std::int64_t multiples =
        box.rows.length | (copy_.aligned_units(1, 0) * unit_bytes_ < 16 ? 1 : 0);
    const std::size_t cut = box.extents.size() - box.rows.axes;
    for (std::size_t axis = 0; axis < cut; ++axis) multiples |= copy_.axes[axis].strides[1];
    return multiples * unit_bytes_ % sector_bytes == 0;
  }

  /// How many pieces with no whole sector in their gaps a box reads, and their bytes.
  std::pair<double, double> source_pieces(const Extents& extents, double volume) const {
    std::int64_t span = 1;
    for (const std::size_t axis : source_order_) {
      const std::int64_t stride = std::abs(copy_.axes[axis].strides[0]);
      if ((stride - span) * unit_bytes_ >= sector_bytes) break;
      span += (extents[axis] - 1) * stride;
      volume /= static_cast<double>(extents[axis]);
    }
    return {volume, volume * static_cast<double>(span * unit_bytes_)};
  }

  const UnitCopy& copy_;
  int unit_bytes_;
  AxisOrder source_order_;
  bool writes_sectors_;
};

}  // namespace

Box choose_box(const UnitCopy& copy, std::int64_t units) {
  const BoxCosts costs(copy);
  const std::vector<Extents> source_rows = row_boxes(copy, copy.source_order(), units);
  Box best;
  Box box{Extents(copy.axes.size())};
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
      if (std::ranges::fold_left(box.extents, std::int64_t{1}, std::multiplies{}) > units) break;
      costs.complete(box);
      consider(0);
      if (const std::int64_t margin = costs.useful_margin(box); margin > 0) consider(margin);
    }
  }
  return best;
}

}  // namespace stridon
