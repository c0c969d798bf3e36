#include <cstdlib>
#include <optional>

#include "ops/launch.h"
#include "ops/relayout/gpu_box_choice.h"
#include "ops/relayout/gpu_boxes_kernel.h"

namespace stridon {
namespace {

constexpr int word_bytes = 4;
constexpr int banks = 32;
constexpr int threads = 256;
constexpr std::int64_t max_staged_bytes = 32'000;  // Places in the stage have 15 bits.

/// One tensor's view of a box, with strides in {the tensor, the stage}, outermost first.
struct Side {
  JointAxes<2> rows;
  JointAxes<2> along;  ///< The axes of a row. Runs are cut along the first.
  int width = 1;
  int group = 1;
  int spare_groups = 0;  ///< A run that starts before its row has one more.
};

/// The length at which to cut `units` of a row into runs, so that few threads idle.
std::int64_t run_length(const Side& side, std::int64_t grain, std::int64_t units) {
  std::int64_t best = grain;
  double most_use = 0;
  for (std::int64_t length = grain; length < units + grain; length += grain) {
    const std::int64_t groups = divide_up<std::int64_t>(length, side.group) + side.spare_groups;
    const std::int64_t words = groups * side.group / side.width;
    if (groups > kernel::max_run_groups || words > threads) break;
    const std::int64_t abreast = threads / words;
    // Listing a run costs as much as moving a few words.
    const double use = static_cast<double>(abreast * words) /
                       static_cast<double>(divide_up(units, length) * (words + 4));
    if (use > most_use) {
      most_use = use;
      best = length;
    }
  }
  return best;
}

/// A block moves the first `own_steps` along each row's cut axis.
kernel::BoxRuns runs_of(const Side& side, std::int64_t own_steps, bool has_ends) {
  const JointAxis<2>& cut = side.along.front();
  const std::int64_t row_length = count_positions(side.along);
  const std::int64_t grain = row_length / cut.extent;
  const std::int64_t length = run_length(side, grain, own_steps * grain);
  JointAxes<3> runs;
  for (const auto& [extent, strides] : side.rows)
    runs.push_back({extent, {strides[0], strides[1], 0}});
  runs.push_back({divide_up(own_steps * grain, length),
                  {length / grain * cut.strides[0], length / grain * cut.strides[1], length}});
  // The table of places runs on past a row's end, so its last axis must stay.
  JointAxes<2> along = side.along;
  along.front().extent = std::max<std::int64_t>(cut.extent, 2);
  const auto words =
      static_cast<int>(round_up<std::int64_t>(length, side.group) / side.width) + side.spare_groups;
  const auto count = static_cast<int>(count_positions(runs));
  return {.runs = walk_of(merge_axes(runs)),
          .along = walk_of(merge_axes(along)),
          .words = kernel::Divisor::of(words),
          .abreast = kernel::Divisor::of(threads / words),
          .count = count,
          .length = static_cast<int>(length),
          .row_length = static_cast<int>(row_length),
          .rounds = divide_up(count, threads / words * kernel::run_batch),
          .has_ends = has_ends};
}

class BoxPlanner {
 public:
  BoxPlanner(const UnitCopy& copy, std::int64_t box_bytes)
      : copy_(copy),
        unit_bytes_(copy.unit_bits / 8),
        word_units_(std::max(word_bytes / unit_bytes_, 1)),
        source_order_(copy.source_order()),
        box_(choose_box(copy, box_bytes / unit_bytes_)),
        staged_(copy.axes.size()) {
    if (box_.writes_sectors) {
      store_units_ = word_units_;
      sector_units_ = kernel::sector_bytes / unit_bytes_;
    }
    plan_stage();
  }

