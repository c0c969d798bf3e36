#include <cstdlib>
#include <numeric>
#include <optional>

#include "ops/launch.h"
#include "ops/relayout/gpu_boxes_kernel.h"
#include "ops/relayout/gpu_units.h"

namespace stridon {
namespace {

using Order = std::vector<std::size_t>;
using PerAxis = std::vector<std::int64_t>;

constexpr int word_bytes = 4;
constexpr int sector_bytes = 32;
constexpr int banks = 32;
// The kernel's tables hold places in the stage as 16-bit numbers.
constexpr std::int64_t max_staged_units = 32'000;

/// Plans the boxes of one copy.
class BoxPlanner {
 public:
  BoxPlanner(const UnitCopy& copy, int box_bytes)
      : copy_(copy),
        unit_bytes_(copy.unit_bits / 8),
        word_units_(std::max(word_bytes / unit_bytes_, 1)),
        source_order_(copy.source_order()),
        destination_order_(copy.axes.size()) {
    std::iota(destination_order_.rbegin(), destination_order_.rend(), 0);
    choose_box(std::min<std::int64_t>(box_bytes / unit_bytes_, max_staged_units * 3 / 4));
    plan_destination_runs();
    plan_stage();
  }

  std::optional<Recipe> recipe(int threads) const {
    if (staged_units_ > max_staged_units) return std::nullopt;
    kernel::BoxCopy args{.axes = {},
                         .rank = 0,
                         .staged_origin = 0,
                         .staged_units = static_cast<int>(staged_units_),
                         .src = source_runs(),
                         .dst = destination_runs(),
                         .gather = walk_of(gather_axes())};
    std::int64_t blocks = 1;
    for (const std::size_t axis : destination_order_) {
      const auto [extent, strides] = copy_.axes[axis];
      if (strides[0] < 0) args.staged_origin -= static_cast<int>((box_[axis] - 1) * staged_[axis]);
      const std::int64_t boxes = divide_up(extent, box_[axis]);
      if (boxes == 1) continue;
      args.axes[args.rank++] = {
          kernel::Divisor::of(boxes), box_[axis], extent - box_[axis], {strides[0], strides[1]}};
      blocks *= boxes;
    }
    const kernel::BoxShape shape{unit_bytes_, load_units(), store_units(), threads};
    const Kernel kernel{"ops/relayout/gpu_boxes_kernel.h", "relayout_boxes",
                        template_arguments(shape, index_type(copy_.fits_32_bits)), threads,
                        1536 / threads};
    Recipe recipe{fmt::format("{} threads read {} runs of {} bytes, and write {} of {}", threads,
                              args.src.count, args.src.length * unit_bytes_, args.dst.count,
                              args.dst.length * unit_bytes_)};
    recipe.launch(kernel, {blocks, kernel::BoxMemory(args, shape, copy_.fits_32_bits ? 4 : 8).end},
                  args, copy_.slots);
    return recipe;
  }

 private:
  std::int64_t stride(int operand, std::size_t axis) const {
    return std::abs(copy_.axes[axis].strides[operand]);
  }
  std::int64_t source_step() const {
    return source_order_.empty() ? 1 : stride(0, source_order_[0]);
  }
  std::int64_t destination_step() const { return stride(1, destination_order_[0]); }
  int load_units() const { return source_step() == 1 ? word_units_ : 1; }
  int store_units() const { return destination_step() == 1 ? word_units_ : 1; }

  /// Widens the box along a tensor's innermost axes until they hold about `units`.
  void grow_box(const Order& order, std::int64_t units) {
    std::int64_t held = 1;
    for (const std::size_t axis : order) {
      const std::int64_t extent = copy_.axes[axis].extent;
      const std::int64_t boxes =
          std::max<std::int64_t>((2 * extent * held + units) / (2 * units), 1);
      std::int64_t size = divide_up(extent, boxes);
      // Boxes that end on sectors need no neighbour to complete them.
      const std::int64_t sector = sector_bytes / std::gcd(held * unit_bytes_, sector_bytes);
      if (extent % sector == 0 && size >= sector) size = round_up(size, sector);
      box_[axis] = std::max(box_[axis], size);
      held *= size;
      if (size < extent) return;
    }
  }

