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
// The kernel's tables hold places in the stage as signed 16-bit numbers.
constexpr std::int64_t max_staged_bytes = 32'000;

/// How one tensor moves a box: along rows that its first `row_axes` axes make.
struct Side {
  int operand;
  AxisOrder order;
  std::int64_t step = 1;
  int width = 1;  ///< Units in a word.
  std::size_t row_axes = 0;
  std::int64_t row_length = 1;
};

class BoxPlanner {
 public:
  BoxPlanner(const UnitCopy& copy, std::int64_t box_bytes, bool wide_loads)
      : copy_(copy),
        unit_bytes_(copy.unit_bits / 8),
        word_units_(std::max(word_bytes / unit_bytes_, 1)),
        box_(choose_box(copy, box_bytes / unit_bytes_)),
        staged_(box_.size()),
        src_(side_of(0, copy.source_order())),
        dst_(side_of(1, copy.destination_order())) {
    // A row ends where padding must come in, to keep a gather off a few banks.
    find_rows(src_,
              [&](std::int64_t length) { return length % 4 == 0 && length * unit_bytes_ >= 16; });
    find_rows(dst_, [&](std::int64_t length) { return 2 * length > 128 * dst_.width; });
    if (wide_loads && src_.step == 1 && src_.row_length * unit_bytes_ >= 1024)
      src_.width = 16 / unit_bytes_;
    plan_stage();
  }

  std::optional<Recipe> recipe() const {
    if (staged_units_ * unit_bytes_ > max_staged_bytes) return std::nullopt;
    kernel::BoxCopy args{
        .axes = {},
        .rank = 0,
        .staged_origin = 0,
        .staged_bytes = round_up(static_cast<int>(staged_units_) * unit_bytes_, 16),
        .src = runs_of(src_),
        .dst = runs_of(dst_),
        .gather = walk_of(staged_axes(dst_.row_axes))};
    std::int64_t blocks = 1;
    std::int64_t span = 16;
    for (const std::size_t axis : dst_.order) {
      const auto [extent, strides] = copy_.axes[axis];
      span += (box_[axis] - 1) * std::max(std::abs(strides[0]), strides[1]) * unit_bytes_;
      if (strides[0] < 0) {
        args.staged_origin -= static_cast<int>((box_[axis] - 1) * staged_[axis]);
        args.src.origin += (box_[axis] - 1) * strides[0];
      }
      const std::int64_t boxes = divide_up(extent, box_[axis]);
      if (boxes == 1) continue;
      args.axes[args.rank++] = {
          kernel::Divisor::of(boxes), box_[axis], extent - box_[axis], {strides[0], strides[1]}};
      blocks *= boxes;
    }
    const DType offset = span < std::int64_t{1} << 32 ? DType::uint32 : DType::uint64;
    const kernel::BoxShape shape{unit_bytes_, src_.width, dst_.width};
    Recipe recipe{fmt::format("reads {} runs of {} bytes, and writes {} of {}", args.src.count,
                              args.src.length * unit_bytes_, args.dst.count,
                              args.dst.length * unit_bytes_)};
    recipe.launch({"ops/relayout/gpu_boxes_kernel.h", "relayout_boxes",
                   template_arguments(shape, offset), threads, 6},
                  {blocks, kernel::BoxMemory(args, shape, bits(offset) / 8).end}, args,
                  copy_.slots);
    return recipe;
  }

 private:
  std::int64_t stride(const Side& side, std::size_t axis) const {
    return std::abs(copy_.axes[axis].strides[side.operand]);
  }

  Side side_of(int operand, AxisOrder order) const {
    Side side{operand, std::move(order)};
    if (!side.order.empty()) side.step = stride(side, side.order[0]);
    side.width = side.step == 1 ? word_units_ : 1;
    return side;
  }

  template <class Ends>
  void find_rows(Side& side, const Ends& ends) const {
    for (const std::size_t axis : side.order) {
      if (stride(side, axis) != side.row_length * side.step || ends(side.row_length)) return;
      ++side.row_axes;
      side.row_length *= box_[axis];
    }
  }

  /// Lays the box out in the source's order. Each stride equals the source's modulo a word, and is
  /// padded to spread a gather over the banks.
  void plan_stage() {
    std::int64_t size = 1;
    for (std::size_t place = 0; place < src_.order.size(); ++place) {
      const std::size_t axis = src_.order[place];
      std::int64_t pitch = size;
      if (place >= src_.row_axes && box_[axis] > 1) {
        pitch += (stride(src_, axis) - size) & (src_.width - 1);
        pitch = least_conflicting(axis, pitch,
                                  std::clamp<std::int64_t>(size / 8 / padding_unit(), 1, 8));
      }
      set_pitch(axis, pitch);
      size += (box_[axis] - 1) * pitch;
    }
    staged_units_ = size + src_.width - 1;
  }

  int padding_unit() const { return std::max(src_.width, word_units_); }

  void set_pitch(std::size_t axis, std::int64_t pitch) {
    staged_[axis] = copy_.axes[axis].strides[0] < 0 ? -pitch : pitch;
  }

  std::int64_t least_conflicting(std::size_t axis, std::int64_t pitch, std::int64_t most_padding) {
    std::int64_t best = pitch;
    int least = banks + 1;
    for (std::int64_t padding = 0; padding <= most_padding; ++padding) {
      set_pitch(axis, pitch + padding * padding_unit());
      if (const int conflicts = gather_conflicts(); conflicts < least) {
        least = conflicts;
        best = pitch + padding * padding_unit();
      }
    }
    return best;
  }

