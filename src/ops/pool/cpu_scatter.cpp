// The gradient of max pooling. A task owns one tile of dx, as float32 sums with channels along
// vectors. It visits in a fixed order the outputs whose windows meet the tile, and adds each one's
// gradient to the input that won. Winners come from the saved indices, or are found again from x
// (see cpu_pooler.h) and never leave the cache.

#include <algorithm>
#include <optional>

#include "device/cpu/threads.h"
#include "ops/pool/cpu_pooler.h"

namespace stridon {
namespace tiles {
namespace {

constexpr i64 max_sum_words = 64 << 10;

struct Gradient {
  PoolProblem forward;
  Layout dx;
  Pooling search;  ///< Its windows' codes are those of the saved indices, if there are any.
  Extents dx_tile{};
  Extents grad_tile{};
};

/// About the outputs whose windows meet a tile of dx.
Extents outputs_over(const Gradient& gradient, Extents tile) {
  for (int axis = 0; axis < 3; ++axis) {
    const Windows& windows = gradient.search.windows[axis];
    const auto span = static_cast<double>(tile[2 + axis] + (windows.length() - 1) * windows.step());
    const auto outputs = static_cast<double>(gradient.forward.axes[axis].output);
    tile[2 + axis] = static_cast<i64>(std::min(span / windows.spacing() + 1, outputs));
  }
  return tile;
}

void choose_tiles(Gradient& gradient) {
  Extents tile = extents_of(gradient.dx.shape);
  tile[0] = 1;
  tile[1] = channels_in_tile(gradient.dx);
  // A search reads whole windows, so one that is pooled whole should not be cut up.
  gradient.dx_tile = shrink_tile(
      tile, [](const Extents& t) { return pixels_in(t) <= max_sum_words / t[1]; },
      [&](const Extents& t) { return gradient.search.cost(outputs_over(gradient, t)); });
  gradient.grad_tile = gradient.search.choose_tile(outputs_over(gradient, gradient.dx_tile));
}

/// One thread's buffers and tables. The addresses are of grad, x, the indices and dx.
class Worker {
 public:
  Worker(const Gradient& gradient, Addresses at)
      : gradient_(gradient),
        at_(at),
        scratch_{tile_words(gradient.dx_tile), tile_words(gradient.grad_tile),
                 gradient.forward.indices.present() ? tile_words(gradient.grad_tile) : 0} {
    if (gradient.forward.x.present()) pooler_.emplace(gradient.search, at[1], gradient.grad_tile);
  }

  void write_tile(const Box& box) {
    const Tile sums = Tile::by_pixel(scratch_.buffer(sums_buffer), extents_of(box));
    std::fill_n(sums.floats(), tile_words(extents_of(box)), 0.0F);
    Box over = box;
    for (int axis = 0; axis < 3; ++axis) {
      over[2 + axis] = gradient_.search.windows[axis].outputs_over(box[2 + axis]);
    }
    const Tiling parts(over, gradient_.grad_tile, false);
    for (i64 part = 0; part < parts.count(); ++part) add_outputs(parts[part], box, sums);
    unstage(sums, gradient_.dx, at_[3], box);
  }

 private:
  enum : std::uint8_t { sums_buffer, grad_buffer, codes_buffer };

  const u32* winners(const Box& outputs) {
    if (pooler_) {
      pooler_->pool(outputs);
      return pooler_->codes();
    }
    u32* const codes = scratch_.buffer<u32>(codes_buffer);
    stage(gradient_.forward.indices, at_[2], outputs, Tile::by_pixel(codes, extents_of(outputs)));
    return codes;
  }

  void add_outputs(const Box& outputs, const Box& inputs, const Tile& sums) {
    const Tile grad = Tile::by_pixel(scratch_.buffer(grad_buffer), extents_of(outputs));
    stage(gradient_.forward.y, at_[0], outputs, grad);
    Scatter job{.windows = {},
                .steps = {},
                .code_steps = {},
                .width = grad.pitches[4],
                .grad = grad.floats(),
                .codes = winners(outputs),
                .sums = sums.floats(),
                .sum_pitches = {sums.pitches[2], sums.pitches[3], sums.pitches[4]}};
    for (int axis = 0; axis < 3; ++axis) {
      const Windows& windows = gradient_.search.windows[axis];
      taps_[axis].clear();
      for (i64 output = outputs[2 + axis].first; output < outputs[2 + axis].end(); ++output) {
        taps_[axis].push_back(windows.clip(windows[output], inputs[2 + axis]));
      }
      job.windows[axis] = taps_[axis];
      job.steps[axis] = windows.step();
      job.code_steps[axis] = windows.code_step();
    }
    scatter(job);
  }

  const Gradient& gradient_;
  Addresses at_;
  Scratch scratch_;
  std::optional<Pooler> pooler_;
  std::array<std::vector<Taps>, 3> taps_;
};

}  // namespace
}  // namespace tiles

Proposal cpu_scatter(const PoolBackwardProblem& problem, const DeviceInfo& /*device*/) {
  using namespace tiles;
  if (problem.forward.mode != PoolMode::max) return refuse("an average has no winners");
  PoolIndices codes = problem.forward.index_kind;
  if (codes == PoolIndices::none) {
    codes = problem.forward.adaptive ? PoolIndices::flat : PoolIndices::window;
  }
  if (!codes_fit(problem.forward, codes)) return refuse("indices pass 2^31");

  Layout dx = problem.dx;
  const PoolProblem forward = with_merged_axes(problem.forward, &dx);
  Gradient gradient{forward, dx, Pooling::forward(forward, codes)};
  choose_tiles(gradient);
  const Tiling tasks(dx.shape, gradient.dx_tile, is_channels_last(dx));

  Recipe recipe{"tiles of dx, a lane for each channel"};
  recipe.run_on_host({Slot::input(0), Slot::input(1), Slot::input(2), Slot::output(0)},
                     [=](Addresses at) {
                       const double cost = 0.4 * static_cast<double>(tile_words(tasks.tile()));
                       parallel_for(tasks.count(), cost, [&](i64 first, i64 last) {
                         Worker worker(gradient, at);
                         for (i64 task = first; task < last; ++task) worker.write_tile(tasks[task]);
                       });
                     });
  return {{recipe}};
}

}  // namespace stridon
