// The innermost axis of y holds a pixel's channels, unless it is resized. The next is cut into
// strips of pixels, and a task makes one strip of some neighbouring rows. Each row blends or picks
// the rows of x around it, and then reads the result through a table.

#include <cstring>
#include <optional>
#include <utility>

#include "device/cpu/threads.h"
#include "ops/cpu_panels.h"
#include "ops/joint_walk.h"
#include "ops/resize/cpu_blend.h"
#include "ops/resize/lowered.h"

namespace stridon::tiles {
namespace {

constexpr std::size_t operand_count = LoweredResize::operand_count;
constexpr std::size_t first_counter = LoweredResize::first_counter;
/// The most elements in a strip of y, and in what it reads of a row of x.
constexpr i64 strip_elements = 4096;
using Offsets = std::array<i64, operand_count>;
using Neighbours = kernel::Neighbours<i64>;

struct ResizeTasks {
  LoweredResize lowered;
  JointAxes<operand_count> outer;
  CutAxis<operand_count> channels;
  CutAxis<operand_count> strips;
  CutAxis<operand_count> rows;
  int outer_sampled;  ///< The resized axes, but for that of the strips.
  kernel::SampledAxis along_strips;

  explicit ResizeTasks(const LoweredResize& whole)
      : lowered(whole),
        outer(whole.axes),
        channels{whole.samples_rows() ? JointAxis<operand_count>{1, {1, 1}}
                                      : take_innermost(outer)},
        strips{take_innermost(outer)},
        rows{take_innermost(outer)},
        outer_sampled(static_cast<int>(whole.sampled.size())),
        along_strips{{}, {1}, strips.axis.extent, strips.axis.strides[0]} {
    if (outer_sampled > 0 && strips.axis.strides[first_counter + outer_sampled - 1] != 0) {
      along_strips = whole.sampled[--outer_sampled];
    }
    strips.axis.strides[0] = 0;
    channels.part = std::min(channels.axis.extent, strip_elements / 8);
    const i64 pixels = std::min(strip_elements / channels.part, StripTaps::most);
    strips.part =
        std::clamp<i64>((pixels - 2) / (along_strips.step.whole + 1), 1, strips.axis.extent);
    rows.part = std::min(rows.axis.extent, 16 * strip_elements / (strips.part * channels.part));
  }

  i64 count() const {
    return count_positions(outer) * rows.parts() * strips.parts() * channels.parts();
  }
};

/// One thread's tables and buffers.
class Resizer {
 public:
  Resizer(const ResizeTasks& tasks, Addresses tensors)
      : tasks_(tasks),
        lowered_(tasks.lowered),
        tensors_(tensors),
        memory_(
            reinterpret_cast<float*>(panel_memory(buffer_count * strip_elements * word_bytes))) {}

  void run(i64 task) {
    const auto peel = [&](i64 count) { return std::exchange(task, task / count) % count; };
    Offsets at{};
    const auto channels = tasks_.channels.enter(peel(tasks_.channels.parts()), at);
    const i64 strip_number = peel(tasks_.strips.parts());
    const auto strip = tasks_.strips.enter(strip_number, at);
    const auto rows = tasks_.rows.enter(peel(tasks_.rows.parts()), at);
    const Offsets plane = offsets_at(tasks_.outer, task);
    for (std::size_t i = 0; i < operand_count; ++i) at[i] += plane[i];
    if (std::exchange(strip_number_, strip_number) != strip_number) find_taps(strip.extent);

    const i64 pixel_stride = tasks_.along_strips.stride;
    at[0] += first_input_ * pixel_stride;
    x_ = {lowered_.x.dtype, tensors_[0],  taps_.inputs,
          channels.extent,  pixel_stride, channels.strides[0]};
    blended_ = {};
    copied_.reset();
    for (i64 row = 0; row < rows.extent; ++row) {
      for (int axis = 0; axis < tasks_.outer_sampled; ++axis) {
        if (row != 0 && rows.strides[first_counter + axis] == 0) continue;
        around_[axis] = lowered_.sampled[axis].locate(at[first_counter + axis]);
      }
      const Panel y = panel_of(lowered_.x.dtype, tensors_[1], 1, at, strip, channels);
      lowered_.linear ? interpolate(at[0], y) : copy_nearest(at[0], y);
      for (std::size_t i = 0; i < operand_count; ++i) at[i] += rows.strides[i];
    }
  }

 private:
  // Two buffers for `blended_`, one for results, and the rest for blend_outer().
  static constexpr int buffer_count = 3 + kernel::resized_axes;
  float* buffer(int number) const { return memory_ + number * strip_elements; }

  void find_taps(i64 outputs) {
    kernel::SampledAxis axis = tasks_.along_strips;
    axis.stride = 1;
    const i64 first = strip_number_ * tasks_.strips.part;
    first_input_ = axis.locate(first).low;
    taps_.outputs = outputs;
    for (i64 i = 0; i < round_up<i64>(outputs, max_lanes); ++i) {
      const Neighbours found = axis.locate(first + std::min(i, outputs - 1));
      taps_.lows[i] = static_cast<i32>(found.low - first_input_);
      taps_.highs[i] = static_cast<i32>((lowered_.linear ? found.high : found.low) - first_input_);
      taps_.weights[i] = lowered_.linear ? found.weight : 0;
    }
    taps_.inputs = taps_.highs[outputs - 1] + 1;
  }

