// A task makes some neighbouring rows of one strip of y's innermost axis. Each row blends or picks
// the rows of x around it and then, if that axis is resized too, reads the result through a table.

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
constexpr i64 longest_strip = RowTaps::most;
using Offsets = std::array<i64, operand_count>;
using Neighbours = kernel::Neighbours<i64>;

struct ResizeTasks {
  LoweredResize lowered;
  JointAxes<operand_count> outer;
  CutAxis<operand_count> strips;
  CutAxis<operand_count> rows;
  int outer_sampled;  ///< The resized axes but for the innermost.

  explicit ResizeTasks(const LoweredResize& whole)
      : lowered(whole),
        outer(whole.axes),
        strips{take_innermost(outer)},
        rows{take_innermost(outer)},
        outer_sampled(static_cast<int>(whole.sampled.size()) - (whole.samples_rows() ? 1 : 0)) {
    // The inputs of a strip must fit in one too.
    const i64 reach = whole.samples_rows() ? whole.sampled.back().step.whole + 1 : 1;
    strips.part = std::clamp<i64>((longest_strip - max_lanes) / reach, 1, strips.axis.extent);
    rows.part = std::min(rows.axis.extent, 16 * longest_strip / strips.part);
  }

  i64 count() const { return strips.parts() * count_positions(outer) * rows.parts(); }
};

/// One thread's tables and buffers.
class Resizer {
 public:
  Resizer(const ResizeTasks& tasks, Addresses tensors)
      : tasks_(tasks), lowered_(tasks.lowered), tensors_(tensors) {}

  void run(i64 task) {
    const i64 planes = count_positions(tasks_.outer);
    const i64 strip_number = task / tasks_.rows.parts() / planes;
    Offsets at = offsets_at(tasks_.outer, task / tasks_.rows.parts() % planes);
    const auto rows = tasks_.rows.enter(task % tasks_.rows.parts(), at);
    strip_ = tasks_.strips.enter(strip_number, at);
    if (std::exchange(strip_number_, strip_number) != strip_number) find_inputs();
    if (lowered_.samples_rows()) at[0] += first_input_ * input_stride_;
    for (Blended& blended : blended_) blended.offset.reset();
    for (i64 row = 0; row < rows.extent; ++row) {
      for (int axis = 0; axis < tasks_.outer_sampled; ++axis) {
        if (row != 0 && rows.strides[first_counter + axis] == 0) continue;
        around_[axis] = lowered_.sampled[axis].locate(at[first_counter + axis]);
        // What was blended holds while only the last of these axes moves.
        if (axis + 1 == tasks_.outer_sampled) continue;
        for (Blended& blended : blended_) blended.offset.reset();
      }
      lowered_.linear ? interpolate(at) : copy_nearest(at);
      for (std::size_t i = 0; i < operand_count; ++i) at[i] += rows.strides[i];
    }
  }

 private:
  /// Inputs that are blended along all the outer axes but the last.
  struct Blended {
    std::optional<i64> offset;
    const float* values = nullptr;
  };

  void find_inputs() {
    inputs_ = strip_.extent;
    input_stride_ = strip_.strides[0];
    if (!lowered_.samples_rows()) return;
    kernel::SampledAxis axis = lowered_.sampled.back();
    input_stride_ = std::exchange(axis.stride, 1);
    const i64 first = strip_number_ * tasks_.strips.part;
    first_input_ = axis.locate(first).low;
    inputs_ = axis.locate(first + strip_.extent - 1).high + 1 - first_input_;
    for (i64 i = 0; i < round_up<i64>(strip_.extent, max_lanes); ++i) {
      const Neighbours found = axis.locate(first + std::min(i, strip_.extent - 1));
      taps_.lows[i] = static_cast<i32>(found.low - first_input_);
      taps_.highs[i] = static_cast<i32>(found.high - first_input_);
      taps_.weights[i] = found.weight;
    }
  }