  std::optional<Recipe> recipe() const {
    if (staged_units_ * unit_bytes_ > max_staged_bytes) return std::nullopt;
    const std::size_t cut = copy_.axes.size() - box_.rows.axes;
    kernel::BoxCopy args{};
    args.has_margin = box_.margin > 0;
    args.staged_bytes = round_up(static_cast<int>(staged_units_) * unit_bytes_, 16);
    Side src = source();
    src.spare_groups = has_ends_ && copy_.dense_source ? 1 : 0;
    args.src = runs_of(src, src.along.front().extent, has_ends_);
    const Side dst = destination();
    const bool uneven_rows = std::ranges::any_of(dst.rows, [&](const JointAxis<2>& axis) {
      return axis.extent > 1 && axis.strides[0] % dst.group != 0;
    });
    args.dst = runs_of(dst, box_.extents[cut] - box_.margin, uneven_rows);
    std::int64_t blocks = 1;
    std::int64_t span = 64;
    std::int64_t source_span = 1;
    std::int64_t lowest = 0;
    std::int64_t highest = 0;
    for (const std::size_t axis : box_order(cut)) {
      const auto [extent, strides] = copy_.axes[axis];
      const std::int64_t last = box_.extents[axis] - 1;
      span += last * std::max(std::abs(strides[0]), strides[1]) * unit_bytes_;
      source_span += last * std::abs(strides[0]);
      (strides[0] < 0 ? lowest : highest) += (extent - 1) * strides[0];
      if (strides[0] < 0) {
        args.staged_origin -= static_cast<int>(last * staged_[axis]);
        args.src_origin += last * strides[0];
      }
      if (box_.extents[axis] == extent) continue;
      const std::int64_t step = box_.extents[axis] - (axis == cut ? box_.margin : 0);
      if (axis == cut) {
        args.cut_units = static_cast<int>(box_.rows.grain);
        args.cut_stride = static_cast<int>(staged_[cut]);
      }
      args.axes[args.rank++] = {kernel::Divisor::of(divide_up(extent, step)),
                                step,
                                extent - box_.extents[axis],
                                {strides[0], strides[1]}};
      blocks *= divide_up(extent, step);
    }
    args.inner_corners[0] = lowest + box_.load_units;
    args.inner_corners[1] = copy_.dense_source ? highest - source_span - box_.load_units : lowest;
    const DType offset = span < std::int64_t{1} << 32 ? DType::uint32 : DType::uint64;
    const kernel::BoxShape shape{unit_bytes_, box_.load_units, store_units_, sector_units_};
    Recipe recipe{formatted("reads {} runs of {} bytes, and writes {} of {}{}", args.src.count,
                            args.src.length * unit_bytes_, args.dst.count,
                            args.dst.length * unit_bytes_,
                            args.has_margin ? ", with a margin" : "")};
    recipe.launch({"ops/relayout/gpu_boxes_kernel.h", "relayout_boxes",
                   template_arguments(shape, offset), threads, 8},
                  {blocks, kernel::BoxMemory(args, shape, bits(offset) / 8).end}, args,
                  copy_.slots);
    return recipe;
  }

 private:
  std::int64_t source_stride(std::size_t axis) const {
    return std::abs(copy_.axes[axis].strides[0]);
  }

  /// Boxes that share sectors, of either tensor, run close together, while the cache holds those.
  AxisOrder box_order(std::size_t cut) const {
    AxisOrder order = copy_.destination_order();
    const auto promote = [&](std::size_t axis) {
      const auto place = std::ranges::find(order, axis);
      std::rotate(order.begin(), place, place + 1);
    };
    const auto source_cut = std::ranges::find_if(source_order_, [&](std::size_t axis) {
      return box_.extents[axis] < copy_.axes[axis].extent;
    });
    if (source_cut != source_order_.end() && box_.source_rows.length * unit_bytes_ < 128)
      promote(*source_cut);
    promote(cut);
    return order;
  }

  /// Lays the box out in the source's order. Each stride equals the source's modulo a word, and is
  /// padded to spread a gather over the banks.
  void plan_stage() {
    const int padding_unit = std::max(box_.load_units, word_units_);
    std::int64_t size = 1;
    for (std::size_t place = 0; place < source_order_.size(); ++place) {
      const std::size_t axis = source_order_[place];
      std::int64_t pitch = size;
      if (place >= box_.source_rows.axes && box_.extents[axis] > 1) {
        // Rows that are read as whole words must not share one.
        if (copy_.dense_source && has_ends_) pitch += box_.load_units - 1;
        pitch += (source_stride(axis) - pitch) & (box_.load_units - 1);
        const std::int64_t most =
            size < 4 * padding_unit ? 0 : std::clamp<std::int64_t>(size / 8 / padding_unit, 1, 8);
        pitch = least_conflicting(axis, pitch, padding_unit, most);
      }
      set_pitch(axis, pitch);
      size += (box_.extents[axis] - 1) * pitch;
    }
    staged_units_ = size + box_.load_units - 1;
  }

  void set_pitch(std::size_t axis, std::int64_t pitch) {
    staged_[axis] = copy_.axes[axis].strides[0] < 0 ? -pitch : pitch;
  }

