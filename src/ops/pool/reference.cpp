#include <vector>

#include "ops/elements.h"
#include "ops/points.h"
#include "ops/pool/problem.h"

namespace stridon {
namespace {

/// A window's taps that lie in the input, in scan order.
struct Window {
  struct Tap {
    Point point;
    std::int64_t flat;
    std::int64_t number;
  };
  std::vector<Tap> taps;
  double divisor = 0;
};

Window window_at(const PoolProblem& problem, const Point& output) {
  WindowAxes axes = problem.axes;
  std::array<std::int64_t, 3> start{};
  for (int axis = 0; axis < 3; ++axis) {
    WindowAxis& a = axes[axis];
    const std::int64_t o = output[2 + axis];
    start[axis] = problem.adaptive ? o * a.input / a.output : o * a.stride - a.before;
    if (problem.adaptive) a.window = kernel::divide_up((o + 1) * a.input, a.output) - start[axis];
  }
  Window window;
  std::int64_t number = 0;
  for_each_point({1, 1, axes[0].window, axes[1].window, axes[2].window}, [&](const Point& tap) {
    Point point = output;
    bool in_input = true;
    bool in_padded_input = true;
    for (int axis = 0; axis < 3; ++axis) {
      const std::int64_t i = point[2 + axis] = start[axis] + tap[2 + axis] * axes[axis].dilation;
      in_input = in_input && i >= 0 && i < axes[axis].input;
      in_padded_input = in_padded_input && i < axes[axis].input + axes[axis].after;
    }
    if (in_input) {
      const std::int64_t flat = (point[2] * axes[1].input + point[3]) * axes[2].input + point[4];
      window.taps.push_back({point, flat, number});
    }
    if (problem.count_padding ? in_padded_input : in_input) ++window.divisor;
    ++number;
  });
  return window;
}

template <class T>
const Window::Tap& first_maximum(const Window& window, const Layout& layout, const T* x) {
  const Window::Tap* best = window.taps.data();
  for (const Window::Tap& tap : window.taps) {
    const auto leader = kernel::widen(x[offset_of(layout, best->point)]);
    const auto value = kernel::widen(x[offset_of(layout, tap.point)]);
    if (leader != leader) break;                        // NOLINT(misc-redundant-expression)
    if (value > leader || value != value) best = &tap;  // NOLINT(misc-redundant-expression)
  }
  return *best;
}

std::int64_t index_of(const Window::Tap& tap, PoolIndices kind) {
  return kind == PoolIndices::window ? tap.number : tap.flat;
}

template <class T>
void forward(const PoolProblem& problem, const T* x, T* y, void* indices) {
  for_each_point(problem.y.shape, [&](const Point& output) {
    const Window window = window_at(problem, output);
    T& result = y[offset_of(problem.y, output)];
    if (problem.mode == PoolMode::average) {
      double sum = 0;
      for (const Window::Tap& tap : window.taps) {
        sum += static_cast<double>(kernel::widen(x[offset_of(problem.x, tap.point)]));
      }
      result = kernel::narrow<T>(static_cast<float>(sum / window.divisor));
      return;
    }
    const Window::Tap& best = first_maximum(window, problem.x, x);
    result = x[offset_of(problem.x, best.point)];
    if (problem.indices.present()) {
      write_integer(indices, problem.indices.dtype, offset_of(problem.indices, output),
                    index_of(best, problem.index_kind));
    }
  });
}

template <class T>
void backward(const PoolBackwardProblem& problem, const T* grad, const T* x, const void* indices,
              T* dx) {
  const PoolProblem& pool = problem.forward;
  const Layout dense = Layout::contiguous(DType::float64, problem.dx.shape);
  std::vector<double> sums(dense.elements());
  for_each_point(pool.y.shape, [&](const Point& output) {
    const Window window = window_at(pool, output);
    const double share = kernel::widen(grad[offset_of(pool.y, output)]);
    std::int64_t winner = 0;
    if (pool.indices.present()) {
      winner = read_integer(indices, pool.indices.dtype, offset_of(pool.indices, output));
    } else if (pool.mode == PoolMode::max) {
      winner = first_maximum(window, pool.x, x).flat;
    }
    for (const Window::Tap& tap : window.taps) {
      if (pool.mode == PoolMode::average) {
        sums[offset_of(dense, tap.point)] += share / window.divisor;
      } else if (index_of(tap, pool.index_kind) == winner) {
        sums[offset_of(dense, tap.point)] += share;
      }
    }
  });
  for_each_point(problem.dx.shape, [&](const Point& point) {
    dx[offset_of(problem.dx, point)] =
        kernel::narrow<T>(static_cast<float>(sums[offset_of(dense, point)]));
  });
}

}  // namespace

Proposal reference(const PoolProblem& problem, const DeviceInfo& /*device*/) {
  Recipe recipe{"one window at a time, summed in float64"};
  recipe.run_on_host({Slot::input(0), Slot::output(0), Slot::output(1)}, [problem](Addresses at) {
    with_number_type(problem.x.dtype, [&]<class T>(T) {
      forward(problem, static_cast<const T*>(at[0]), static_cast<T*>(at[1]), at[2]);
    });
  });
  return {{recipe}};
}

Proposal reference(const PoolBackwardProblem& problem, const DeviceInfo& /*device*/) {
  Recipe recipe{"one window at a time, summed in float64"};
  recipe.run_on_host({Slot::input(0), Slot::input(1), Slot::input(2), Slot::output(0)},
                     [problem](Addresses at) {
                       with_float_type(problem.dx.dtype, [&]<class T>(T) {
                         backward(problem, static_cast<const T*>(at[0]),
                                  static_cast<const T*>(at[1]), at[2], static_cast<T*>(at[3]));
                       });
                     });
  return {{recipe}};
}

}  // namespace stridon
