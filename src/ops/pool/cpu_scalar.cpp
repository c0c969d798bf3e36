// Max pooling one window at a time, in scalar code, for what 32-bit lanes cannot hold: int64
// elements, and flat indices past 2^31. Threads share out the rows of y.

#include "device/cpu/threads.h"
#include "ops/elements.h"
#include "ops/points.h"
#include "ops/pool/cpu_windows.h"

namespace stridon {
namespace tiles {
namespace {

template <class T>
void pool_window(const PoolProblem& problem, const AllWindows& windows, const Point& output,
                 Addresses at) {
  const Taps d = windows[0][output[2]];
  const Taps h = windows[1][output[3]];
  const Taps w = windows[2][output[4]];
  const auto input = [&](i64 i, i64 j, i64 k) {
    return Point{output[0], output[1], d.first + i * windows[0].step(),
                 h.first + j * windows[1].step(), w.first + k * windows[2].step()};
  };
  const T* const x = static_cast<const T*>(at[0]);
  T best = x[offset_of(problem.x, input(0, 0, 0))];
  std::array<i64, 3> winner{};
  for (i64 i = 0; i < d.count; ++i) {
    for (i64 j = 0; j < h.count; ++j) {
      for (i64 k = 0; k < w.count; ++k) {
        const T value = x[offset_of(problem.x, input(i, j, k))];
        if (!kernel::beats(value, best)) continue;
        best = value;
        winner = {i, j, k};
      }
    }
  }
  static_cast<T*>(at[1])[offset_of(problem.y, output)] = best;
  if (!problem.indices.present()) return;

  const Point place = input(winner[0], winner[1], winner[2]);
  i64 index = (place[2] * problem.axes[1].input + place[3]) * problem.axes[2].input + place[4];
  if (problem.index_kind == PoolIndices::window) {
    index = d.code + h.code + w.code;
    for (int axis = 0; axis < 3; ++axis) index += winner[axis] * windows[axis].code_step();
  }
  write_integer(at[2], problem.indices.dtype, offset_of(problem.indices, output), index);
}

void pool_windows(const PoolProblem& problem, Addresses at) {
  const AllWindows windows = windows_of(problem, PoolIndices::window);
  const auto pool_one =
      with_number_type(problem.x.dtype, []<class T>(T) { return &pool_window<T>; });
  constexpr i64 run = 256;
  const bool channels_last = is_channels_last(problem.x);
  const Tiling tasks(problem.y.shape,
                     channels_last ? Extents{1, run, 1, 1, 1} : Extents{1, 1, 1, 1, run},
                     channels_last);
  const int along = channels_last ? 1 : 4;
  auto cost = static_cast<double>(kernel::min(run, problem.y.shape[along]));
  for (const Windows& axis : windows) cost *= static_cast<double>(axis.length() + 1);
  parallel_for(tasks.count(), cost, [&](i64 first, i64 last) {
    for (i64 task = first; task < last; ++task) {
      const Box box = tasks[task];
      Point output{box[0].first, box[1].first, box[2].first, box[3].first, box[4].first};
      for (; output[along] < box[along].end(); ++output[along]) {
        pool_one(problem, windows, output, at);
      }
    }
  });
}

}  // namespace
}  // namespace tiles

Proposal cpu_scalar(const PoolProblem& problem, const DeviceInfo& /*device*/) {
  if (problem.mode != PoolMode::max) return refuse("it finds only maxima");
  Recipe recipe{"one window at a time"};
  recipe.run_on_host({Slot::input(0), Slot::output(0), Slot::output(1)},
                     [problem](Addresses at) { tiles::pool_windows(problem, at); });
  return {{recipe}};
}

}  // namespace stridon