  void copy_nearest(i64 offset, const Panel y) {
    for (int axis = 0; axis < tasks_.outer_sampled; ++axis) offset += around_[axis].low;
    if (std::exchange(copied_, offset) == offset && y.is_dense()) {
      std::memcpy(y.data, y.moved(-tasks_.rows.axis.strides[1]).data,
                  y.rows * y.columns * element_bytes(y.dtype));
      return;
    }
    const Panel x = x_.moved(offset);
    if (element_bytes(x.dtype) == word_bytes && x.is_dense() && y.is_dense()) {
      return blend_pixels(static_cast<const float*>(x.data), taps_, y.columns,
                          static_cast<float*>(y.data));
    }
    with_bits_type(x.dtype, [&]<class T>(T) {
      const bool runs = x.column_stride == 1 && y.column_stride == 1 && y.columns >= 8;
      for (i64 pixel = 0; pixel < y.rows; ++pixel) {
        const T* const from = static_cast<const T*>(x.data) + taps_.lows[pixel] * x.row_stride;
        T* const to = static_cast<T*>(y.data) + pixel * y.row_stride;
        if (runs) {
          std::memcpy(to, from, y.columns * sizeof(T));
        } else if (y.columns == 1) {
          *to = *from;
        } else {
          for (i64 i = 0; i < y.columns; ++i) to[i * y.column_stride] = from[i * x.column_stride];
        }
      }
    });
  }

  /// The strip's inputs, blended along the first `axes` resized axes. Uses a buffer for each of
  /// those and one more, from `spare` on.
  const float* blend_outer(int axes, i64 offset, float* spare) const {
    if (axes <= 0) {
      const Panel x = x_.moved(offset);
      if (x.has_float_rows() && x.is_dense()) return static_cast<const float*>(x.data);
      load_panel(x, spare);
      return spare;
    }
    const Neighbours& around = around_[axes - 1];
    const float* const low = blend_outer(axes - 1, offset + around.low, spare);
    if (around.weight == 0) return low;
    const float* const high = blend_outer(axes - 1, offset + around.high, spare + strip_elements);
    blend_rows(low, high, around.weight, spare, x_.rows * x_.columns);
    return spare;
  }

  /// Neighbouring rows mostly need the same two, so these are kept. `other` must stay. Within a
  /// task, only the last of the outer axes can move.
  const float* blended_at(i64 offset, i64 other) {
    const int slot = blended_[1] == offset || (blended_[0] == other && other != offset) ? 1 : 0;
    if (blended_[slot] != offset) {
      blend_pixels(blend_outer(tasks_.outer_sampled - 1, offset, buffer(3)), taps_, x_.columns,
                   buffer(slot));
      blended_[slot] = offset;
    }
    return buffer(slot);
  }

  void interpolate(i64 offset, const Panel& y) {
    const Neighbours around =
        tasks_.outer_sampled == 0 ? Neighbours{} : around_[tasks_.outer_sampled - 1];
    const i64 low = offset + around.low;
    const i64 high = offset + around.high;
    const float* const values = blended_at(low, high);
    if (around.weight == 0) return store_panel(values, y);
    const bool in_place = y.has_float_rows() && y.is_dense();
    float* const results = in_place ? static_cast<float*>(y.data) : buffer(2);
    blend_rows(values, blended_at(high, low), around.weight, results, y.rows * y.columns);
    if (!in_place) store_panel(results, y);
  }

  const ResizeTasks& tasks_;
  const LoweredResize& lowered_;
  Addresses tensors_;
  float* memory_;
  i64 strip_number_ = -1;
  i64 first_input_ = 0;
  StripTaps taps_;
  Panel x_;
  Neighbours around_[kernel::resized_axes]{};
  // The offsets of two rows of x that are blended along all the outer axes but the last, and
  // resized along the strip.
  std::array<std::optional<i64>, 2> blended_;
  std::optional<i64> copied_;  // The offset of the row of x that the last row of y came from.
};

}  // namespace
}  // namespace stridon::tiles

namespace stridon {

Recipe resize_on_cpu(const LoweredResize& lowered) {
  const tiles::ResizeTasks tasks(lowered);
  Recipe recipe{formatted("strips of {}", tasks.strips.part)};
  recipe.run_on_host({Slot::input(0), Slot::output(0)}, [tasks](Addresses tensors) {
    const auto run_range = [&](std::int64_t first, std::int64_t last) {
      tiles::Resizer resizer(tasks, tensors);
      for (std::int64_t task = first; task < last; ++task) resizer.run(task);
    };
    parallel_for(
        tasks.count(),
        0.4 * static_cast<double>(tasks.rows.part * tasks.strips.part * tasks.channels.part),
        std::cref(run_range));
  });
  return recipe;
}

}  // namespace stridon
