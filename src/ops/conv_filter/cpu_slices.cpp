#include "ops/conv_filter/cpu_slices.h"

#include <algorithm>

#include "device/cpu/threads.h"
#include "ops/conv/cpu_lanes.h"

namespace stridon::tiles {
namespace {

constexpr i64 enough_tasks = 256;
constexpr i64 max_partial_words = 2 << 20;
// A running sum of many more terms would lose accuracy.
constexpr i64 running_pixels = 16 << 10;

class Slicing {
 public:
  Slicing(const ConvProblem& problem, const FilterBlocks& blocks, MakeAdder make_adder)
      : problem_(problem),
        blocks_(blocks),
        make_adder_(make_adder),
        dw_(outputs_as_channels(problem.w)),
        in_a_group_(Dims{dw_.shape[0], dw_.shape[1] / blocks.groups, dw_.shape[2], dw_.shape[3],
                         dw_.shape[4]},
                    blocks.block, false),
        count_(in_a_group_.count() * blocks.groups),
        words_(pixels_in(blocks.block) * round_up<i64>(blocks.block[1], max_lanes)),
        tiles_(tiles_for(block(0)).count()) {}

  i64 best_slices() const {
    // A slice must be long enough to be a task, and to pay for adding up its sums.
    const double least_cost = 20'000 + 12 * static_cast<double>(words_);
    const double worthwhile =
        static_cast<double>(tiles_) * std::min(blocks_.cost / least_cost, 1.0);
    return std::max<i64>(std::min({static_cast<i64>(worthwhile), divide_up(enough_tasks, count_),
                                   max_partial_words / count_ / words_}),
                         1);
  }

  i64 partial_bytes(i64 slices) const { return slices * count_ * words_ * word_bytes + cache_line; }

  /// With one slice there are no `partials`.
  void run(i64 slices, FilterOperands operands, void* dw, float* partials) const {
    const double cost = blocks_.cost * static_cast<double>(divide_up(tiles_, slices));
    parallel_for(slices * count_, cost, [&](i64 first, i64 last) {
      const AddTiles add = make_adder_(problem_, blocks_, operands);
      const Scratch own{slices == 1 ? words_ : 0, words_};
      for (i64 task = first; task < last; ++task) {
        const Box box = block(task % count_);
        const Tile sums = blocks_.lay_out(slices == 1 ? own.buffer(0) : partials + task * words_,
                                          extents_of(box));
        const i64 slice = task / count_;
        const i64 start = slice * tiles_ / slices;
        sum(add, box, {start, (slice + 1) * tiles_ / slices - start}, sums, own.buffer(1));
        if (slices == 1) unstage(sums, dw_, dw, box);
      }
    });
    if (slices > 1) add_up(slices, partials, dw);
  }

 private:
  Box block(i64 number) const {
    Box box = in_a_group_[number % in_a_group_.count()];
    box[1].first += number / in_a_group_.count() * (dw_.shape[1] / blocks_.groups);
    return box;
  }

  Tiling tiles_for(const Box& block) const {
    Box whole = box_of(problem_.y.shape);
    whole[1] = block[1];
    return {whole, blocks_.tile, false};
  }

  void sum(const AddTiles& add, const Box& block, Range numbers, const Tile& sums,
           float* spare) const {
    const i64 batch = divide_up(running_pixels, std::max<i64>(pixels_in(blocks_.tile), 1));
    for (i64 done = 0; done == 0 || done < numbers.count; done += batch) {
      const Tile running{done == 0 ? sums.data : spare, sums.pitches};
      std::fill_n(running.floats(), words_, 0.0F);
      add(block, running, tiles_for(block),
          {numbers.first + done, std::min(batch, numbers.count - done)});
      if (done != 0)
        std::transform(spare, spare + words_, sums.floats(), sums.floats(), std::plus{});
    }
  }

  void add_up(i64 slices, float* partials, void* dw) const {
    parallel_for(count_, 0.15 * static_cast<double>(slices * words_), [&](i64 first, i64 last) {
      for (i64 number = first; number < last; ++number) {
        float* const total = partials + number * words_;
        for (i64 slice = 1; slice < slices; ++slice) {
          std::transform(total, total + words_, total + slice * count_ * words_, total,
                         std::plus{});
        }
        const Box box = block(number);
        unstage(blocks_.lay_out(total, extents_of(box)), dw_, dw, box);
      }
    });
  }

  ConvProblem problem_;
  FilterBlocks blocks_;
  MakeAdder make_adder_;
  Layout dw_;
  Tiling in_a_group_;
  i64 count_;  ///< Of blocks.
  i64 words_;  ///< For a block.
  i64 tiles_;  ///< For a block.
};

}  // namespace

std::vector<Recipe> sum_by_slices(const FilterProblem& problem, const FilterBlocks& blocks,
                                  MakeAdder make_adder) {
  const Slicing slicing(problem.forward, blocks, make_adder);
  const auto recipe_for = [&](i64 slices) {
    Recipe recipe{slices == 1 ? "each sum in one task"
                              : formatted("each sum in {} slices", slices)};
    std::vector<Slot> slots = problem.slots();
    slots.push_back(slices == 1 ? Slot{} : recipe.reserve(slicing.partial_bytes(slices)));
    recipe.run_on_host(slots, [=](Addresses at) {
      slicing.run(slices, {at[0], at[1]}, at[2], slices == 1 ? nullptr : next_cache_line(at[3]));
    });
    return recipe;
  };
  const i64 slices = slicing.best_slices();
  if (slices == 1) return {recipe_for(1)};
  return {recipe_for(slices), recipe_for(1)};
}

}  // namespace stridon::tiles
