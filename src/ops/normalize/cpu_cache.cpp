// A task takes a panel that holds all the elements of a few results, along its rows or down its
// columns. It measures the panel, and writes y while x is still in cache.

#include "device/cpu/threads.h"
#include "ops/elementwise/cpu_loops.h"
#include "ops/elementwise/problem.h"
#include "ops/normalize/cpu_affine.h"
#include "ops/normalize/lowered.h"
#include "ops/reduce/cpu_measure.h"

namespace stridon::tiles {
namespace {

using Operand = LoweredNormalization::Operand;
constexpr int operand_count = Operand::operand_count;

struct NormalizeTasks {
  LoweredNormalization lowered;
  bool along_rows;
  JointAxes<operand_count> outer;
  CutAxis<operand_count> results;
  JointAxis<operand_count> steps;

  explicit NormalizeTasks(const LoweredNormalization& whole)
      : lowered(whole),
        along_rows(whole.axes.along_rows()),
        outer(whole.axes.kept),
        results{take_innermost(outer)},
        steps(whole.axes.reduced.back()) {
    // Columns are read in runs, which must be long for the memory to keep up.
    const i64 fitting = along_rows ? 2048 / steps.extent
                                   : round_up<i64>(divide_up<i64>(16384, steps.extent), max_lanes);
    results.part = std::clamp<i64>(fitting, 1, std::min(results.axis.extent, most_measures));
  }

  i64 count() const { return count_positions(outer) * results.parts(); }
  i64 panel_elements() const { return results.part * steps.extent; }
};

/// A scale or bias, or `absent` in its place.
Coefficients view_coefficients(Panel panel, const float& absent, float* spare) {
  if (panel.dtype == DType::none) return {{&absent, 0}, true};
  const bool one_a_row = panel.column_stride == 0;
  if (one_a_row) {
    panel.columns = 1;
    panel.column_stride = 1;
  }
  return {view_panel(panel, spare), one_a_row};
}

void run_tasks(const NormalizeTasks& tasks, Addresses tensors, i64 first, i64 last) {
  const LoweredNormalization& lowered = tasks.lowered;
  const i64 room = round_up<i64>(tasks.panel_elements(), max_lanes);
  auto* const memory =
      reinterpret_cast<float*>(panel_memory((operand_count + 1) * room * word_bytes));
  const auto spare = [&](Operand operand) { return memory + operand * room; };
  float* const slopes = memory + operand_count * room;
  Loop activate = nullptr;
  if (lowered.activation != Activation::none) {
    activate = vector_loop_for(formula_of(lowered.activation));
    std::fill_n(slopes, tasks.along_rows ? tasks.steps.extent : tasks.results.part,
                lowered.negative_slope);
  }
  static constexpr float no_scale = 1.0F;
  static constexpr float no_bias = -0.0F;
  for (i64 task = first; task < last; ++task) {
    auto offsets = offsets_at(tasks.outer, task / tasks.results.parts());
    const auto results = tasks.results.enter(task % tasks.results.parts(), offsets);
    const auto& rows = tasks.along_rows ? results : tasks.steps;
    const auto& columns = tasks.along_rows ? tasks.steps : results;
    const auto panel = [&](Operand i) {
      return panel_of(lowered.operands[i].dtype, tensors[i], i, offsets, rows, columns);
    };
    const FloatRows x = view_panel(panel(Operand::x), spare(Operand::x));
    Measures measures;
    measure_panel(lowered.statistic, tasks.along_rows, x, rows.extent, columns.extent, measures);
    for (i64 i = 0; i < results.extent; ++i) {
      measures.totals[i] =
          kernel::factor_of(lowered.statistic, measures.totals[i], measures.centres[i],
                            tasks.steps.extent, lowered.epsilon);
    }
    const Panel y = panel(Operand::y);
    const bool in_place = y.has_float_rows();
    const i64 pitch = tasks.along_rows ? 1 : 0;
    const AffinePanel affine{
        .statistic = lowered.statistic,
        .x = x,
        .centres = {{measures.centres, pitch}, tasks.along_rows},
        .factors = {{measures.totals, pitch}, tasks.along_rows},
        .scale = view_coefficients(panel(Operand::scale), no_scale, spare(Operand::scale)),
        .bias = view_coefficients(panel(Operand::bias), no_bias, spare(Operand::bias)),
        .y = in_place ? static_cast<float*>(y.data) : spare(Operand::y),
        .y_pitch = in_place ? y.row_stride : y.columns,
        .rows = y.rows,
        .columns = y.columns};
    apply_affine(affine);
    for (i64 row = 0; activate != nullptr && row < y.rows; ++row) {
      float* const values = affine.y + row * affine.y_pitch;
      activate(values, slopes, values, values, y.columns);
    }
    if (!in_place) store_panel(affine.y, y);
  }
}

}  // namespace
}  // namespace stridon::tiles

namespace stridon {

std::optional<Recipe> normalize_in_cache(const LoweredNormalization& lowered) {
  if (lowered.axes.reduced.size() > 1) return std::nullopt;
  const tiles::NormalizeTasks tasks(lowered);
  constexpr std::int64_t most_elements = 65536;
  constexpr std::int64_t longest_column = 2048;
  if (tasks.steps.extent > (tasks.along_rows ? most_elements : longest_column)) return std::nullopt;
  Recipe recipe{formatted("panels of {} results", tasks.results.part)};
  recipe.run_on_host(lowered.slots, [tasks](Addresses tensors) {
    const auto run_range = [&](std::int64_t first, std::int64_t last) {
      tiles::run_tasks(tasks, tensors, first, last);
    };
    parallel_for(tasks.count(), 0.5 * static_cast<double>(tasks.panel_elements()),
                 std::cref(run_range));
  });
  return recipe;
}

}  // namespace stridon
