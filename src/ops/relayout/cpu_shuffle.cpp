// For short patterns that repeat: reversed rows, a few channels being split, joined or swapped,
// batches of tiny matrices. The pattern is the fewest innermost axes that give both sides runs of a
// whole block. Planning turns it into a program that builds each block of the destination from byte
// shuffles of a few blocks of the source, and that program is repeated along the next axis.

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernel/basics.h"
#include "ops/relayout/cpu_tiling.h"
#include "ops/relayout/cpu_vectors.h"

namespace stridon {
namespace {

using std::int64_t;
using std::uint8_t;

constexpr int64_t most_pattern_bytes = 4096;
// Cutting an axis that fits in this would leave too few repeats.
constexpr int64_t uncut_bytes = 512;

/// The walk, divided between the pattern and what repeats it.
struct Pattern {
  JointAxes<2> axes;           ///< The innermost steps over the bytes of a unit.
  std::vector<int64_t> taken;  ///< The steps of each axis that lie within the pattern.
  std::array<int64_t, 2> runs{1, 1};
  std::optional<std::size_t> cut{};  ///< The axis of which it has only a piece.

  int64_t bytes() const { return std::ranges::fold_left(taken, 1L, std::multiplies{}); }

  /// The axis that would lengthen a run of `run` bytes on `side`.
  std::optional<std::size_t> continuation(Side side, int64_t run) const {
    for (std::size_t place = 0; place < axes.size(); ++place) {
      if (axes[place].extent > 1 && std::abs(axes[place].strides[side]) == run) return place;
    }
    return std::nullopt;
  }

  /// Takes axes until both sides have a run of a block, or fails.
  bool grow() {
    while (true) {
      std::array<std::optional<std::size_t>, 2> wanted;
      for (const Side side : {src_side, dst_side}) {
        runs[side] = 1;
        auto place = continuation(side, 1);
        for (; place && taken[*place] > 1; place = continuation(side, runs[side])) {
          runs[side] *= taken[*place];
          if (place == cut) break;
        }
        if (runs[side] >= block_bytes) continue;
        if (!place) return false;
        wanted[side] = place;
      }
      if (!wanted[src_side] && !wanted[dst_side]) return true;
      const auto extent = [&](Side side) { return axes[*wanted[side]].extent; };
      const bool src_first =
          !wanted[dst_side] || (wanted[src_side] && extent(src_side) < extent(dst_side));
      const Side side = src_first ? src_side : dst_side;
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): that side wants an axis.
      if (!take(*wanted[side], cache_line / std::gcd(runs[side], block_bytes))) return false;
    }
  }

  /// Takes a whole axis if it is short, else `factor` times as much of it as before.
  bool take(std::size_t place, int64_t factor) {
    const int64_t extent = axes[place].extent;
    const int64_t piece = taken[place] * factor;
    const bool whole =
        extent <= piece || (cut && cut != place) || bytes() / taken[place] * extent <= uncut_bytes;
    taken[place] = whole ? extent : piece;
    if (!whole) cut = place;
    if (whole && cut == place) cut.reset();
    return bytes() <= most_pattern_bytes;
  }
};

/// Adds the loads for one block, whose bytes come from `sources`. No load leaves `readable`, which
/// lists the pattern's source bytes in order.
void add_block(ShuffleProgram& program, int64_t offset, std::span<const int64_t> sources,
               const std::vector<int64_t>& readable) {
  ShuffleProgram::Store store{offset, 0};
  const int64_t highest = std::ranges::max(sources);
  for (int64_t covered = readable.front(); covered <= highest; ++store.loads) {
    int64_t lowest = highest;
    for (const int64_t source : sources) {
      if (source >= covered) lowest = std::min(lowest, source);
    }
    auto first = std::ranges::lower_bound(readable, lowest) - readable.begin();
    first = std::min(first, std::ssize(readable) - block_bytes);
    while (readable[first + block_bytes - 1] != readable[first] + block_bytes - 1) --first;
    ShuffleProgram::Load load{{}, readable[first]};
    covered = load.offset + block_bytes;
    for (int i = 0; i < block_bytes; ++i) {
      const bool here = sources[i] >= lowest && sources[i] < covered;
      load.picks[i] =
          here ? static_cast<uint8_t>(sources[i] - load.offset) : ShuffleProgram::no_byte;
    }
    program.loads.push_back(load);
  }
  program.stores.push_back(store);
}

ShuffleProgram make_program(const Pattern& pattern) {
  JointAxes<2> within = pattern.axes;
  for (std::size_t i = 0; i < within.size(); ++i) within[i].extent = pattern.taken[i];
  const std::vector<int64_t> sources = list_offsets(within, src_side);
  const std::vector<int64_t> targets = list_offsets(within, dst_side);
  std::vector<int64_t> readable = sources;
  std::ranges::sort(readable);
  readable.erase(std::ranges::unique(readable).begin(), readable.end());

  ShuffleProgram program;
  const int64_t run = pattern.runs[dst_side];
  for (int64_t start = 0; start < std::ssize(targets); start += run) {
    for (int64_t next = 0; next < run; next += block_bytes) {
      const int64_t first = start + std::min(next, run - block_bytes);
      add_block(program, targets[first], std::span(sources).subspan(first, block_bytes), readable);
    }
  }
  return program;
}

/// Joins the stores of each line's worth of blocks, so that wide vectors can build them together.
void join_stores(ShuffleProgram& program) {
  const auto loads = std::exchange(program.loads, {});
  const auto stores = std::exchange(program.stores, {});
  program.store_blocks = line_blocks;
  auto next = loads.begin();
  for (auto first = stores.begin(); first != stores.end(); first += line_blocks) {
    const std::span line(first, line_blocks);
    const int64_t turns = std::ranges::max(line, {}, &ShuffleProgram::Store::loads).loads;
    for (int64_t turn = 0; turn < turns; ++turn) {
      for (auto own = next; const ShuffleProgram::Store& store : line) {
        program.loads.push_back(own[std::min(turn, store.loads - 1)]);  // Twice does no harm.
        own += store.loads;
      }
    }
    for (const ShuffleProgram::Store& store : line) next += store.loads;
    program.stores.push_back({first->offset, turns});
  }
}

struct Shuffler {
  ShuffleProgram program;
  /// Strides: source, destination, and the repeat along the innermost axis.
  JointAxes<3> repeats{};
  /// From the last whole piece of a cut axis to one that overlaps it and ends with the axis.
  std::array<int64_t, 2> tail{};
  /// Where the first repeat lies.
  std::array<int64_t, 2> origin{};