  /// The box of at most `units` whose runs are longest on both sides.
  void choose_box(std::int64_t units) {
    for (std::int64_t run = units;; run = run * 15 / 16) {
      box_.assign(copy_.axes.size(), 1);
      grow_box(destination_order_, run);
      grow_box(source_order_, run);
      if (run == 1 ||
          std::reduce(box_.begin(), box_.end(), std::int64_t{1}, std::multiplies{}) <= units)
        return;
    }
  }

  /// The leading axes that are contiguous in the destination make a row. Long rows are cut into
  /// runs along their last axis, to keep the gather table small.
  void plan_destination_runs() {
    constexpr std::int64_t longest_run = 512;
    for (const std::size_t axis : destination_order_) {
      if (stride(1, axis) != row_length_ * destination_step() || row_length_ * 2 > longest_run)
        break;
      ++row_axes_;
      const std::int64_t pieces = divide_up(box_[axis], longest_run / row_length_);
      piece_ = divide_up(box_[axis], pieces);
      const std::int64_t sector = sector_bytes / std::gcd(row_length_ * unit_bytes_, sector_bytes);
      if (piece_ >= sector) piece_ = std::min(round_up(piece_, sector), box_[axis]);
      run_length_ = row_length_ * piece_;
      row_length_ *= box_[axis];
      if (piece_ < box_[axis]) break;
    }
  }

  /// Lays the box out in the source's order. Each stride equals the source's modulo a word, and is
  /// padded to spread a gather over the banks.
  void plan_stage() {
    staged_.assign(copy_.axes.size(), 0);
    std::int64_t size = 1;
    bool in_run = true;
    for (const std::size_t axis : source_order_) {
      const bool invites_conflicts = size % 4 == 0 && size * unit_bytes_ >= 16;
      in_run = in_run && stride(0, axis) == size * source_step() && !invites_conflicts;
      std::int64_t pitch = size;
      if (in_run) {
        ++source_run_axes_;
      } else if (box_[axis] > 1) {
        pitch += (stride(0, axis) - size) & (load_units() - 1);
        pitch = least_conflicting(axis, pitch, std::min<std::int64_t>(size / 8 / word_units_, 8));
      }
      set_pitch(axis, pitch);
      size += (box_[axis] - 1) * pitch;
    }
    staged_units_ = size + load_units() - 1;
  }

  void set_pitch(std::size_t axis, std::int64_t pitch) {
    staged_[axis] = copy_.axes[axis].strides[0] < 0 ? -pitch : pitch;
  }

  std::int64_t least_conflicting(std::size_t axis, std::int64_t pitch, std::int64_t most_padding) {
    std::int64_t best = pitch;
    int least = banks * banks;
    for (std::int64_t padding = 0; padding <= std::max<std::int64_t>(most_padding, 1); ++padding) {
      set_pitch(axis, pitch + padding * word_units_);
      if (const int conflicts = gather_conflicts(); conflicts < least) {
        least = conflicts;
        best = pitch + padding * word_units_;
      }
    }
    return best;
  }

  /// The most words in one bank among those that the first lanes gather together.
  int gather_conflicts() const {
    JointAxes<1> axes;
    for (std::size_t axis = 0; axis < box_.size(); ++axis)
      axes.push_back({box_[axis], {staged_[axis]}});
    const int bank_units = std::max(unit_bytes_ / word_bytes, 1);
    const int slots = banks / bank_units;
    std::vector<std::int64_t> words;
    for (int lane = 0; lane < slots; ++lane) {
      const std::int64_t place = offsets_at(axes, std::int64_t{lane} * store_units())[0];
      words.push_back((place + max_staged_units * banks) / word_units_);
    }
    std::ranges::sort(words);
    words.erase(std::ranges::unique(words).begin(), words.end());
    std::array<int, banks> uses{};
    for (const std::int64_t word : words) ++uses[word & (slots - 1)];
    return std::ranges::max(uses);
  }

