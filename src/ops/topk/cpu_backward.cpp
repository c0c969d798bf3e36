// The GPU's two phases, after a zero fill: store each gradient, then mark those that did not stay.
// Short rows take both while they are in the cache. Long ones are shared out among the threads.

#include <atomic>

#include "device/cpu/threads.h"
#include "ops/relayout/cpu_walk.h"
#include "ops/topk/backward_problem.h"
#include "ops/topk/gpu_backward_kernel.h"

namespace stridon {
namespace {

using enum TopKBackwardProblem::Operand;
using std::int64_t;

constexpr int64_t longest_short_row = 1 << 16;
constexpr int64_t least_batch = 512;
constexpr double gradient_cost = 3;
constexpr auto relaxed = std::memory_order_relaxed;

struct Scatter {
  JointAxes<TopKBackwardProblem::operands> walk;
  int64_t n;
  int64_t dx_step;
  kernel::ScatterPhases phases;

  /// Calls `body(element of dx, gradient)`, and returns whether any call returned true.
  template <class Bits, class Position, class Body>
  bool for_each_gradient(Addresses at, int64_t first, int64_t last, Body body) const {
    bool any = false;
    for_each_stretch(walk, first, last, [&](const auto& offsets, int64_t count) {
      // Copies, as the compiler must reload anything shared after each atomic access.
      const auto* const gradients = static_cast<const Bits*>(at[grad]) + offsets[grad];
      const auto* const positions = static_cast<const Position*>(at[indices]) + offsets[indices];
      auto* const row = static_cast<Bits*>(at[dx]) + offsets[dx];
      const auto [grad_stride, index_stride, row_stride] = walk.back().strides;
      const int64_t extent = n;
      const int64_t step = dx_step;
      bool found = false;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t index = positions[i * index_stride];
        if (!kernel::inside(index, extent)) continue;
        found |=
            body(std::atomic_ref(row[i * row_stride + index * step]), gradients[i * grad_stride]);
      }
      any |= found;
    });
    return any;
  }

  template <class Bits, class Position>
  void run(Addresses at, int64_t first, int64_t last) const {
    const auto pass = [&](auto body) {
      return for_each_gradient<Bits, Position>(at, first, last, body);
    };
    if (phases == kernel::store_gradients) {
      pass([](auto target, Bits value) {
        target.store(value, relaxed);
        return false;
      });
      return;
    }
    // A thread that has its rows to itself sees a repeat at once, unless the first was a zero.
    const auto store_and_suspect = [](auto target, Bits value) {
      const Bits old = target.load(relaxed);
      target.store(value, relaxed);
      return (old != 0) | (value == 0);
    };
    if (phases == kernel::store_and_mark && !pass(store_and_suspect)) return;
    pass([](auto target, Bits value) {
      if (target.load(relaxed) != value) target.store(kernel::conflict_bits<Bits>, relaxed);
      return false;
    });
  }
};

template <class Position>
auto scatter_of(DType dtype) {
  if (bits(dtype) == 16) return &Scatter::run<std::uint16_t, Position>;
  return bits(dtype) == 32 ? &Scatter::run<std::uint32_t, Position>
                           : &Scatter::run<std::uint64_t, Position>;
}

void add_step(Recipe& recipe, const TopKBackwardProblem& problem, int64_t batch,
              kernel::ScatterPhases phases) {
  const Scatter scatter{problem.walk(phases == kernel::store_and_mark), problem.n(),
                        problem.dx_step(), phases};
  const DType dtype = problem.layouts[dx].dtype;
  const auto run = problem.layouts[indices].dtype == DType::int32 ? scatter_of<std::int32_t>(dtype)
                                                                  : scatter_of<int64_t>(dtype);
  const int64_t count = problem.count();
  recipe.run_on_host(TopKBackwardProblem::slots(), [=](Addresses at) {
    const double cost = gradient_cost * static_cast<double>(batch);
    parallel_for(kernel::divide_up(count, batch), cost, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        (scatter.*run)(at, i * batch, std::min((i + 1) * batch, count));
      }
    });
  });
}

}  // namespace

Proposal cpu_backward(const TopKBackwardProblem& problem, const DeviceInfo& device) {
  if (problem.count() == 0) return {{problem.cleared("a zero fill", device)}};
  Recipe by_rows = problem.cleared("a zero fill, then whole rows on each thread", device);
  add_step(by_rows, problem, kernel::round_up(least_batch, problem.k()), kernel::store_and_mark);

  Recipe spread = problem.cleared("a zero fill, then two passes across rows", device);
  add_step(spread, problem, least_batch, kernel::store_gradients);
  add_step(spread, problem, least_batch, kernel::mark_conflicts);

  if (problem.k() <= longest_short_row) return {{by_rows, spread}};
  return {{spread, by_rows}};
}

}  // namespace stridon