  void copy_nearest(Offsets at) const {
    for (int axis = 0; axis < tasks_.outer_sampled; ++axis) at[0] += around_[axis].low;
    with_bits_type(lowered_.x.dtype, [&]<class T>(T) {
      const T* const x = static_cast<const T*>(tensors_[0]) + at[0];
      T* const y = static_cast<T*>(tensors_[1]) + at[1];
      const i64 count = strip_.extent;
      const i64 from = input_stride_;
      const i64 to = strip_.strides[1];
      if (!lowered_.samples_rows() && from == 1 && to == 1) {
        std::memcpy(y, x, count * sizeof(T));
      } else if (!lowered_.samples_rows()) {
        for (i64 i = 0; i < count; ++i) y[i * to] = x[i * from];
      } else if (sizeof(T) == sizeof(float) && from == 1 && to == 1) {
        pick_taps(x, taps_, y, count);
      } else {
        for (i64 i = 0; i < count; ++i) y[i * to] = x[taps_.lows[i] * from];
      }
    });
  }

  /// The strip's inputs, blended along the first `axes` resized axes. Uses a buffer for each of
  /// those and one more, from `spare` on.
  const float* blend_outer(int axes, i64 offset, float* spare) const {
    if (axes <= 0) {
      const Panel panel{lowered_.x.dtype, tensors_[0], 1, inputs_, 0, input_stride_};
      return view_panel(panel.moved(offset), spare).data;
    }
    const Neighbours& around = around_[axes - 1];
    const float* const low = blend_outer(axes - 1, offset + around.low, spare);
    if (around.weight == 0) return low;
    const float* const high = blend_outer(axes - 1, offset + around.high, spare + longest_strip);
    blend_rows(low, high, around.weight, spare, inputs_);
    return spare;
  }

  /// Neighbouring outputs mostly need the same two, so these are kept. `other` must stay.
  const float* blended_at(i64 offset, i64 other) {
    const bool second =
        blended_[1].offset == offset || (blended_[0].offset == other && other != offset);
    Blended& blended = blended_[second ? 1 : 0];
    if (blended.offset != offset) {
      blended = {offset, blend_outer(tasks_.outer_sampled - 1, offset, buffers_[second ? 1 : 0])};
    }
    return blended.values;
  }

  void interpolate(const Offsets& at) {
    const Panel y =
        Panel{lowered_.y.dtype, tensors_[1], 1, strip_.extent, 0, strip_.strides[1]}.moved(at[1]);
    float* const results = y.has_float_rows() ? static_cast<float*>(y.data) : results_;
    const Neighbours around =
        tasks_.outer_sampled == 0 ? Neighbours{} : around_[tasks_.outer_sampled - 1];
    const i64 low = at[0] + around.low;
    const i64 high = at[0] + around.high;
    const float* values = blended_at(low, high);
    if (around.weight != 0) {
      float* const to = lowered_.samples_rows() ? row_ : results;
      blend_rows(values, blended_at(high, low), around.weight, to, inputs_);
      values = to;
    }
    if (lowered_.samples_rows()) {
      blend_taps(values, taps_, results, strip_.extent);
      values = results;
    }
    if (values != y.data) store_panel(values, y);
  }

  const ResizeTasks& tasks_;
  const LoweredResize& lowered_;
  Addresses tensors_;
  i64 strip_number_ = -1;
  JointAxis<operand_count> strip_;
  i64 first_input_ = 0;
  i64 inputs_ = 0;
  i64 input_stride_ = 0;
  Neighbours around_[kernel::resized_axes]{};
  Blended blended_[2];
  RowTaps taps_;
  alignas(cache_line) float buffers_[2][kernel::resized_axes * longest_strip];
  float row_[longest_strip];
  float results_[longest_strip];
};

}  // namespace
}  // namespace stridon::tiles

namespace stridon {

Recipe resize_on_cpu(const LoweredResize& lowered) {
  const tiles::ResizeTasks tasks(lowered);
  Recipe recipe{fmt::format("strips of {}", tasks.strips.part)};
  recipe.run_on_host({Slot::input(0), Slot::output(0)}, [tasks](Addresses tensors) {
    const auto run_range = [&](std::int64_t first, std::int64_t last) {
      tiles::Resizer resizer(tasks, tensors);
      for (std::int64_t task = first; task < last; ++task) resizer.run(task);
    };
    parallel_for(tasks.count(), 0.4 * static_cast<double>(tasks.rows.part * tasks.strips.part),
                 std::cref(run_range));
  });
  return recipe;
}

}  // namespace stridon
