// The two innermost axes are cut into panels so small that every value of one stays in the
// first-level cache. Each instruction is one loop over a panel.

#include <bit>

#include "device/cpu/threads.h"
#include "ops/cpu_panels.h"
#include "ops/elementwise/cpu_loops.h"
#include "ops/elementwise/lowered.h"
#include "ops/joint_walk.h"

namespace stridon::tiles {
namespace {

using kernel::Element;
using kernel::Instruction;

constexpr std::size_t operand_count = LoweredExpression::operand_count;
/// A term may need three casts, and a fourth for a condition.
constexpr int max_instructions = 5 * max_expression_terms;

template <class Body>
void with_computed_type(Element type, const Body& body) {
  if (kernel::computed(type) == Element::float32) return body(float{});
  return type == Element::int64 ? body(i64{}) : body(i32{});
}

bool needs_no_copy(const Panel& panel) {
  return panel.is_dense() && (panel.dtype == DType::float32 || panel.dtype == DType::int32 ||
                              panel.dtype == DType::int64);
}

struct Panels {
  JointAxes<operand_count> outer;
  CutAxis<operand_count> rows;
  CutAxis<operand_count> columns;
  i64 value_bytes = 0;

  explicit Panels(const LoweredExpression& lowered) : outer(lowered.axes) {
    const i64 most = lowered.code.size() <= 8 ? 1024 : 512;
    columns.axis = take_innermost(outer);
    rows.axis = take_innermost(outer);
    columns.part = std::min(columns.axis.extent, most);
    rows.part = std::min(rows.axis.extent, most / columns.part);
    const bool wide = std::ranges::contains(lowered.code, Element::int64, &Instruction::type);
    value_bytes = most * (wide ? 8 : 4);
  }

  i64 count() const { return count_positions(outer) * rows.parts() * columns.parts(); }
};

/// One thread's values.
class Evaluator {
 public:
  Evaluator(const LoweredExpression& lowered, const Panels& panels, Addresses tensors)
      : lowered_(lowered),
        panels_(panels),
        tensors_(tensors),
        memory_(panel_memory(panels.value_bytes * std::ssize(lowered.code))) {
    for (const Instruction& step : lowered.code) {
      values_[step.position] = buffer(step);
      copied_[step.position] = {};
      if (step.formula == Formula::constant) fill_constant(step);
      if (step.formula > Formula::constant) loops_[step.position] = loop_for(step);
    }
  }

  /// Of the panels in one row and column of parts.
  void run(std::array<i64, operand_count> offsets, i64 row_part, i64 column_part) {
    const auto rows = panels_.rows.enter(row_part, offsets);
    const auto columns = panels_.columns.enter(column_part, offsets);
    const auto panel = [&](std::size_t i) {
      return panel_of(lowered_.operands[i].dtype, tensors_[i], i, offsets, rows, columns);
    };
    const Panel y = panel(LoweredExpression::output);
    const Instruction& last = lowered_.code.back();
    for (const Instruction& step : lowered_.code) {
      if (step.formula == Formula::input) load(step, panel(step.operands[0]));
      if (step.formula <= Formula::constant) continue;
      const bool in_place = &step == &last && needs_no_copy(y);
      const void* const a = values_[step.operands[0]];
      loops_[step.position](a, values_[step.operands[1]], values_[step.operands[2]],
                            in_place ? y.data : buffer(step), y.rows * y.columns);
      if (in_place) return;
    }
    with_computed_type(last.type, [&]<class T>(T) {
      store_panel(static_cast<const T*>(values_[last.position]), y);
    });
  }

 private:
  void* buffer(const Instruction& step) const {
    return memory_ + step.position * panels_.value_bytes;
  }

  void fill_constant(const Instruction& step) {
    with_computed_type(step.type, [&]<class T>(T) {
      const auto bits =
          static_cast<kernel::Unsigned<sizeof(T)>>(lowered_.constants[step.operands[0]]);
      std::fill_n(static_cast<T*>(buffer(step)), panels_.rows.part * panels_.columns.part,
                  std::bit_cast<T>(bits));
    });
  }

  void load(const Instruction& step, const Panel& panel) {
    const bool in_place = needs_no_copy(panel);
    values_[step.position] = in_place ? panel.data : buffer(step);
    // An input that broadcasts often has the panel that it had before.
    const Copied wanted{panel.data, panel.rows, panel.columns};
    if (in_place || copied_[step.position] == wanted) return;
    copied_[step.position] = wanted;
    with_computed_type(step.type,
                       [&]<class T>(T) { load_panel(panel, static_cast<T*>(buffer(step))); });
  }

  struct Copied {
    const void* data;
    i64 rows;
    i64 columns;
    bool operator==(const Copied&) const = default;
  };

  const LoweredExpression& lowered_;
  const Panels& panels_;
  Addresses tensors_;
  std::byte* memory_;
  std::array<const void*, max_instructions> values_;
  std::array<Loop, max_instructions> loops_;
  std::array<Copied, max_instructions> copied_;
};

}  // namespace
}  // namespace stridon::tiles

namespace stridon {

Recipe elementwise_on_cpu(const LoweredExpression& lowered) {
  const tiles::Panels panels(lowered);
  double element_cost = 0.15;
  for (const kernel::Instruction& step : lowered.code) {
    element_cost += step.formula >= Formula::sqrt ? 0.3 : 0.05;
  }
  const double cost = element_cost * static_cast<double>(panels.rows.part * panels.columns.part);
  Recipe recipe{formatted("panels of {} x {}", panels.rows.part, panels.columns.part)};
  recipe.run_on_host(lowered.slots, [lowered, panels, cost](Addresses tensors) {
    parallel_for(panels.count(), cost, [&](std::int64_t first, std::int64_t last) {
      tiles::Evaluator evaluator(lowered, panels, tensors);
      const std::int64_t across = panels.columns.parts();
      const std::int64_t down = panels.rows.parts();
      for (std::int64_t item = first; item < last; ++item) {
        evaluator.run(offsets_at(panels.outer, item / across / down), item / across % down,
                      item % across);
      }
    });
  });
  return recipe;
}

}  // namespace stridon