  void operator()(const uint8_t* src, uint8_t* dst, int64_t first, int64_t last) const {
    src += origin[src_side];
    dst += origin[dst_side];
    for_each_stretch(repeats, first, last, [&](const std::array<int64_t, 3>& at, int64_t count) {
      run_shuffles(program, src + at[src_side], dst + at[dst_side], count);
      if (tail[dst_side] == 0 || at[2] + count != repeats.back().extent) return;
      const auto end = [&](Side side) {
        return at[side] + (count - 1) * program.strides[side] + tail[side];
      };
      run_shuffles(program, src + end(src_side), dst + end(dst_side), 1);
    });
  }
};

/// One offset in each line that a group of repeats will touch a little later.
template <class Accesses>
std::vector<int64_t> lines_ahead(const Accesses& accesses, const JointAxes<3>& repeats, Side side) {
  // Along the innermost axis that goes far enough to hide the memory's latency.
  constexpr int64_t distance = 8192;
  int64_t ahead = 0;
  for (const auto& [extent, strides] : repeats) {
    const int64_t stride = std::abs(strides[side]);
    if (stride * extent >= 2 * distance)
      ahead = kernel::divide_up(distance, stride) * strides[side];
  }
  if (ahead == 0) return {};
  std::vector<int64_t> offsets;
  for (int64_t repeat = 0; repeat < shuffle_group; ++repeat) {
    for (const auto& access : accesses) {
      offsets.push_back(ahead + repeat * repeats.back().strides[side] + access.offset);
    }
  }
  return one_in_each_line(std::move(offsets));
}

Shuffler make_shuffler(const Pattern& pattern) {
  Shuffler shuffler{make_program(pattern)};
  JointAxes<3>& repeats = shuffler.repeats;
  for (std::size_t place = 0; place < pattern.axes.size(); ++place) {
    const auto [extent, strides] = pattern.axes[place];
    if (pattern.taken[place] == 1) repeats.push_back({extent, {strides[0], strides[1], 0}});
  }
  if (pattern.cut) {
    const auto [extent, strides] = pattern.axes[*pattern.cut];
    const int64_t piece = pattern.taken[*pattern.cut];
    repeats.push_back({extent / piece, {strides[0] * piece, strides[1] * piece, 1}});
    shuffler.tail = {extent % piece * strides[0], extent % piece * strides[1]};
  } else {
    repeats = merge_axes(repeats);
  }
  // Reading forwards lets the hardware's prefetcher run on from one row to the next.
  if (auto& [extent, strides] = repeats.back();
      strides[src_side] < 0 && shuffler.tail[dst_side] == 0) {
    for (const Side side : {src_side, dst_side}) {
      shuffler.origin[side] = (extent - 1) * strides[side];
      strides[side] = -strides[side];
    }
  }
  shuffler.program.strides = {repeats.back().strides[src_side], repeats.back().strides[dst_side]};
  shuffler.program.prefetches = {lines_ahead(shuffler.program.loads, repeats, src_side),
                                 lines_ahead(shuffler.program.stores, repeats, dst_side)};
  return shuffler;
}

}  // namespace

Proposal cpu_shuffle(const RelayoutProblem& problem, const DeviceInfo& /*device*/) {
  const auto walk = byte_walk(problem);
  if (!walk) return refuse_without_byte_walk();
  if (walk->unit >= block_bytes) return refuse("units of {} bytes need no shuffle", walk->unit);
  Pattern pattern{walk->axes, std::vector<int64_t>(walk->axes.size() + 1, 1)};
  pattern.axes.push_back({walk->unit, {1, 1}});
  if (!pattern.grow()) {
    return refuse("no short pattern has runs of {} bytes on both sides", block_bytes);
  }
  Shuffler shuffler = make_shuffler(pattern);
  const int64_t loads = std::ssize(shuffler.program.loads);
  if (pattern.runs[dst_side] % cache_line == 0) join_stores(shuffler.program);
  Recipe recipe{formatted("{} shuffles for each {} bytes", loads, pattern.bytes())};
  copy_in_parallel(recipe, walk->origins, count_positions(shuffler.repeats),
                   2 * byte_cost * static_cast<double>(pattern.bytes()), shuffler);
  const bool wasteful = loads * walk->unit > pattern.bytes();
  return {{recipe}, wasteful ? "needs more shuffles than there are units" : ""};
}

}  // namespace stridon