  /// The stage as the destination's innermost `count` axes walk it.
  JointAxes<1> staged_axes(std::size_t count) const {
    JointAxes<1> axes;
    for (std::size_t axis = box_.size() - count; axis < box_.size(); ++axis)
      axes.push_back({box_[axis], {staged_[axis]}});
    return merge_axes(axes);
  }

  /// The most words in one bank among those that the first lanes gather together.
  int gather_conflicts() const {
    const JointAxes<1> axes = staged_axes(box_.size());
    const int slots = banks / std::max(unit_bytes_ / word_bytes, 1);
    std::vector<std::int64_t> words;
    for (int lane = 0; lane < slots; ++lane) {
      const std::int64_t place = offsets_at(axes, std::int64_t{lane} * dst_.width)[0];
      words.push_back((place + max_staged_bytes * banks) / word_units_);
    }
    std::ranges::sort(words);
    words.erase(std::ranges::unique(words).begin(), words.end());
    std::array<int, banks> uses{};
    for (const std::int64_t word : words) ++uses[word & (slots - 1)];
    return std::ranges::max(uses);
  }

  /// The length, a multiple of `grain`, at which to cut a row into runs so that few threads idle.
  std::int64_t run_length(const Side& side, std::int64_t grain) const {
    std::int64_t best = grain;
    double most_use = 0;
    for (std::int64_t length = grain;
         length <= side.row_length && length / side.width <= kernel::max_run_words;
         length += grain) {
      const std::int64_t abreast = threads / std::max<std::int64_t>(length / side.width, 1);
      const bool clean_cuts = length == side.row_length || length * unit_bytes_ % 32 == 0;
      const auto bytes = static_cast<double>(length * unit_bytes_);
      const double use = static_cast<double>(abreast * side.row_length) /
                         static_cast<double>(divide_up(side.row_length, length)) * bytes /
                         (bytes + (clean_cuts ? 8 : 40));
      if (use > most_use) {
        most_use = use;
        best = length;
      }
    }
    return best;
  }

  /// Whether every run of every box starts and stops on a word.
  bool keeps_to_words(const Side& side, std::int64_t length) const {
    std::int64_t multiples = length | side.row_length;
    std::int64_t lowest = 0;
    for (std::size_t place = 0; place < side.order.size(); ++place) {
      const std::size_t axis = side.order[place];
      const auto [extent, strides] = copy_.axes[axis];
      multiples |= place < side.row_axes && box_[axis] < extent
                       ? (box_[axis] | extent) * stride(side, axis)
                       : 0;
      multiples |= place < side.row_axes ? 0 : stride(side, axis);
      lowest += std::min<std::int64_t>((extent - 1) * strides[side.operand], 0);
    }
    return (multiples | copy_.aligned_units(side.operand, lowest)) % side.width == 0;
  }

  /// The source's runs go up through memory, whichever way the walk goes.
  kernel::BoxRuns runs_of(const Side& side) const {
    const auto staged = [&](std::size_t axis) {
      return side.operand == 0 ? std::abs(staged_[axis]) : staged_[axis];
    };
    // A source row is as contiguous in the stage as in memory, so it may be cut anywhere.
    const std::size_t last = side.row_axes == 0 ? 0 : side.order[side.row_axes - 1];
    const std::int64_t grain = side.operand == 0 ? 1 : side.row_length / box_[last];
    const std::int64_t length = run_length(side, grain);
    JointAxes<3> axes;
    for (std::size_t place = side.order.size(); place-- > side.row_axes;) {
      const std::size_t axis = side.order[place];
      axes.push_back({box_[axis], {stride(side, axis), staged(axis), 0}});
    }
    axes.push_back(
        {divide_up(side.row_length, length),
         {length * side.step, side.operand == 0 ? length : length / grain * staged(last), length}});
    axes = merge_axes(axes);
    const auto words = static_cast<int>(std::max<std::int64_t>(length / side.width, 1));
    const auto count = static_cast<int>(count_positions(axes));
    return {.walk = walk_of(axes),
            .words = kernel::Divisor::of(words),
            .abreast = kernel::Divisor::of(threads / words),
            .origin = 0,
            .step = side.step,
            .count = count,
            .length = static_cast<int>(length),
            .row_length = static_cast<int>(side.row_length),
            .rounds = divide_up(count, threads / words * kernel::run_batch),
            .has_ends = !keeps_to_words(side, length)};
  }

  const UnitCopy& copy_;
  int unit_bytes_;
  int word_units_;
  Box box_;
  std::vector<std::int64_t> staged_;  // Signed strides in the stage.
  Side src_;
  Side dst_;
  std::int64_t staged_units_ = 0;
};

}  // namespace

Proposal gpu_boxes(const RelayoutProblem& problem, const DeviceInfo& device) {
  const UnitCopy copy(problem);
  if (!copy.obstacle.empty()) return refuse("{}", copy.obstacle);
  if (copy.unit_bits < 8) return refuse("the nibbles do not pair up in bytes");
  // A small problem takes smaller boxes, so that every processor gets a few.
  const std::int64_t share =
      count_positions(copy.axes) * copy.unit_bits / 8 / (2 * device.processors);
  const std::int64_t usual = std::clamp<std::int64_t>(share, 2048, 20 << 10);
  Proposal proposal;
  for (const auto& [box_bytes, wide] : {std::pair{usual, true},
                                        {usual, false},
                                        {usual * 3 / 4, true},
                                        {usual / 2, true},
                                        {usual * 7 / 5, true}}) {
    if (auto recipe = BoxPlanner(copy, box_bytes, wide).recipe())
      proposal.recipes.push_back(std::move(*recipe));
  }
  return proposal.recipes.empty() ? refuse("its rows are too short to stage") : proposal;
}

}  // namespace stridon
