// Global pooling of contiguous planes, with vectors along each plane, so that nothing is
// transposed. A task takes a run of planes. A max takes a second look at its plane only to find an
// index or a NaN. The gradient fills each plane with one value.

#include <algorithm>

#include "device/cpu/threads.h"
#include "ops/cpu_targets.h"
#include "ops/elements.h"
#include "ops/pool/cpu_windows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pool/cpu_global.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

// Sums restart this often, so that rounding errors grow slowly.
constexpr i64 block_length = 4096;

/// Calls `take(vector, chain)` for the plane's vectors, padding the last with `filler`. Chains 0 to
/// 3 take turns, so that none waits for its last step.
template <class T, class Take>
HWY_INLINE void for_each_vector(const T* plane, i64 length, float filler, const Take& take) {
  i64 done = 0;
  for (; done + 4 * i64{lanes} <= length; done += 4 * i64{lanes}) {
    STRIDON_IN_REGISTERS
    for (i64 chain = 0; chain < 4; ++chain) take(load_words(plane + done + chain * lanes), chain);
  }
  for (; done + lanes <= length; done += lanes) take(load_words(plane + done), 0);
  if (done == length) return;
  // The last vector steps back over its neighbour, so as to be whole.
  const auto seen = hn::FirstN(floats, lanes - (length - done));
  take(hn::IfThenElse(seen, hn::Set(floats, filler), load_words(plane + length - lanes)), 1);
}

HWY_INLINE Floats add_chains(const Floats (&chains)[4]) {
  return hn::Add(hn::Add(chains[0], chains[1]), hn::Add(chains[2], chains[3]));
}

template <class T>
HWY_INLINE float sum_of(const T* plane, i64 length) {
  const Floats zero = hn::Zero(floats);
  Floats total = zero;
  for (i64 done = 0; done < length; done += block_length) {
    Floats sums[4]{zero, zero, zero, zero};
    for_each_vector(plane + done, std::min(block_length, length - done), 0.0F,
                    [&](Floats v, i64 chain) HWY_ATTR { sums[chain] = hn::Add(sums[chain], v); });
    total = hn::Add(total, add_chains(sums));
  }
  return hn::GetLane(hn::SumOfLanes(floats, total));
}

/// The first position that `matches`, or -1.
template <class T, class Matches>
HWY_INLINE i64 find_first(const T* plane, i64 length, const Matches& matches) {
  for (i64 next = 0; next < length; next += lanes) {
    const i64 start = std::min(next, length - lanes);
    const auto found = matches(load_words(plane + start));
    if (!hn::AllFalse(floats, found)) return start + hn::FindFirstTrue(floats, found);
  }
  return -1;
}

struct Maximum {
  float value;
  i64 position;
};

template <class T>
HWY_INLINE Maximum maximum_of(const T* plane, i64 length, bool wants_position) {
  const Floats first = load_words(plane);
  Floats maxima[4]{first, first, first, first};
  // The sum is NaN if any element is.
  Floats sums[4]{first, first, first, first};
  for_each_vector(plane, length, kernel::widen(*plane), [&](Floats v, i64 chain) HWY_ATTR {
    maxima[chain] = hn::Max(maxima[chain], v);
    sums[chain] = hn::Add(sums[chain], v);
  });
  const Floats sum = add_chains(sums);
  if (HWY_UNLIKELY(!hn::AllTrue(floats, hn::Eq(sum, sum)))) {
    const i64 nan = find_first(plane, length, [](Floats v) HWY_ATTR { return hn::IsNaN(v); });
    if (nan >= 0) return {kernel::widen(plane[nan]), nan};
  }
  const Floats top =
      hn::MaxOfLanes(floats, hn::Max(hn::Max(maxima[0], maxima[1]), hn::Max(maxima[2], maxima[3])));
  if (!wants_position) return {hn::GetLane(top), 0};
  const i64 position = find_first(plane, length, [&](Floats v) HWY_ATTR { return hn::Eq(v, top); });
  return {kernel::widen(plane[position]), position};
}

i64 plane_offset(const Layout& layout, i64 image, i64 channel) {
  return image * layout.strides[0] + channel * layout.strides[1];
}