  static kernel::BoxRuns runs_of(const JointAxes<3>& innermost_first, std::int64_t length,
                                 std::int64_t row_length, int width, std::int64_t step) {
    const JointAxes<3> axes =
        merge_axes(JointAxes<3>(innermost_first.rbegin(), innermost_first.rend()));
    return {.walk = walk_of(axes),
            .count = static_cast<int>(count_positions(axes)),
            .length = static_cast<int>(length),
            .row_length = static_cast<int>(row_length),
            .words = kernel::Divisor::of(std::max<std::int64_t>(length / width, 1)),
            .origin = 0,
            .step = step};
  }

  /// These go up through memory, whichever way the walk goes.
  kernel::BoxRuns source_runs() const {
    JointAxes<3> axes;
    std::int64_t length = 1;
    std::int64_t origin = 0;
    for (std::size_t place = 0; place < source_order_.size(); ++place) {
      const std::size_t axis = source_order_[place];
      if (copy_.axes[axis].strides[0] < 0) origin -= (box_[axis] - 1) * stride(0, axis);
      if (place < source_run_axes_) {
        length *= box_[axis];
      } else {
        axes.push_back({box_[axis], {stride(0, axis), std::abs(staged_[axis]), 0}});
      }
    }
    kernel::BoxRuns runs = runs_of(axes, length, length, load_units(), source_step());
    runs.origin = origin;
    return runs;
  }

  kernel::BoxRuns destination_runs() const {
    const std::size_t cut = destination_order_[row_axes_ - 1];
    JointAxes<3> axes{{divide_up(box_[cut], piece_),
                       {piece_ * stride(1, cut), piece_ * staged_[cut], run_length_}}};
    for (std::size_t place = row_axes_; place < destination_order_.size(); ++place) {
      const std::size_t axis = destination_order_[place];
      axes.push_back({box_[axis], {stride(1, axis), staged_[axis], 0}});
    }
    return runs_of(axes, run_length_, row_length_, store_units(), destination_step());
  }

  JointAxes<1> gather_axes() const {
    JointAxes<1> axes;
    for (std::size_t axis = box_.size() - row_axes_; axis < box_.size(); ++axis) {
      axes.push_back({box_[axis], {staged_[axis]}});
    }
    return merge_axes(axes);
  }

  const UnitCopy& copy_;
  int unit_bytes_;
  int word_units_;
  Order source_order_;  // Innermost first, as is the next.
  Order destination_order_;
  PerAxis box_;
  PerAxis staged_;  // Signed strides in the stage.
  std::int64_t staged_units_ = 0;
  std::size_t source_run_axes_ = 0;
  std::size_t row_axes_ = 0;
  std::int64_t row_length_ = 1;
  std::int64_t piece_ = 1;  // A run's extent on the row's last axis.
  std::int64_t run_length_ = 1;
};

}  // namespace

Proposal gpu_boxes(const RelayoutProblem& problem, const DeviceInfo& device) {
  const UnitCopy copy(problem);
  if (!copy.obstacle.empty()) return refuse("{}", copy.obstacle);
  if (copy.unit_bits < 8) return refuse("the nibbles do not pair up in bytes");
  // A small problem takes smaller boxes, so that every processor gets a few.
  const std::int64_t share =
      problem.dst.elements() * bits(problem.dst.dtype) / 8 / (2 * device.processors);
  const int usual = static_cast<int>(std::clamp<std::int64_t>(share, 2048, 20 << 10));
  Proposal proposal;
  for (const auto& [box_bytes, threads] : {std::pair{usual, 256},
                                           {usual / 2, 128},
                                           {usual * 2, 512},
                                           {usual / 2, 256},
                                           {usual * 3 / 2, 256}}) {
    if (auto recipe = BoxPlanner(copy, box_bytes).recipe(threads)) {
      proposal.recipes.push_back(std::move(*recipe));
    }
  }
  return proposal.recipes.empty() ? refuse("its rows are too short to stage") : proposal;
}

}  // namespace stridon