  std::int64_t least_conflicting(std::size_t axis, std::int64_t pitch, int padding_unit,
                                 std::int64_t most_padding) {
    std::int64_t best = pitch;
    int least = banks + 1;
    for (std::int64_t padding = 0; padding <= most_padding; ++padding) {
      set_pitch(axis, pitch + padding * padding_unit);
      if (const int conflicts = gather_conflicts(); conflicts < least) {
        least = conflicts;
        best = pitch + padding * padding_unit;
      }
    }
    return best;
  }

  /// The most words in one bank among those that the first lanes gather together.
  int gather_conflicts() const {
    JointAxes<1> axes;
    for (std::size_t axis = 0; axis < staged_.size(); ++axis)
      axes.push_back({box_.extents[axis], {staged_[axis]}});
    const int slots = banks / std::max(unit_bytes_ / word_bytes, 1);
    std::vector<std::int64_t> words;
    words.reserve(slots);
    for (int lane = 0; lane < slots; ++lane) {
      const std::int64_t place = offsets_at(axes, std::int64_t{lane} * store_units_)[0];
      words.push_back((place + max_staged_bytes * banks) / word_units_);
    }
    std::ranges::sort(words);
    words.erase(std::ranges::unique(words).begin(), words.end());
    std::array<int, banks> uses{};
    for (const std::int64_t word : words) ++uses[word & (slots - 1)];
    return std::ranges::max(uses);
  }

  /// Its runs go up through memory, whichever way the walk goes.
  Side source() const {
    Side side{.rows = {}, .along = {}, .width = box_.load_units, .group = box_.load_units};
    for (auto axis = source_order_.rbegin(); axis != source_order_.rend(); ++axis) {
      side.rows.push_back({box_.extents[*axis], {source_stride(*axis), std::abs(staged_[*axis])}});
    }
    side.rows = merge_axes(side.rows);
    // Unit by unit, a row need not be contiguous.
    do {
      side.along.insert(side.along.begin(), side.rows.back());
      side.rows.pop_back();
    } while (box_.load_units == 1 && !side.rows.empty() &&
             2 * count_positions(side.along) <= kernel::max_run_groups);
    return side;
  }

  Side destination() const {
    Side side{.rows = {}, .along = {}, .width = store_units_, .group = sector_units_};
    for (std::size_t axis = 0; axis < staged_.size(); ++axis) {
      (axis < staged_.size() - box_.rows.axes ? side.rows : side.along)
          .push_back({box_.extents[axis], {copy_.axes[axis].strides[1], staged_[axis]}});
    }
    return side;
  }

  /// Whether every source row of every box starts and stops on a word.
  bool source_keeps_to_words() const {
    std::int64_t multiples = box_.source_rows.length;
    std::int64_t lowest = 0;
    for (std::size_t place = 0; place < source_order_.size(); ++place) {
      const std::size_t axis = source_order_[place];
      const auto [extent, strides] = copy_.axes[axis];
      if (place >= box_.source_rows.axes) multiples |= strides[0];
      if (box_.extents[axis] < extent)
        multiples |= (box_.extents[axis] | extent | box_.margin) * strides[0];
      lowest += std::min<std::int64_t>((extent - 1) * strides[0], 0);
    }
    return (multiples | copy_.aligned_units(0, lowest)) % box_.load_units == 0;
  }

  const UnitCopy& copy_;
  int unit_bytes_;
  int word_units_;
  AxisOrder source_order_;
  Box box_;
  bool has_ends_ = !source_keeps_to_words();
  std::vector<std::int64_t> staged_;  // Signed strides in the stage.
  std::int64_t staged_units_ = 0;

  int store_units_ = 1;
  int sector_units_ = 1;
};

}  // namespace

Proposal gpu_boxes(const RelayoutProblem& problem, const DeviceInfo& device) {
  const UnitCopy copy(problem);
  if (!copy.obstacle.empty()) return refuse("{}", copy.obstacle);
  if (copy.unit_bits < 8) return refuse("the nibbles do not pair up in bytes");
  // Larger boxes leave too little cache for the loads in flight. A small problem takes smaller
  // ones, so that every processor gets a few.
  const std::int64_t share =
      count_positions(copy.axes) * copy.unit_bits / 8 / (2 * device.processors);
  const std::int64_t usual =
      std::clamp<std::int64_t>(share, 2048, copy.unit_bits == 8 ? 20 << 10 : 16 << 10);
  Proposal proposal;
  for (const std::int64_t box_bytes : {usual, usual * 5 / 4, usual * 3 / 4}) {
    if (auto recipe = BoxPlanner(copy, box_bytes).recipe())
      proposal.recipes.push_back(std::move(*recipe));
  }
  return proposal.recipes.empty() ? refuse("its rows are too short to stage") : proposal;
}

}  // namespace stridon