template <class T>
void pool_planes(const PoolProblem& problem, Addresses at, i64 image, Range channels) {
  const i64 length = problem.axes[2].input;
  const bool indexed = problem.indices.present();
  for (i64 channel = channels.first; channel < channels.end(); ++channel) {
    const T* const plane = static_cast<const T*>(at[0]) + plane_offset(problem.x, image, channel);
    T& result = static_cast<T*>(at[1])[plane_offset(problem.y, image, channel)];
    if (problem.mode == PoolMode::average) {
      result = kernel::narrow<T>(sum_of(plane, length) / static_cast<float>(length));
      continue;
    }
    const Maximum maximum = maximum_of(plane, length, indexed);
    result = kernel::narrow<T>(maximum.value);
    if (!indexed) continue;
    write_integer(at[2], problem.indices.dtype, plane_offset(problem.indices, image, channel),
                  maximum.position);
  }
}

/// The addresses are of grad, x, the indices and dx.
template <class T>
void fill_planes(const PoolProblem& problem, const Layout& dx, Addresses at, i64 image,
                 Range channels) {
  const i64 length = problem.axes[2].input;
  for (i64 channel = channels.first; channel < channels.end(); ++channel) {
    const auto offset = [&](const Layout& layout) { return plane_offset(layout, image, channel); };
    const T grad = static_cast<const T*>(at[0])[offset(problem.y)];
    T* const plane = static_cast<T*>(at[3]) + offset(dx);
    const bool average = problem.mode == PoolMode::average;
    const Floats share =
        hn::Set(floats, average ? kernel::widen(grad) / static_cast<float>(length) : 0.0F);
    for (i64 done = 0; done < length; done += lanes) {
      store_words(share, plane + std::min(done, length - lanes));
    }
    if (average) continue;
    const i64 winner =
        problem.indices.present()
            ? read_integer(at[2], problem.indices.dtype, offset(problem.indices))
            : maximum_of(static_cast<const T*>(at[1]) + offset(problem.x), length, true).position;
    if (kernel::inside(winner, length)) plane[winner] = grad;
  }
}

/// The gradient, if `dx` is present.
void pool_some_planes(const PoolProblem& problem, const Layout& dx, Addresses at, const Box& box) {
  with_float_type(problem.y.dtype, [&]<class T>(T) {
    dx.present() ? fill_planes<T>(problem, dx, at, box[0].first, box[1])
                 : pool_planes<T>(problem, at, box[0].first, box[1]);
  });
}

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon {
namespace tiles {
namespace {

HWY_EXPORT(pool_some_planes);

Proposal propose(const PoolProblem& unmerged, Layout dx, std::vector<Slot> slots) {
  const PoolProblem problem = with_merged_axes(unmerged, &dx);
  const DType dtype = problem.y.dtype;
  if (dtype != DType::float32 && dtype != DType::float16 && dtype != DType::bfloat16) {
    return refuse("{} is not a float", dtype);
  }
  const auto is_plane = [&](int axis) {
    return is_pooled_whole(problem, axis) && (axis == 2 || problem.axes[axis].input == 1);
  };
  const auto is_strided = [](const Layout& layout) {
    return layout.present() && layout.strides[4] != 1;
  };
  if (!is_plane(0) || !is_plane(1) || !is_plane(2) || is_strided(problem.x) || is_strided(dx)) {
    return refuse("its windows are not whole contiguous planes");
  }
  const i64 length = problem.axes[2].input;
  if (length < max_lanes) return refuse("a plane of {} may not fill a vector", length);

  constexpr i64 task_elements = 16 << 10;
  const i64 planes = std::min(divide_up(task_elements, length), problem.y.shape[1]);
  const Tiling tasks(problem.y.shape, {1, planes, 1, 1, 1}, false);
  Recipe recipe{"vectors along each plane"};
  recipe.run_on_host(std::move(slots), [=](Addresses at) {
    const double cost = 0.1 * static_cast<double>(planes * length);
    parallel_for(tasks.count(), cost, [&](i64 first, i64 last) {
      for (i64 task = first; task < last; ++task) {
        HWY_DYNAMIC_DISPATCH(pool_some_planes)(problem, dx, at, tasks[task]);
      }
    });
  });
  return {{recipe}};
}

}  // namespace
}  // namespace tiles

Proposal cpu_global(const PoolProblem& problem, const DeviceInfo& /*device*/) {
  return tiles::propose(problem, {}, {Slot::input(0), Slot::output(0), Slot::output(1)});
}

Proposal cpu_global(const PoolBackwardProblem& problem, const DeviceInfo& /*device*/) {
  return tiles::propose(problem.forward, problem.dx,
                        {Slot::input(0), Slot::input(1), Slot::input(2), Slot::output(0)});
}

}  // namespace stridon
#endif
