#include "ops/conv/cpu_strips.h"

#include <algorithm>
#include <numeric>

#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu_strips.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

constexpr int max_outputs = vector_registers / 2;
constexpr int max_taps = vector_registers == 32 ? 5 : 4;
// So few that a run finds them in the first-level cache, where the last run left them.
constexpr std::size_t rows_at_once = 9;

/// Adds a run's products with some rows. `Usual` promises that its inputs are consecutive vectors,
/// with padding only at the ends, which halves the instructions that do no arithmetic.
template <int Taps, bool Usual, int Outputs>
HWY_INLINE void add_rows(const RowConvolution& row, std::span<const RowPair> pairs,
                         const RowPlan::Run& run, i64 vector, Floats (&sums)[Outputs]) {
  const i64 input_step = Usual ? lanes : row.plan.input_step * row.x_pixel_pitch;
  const i64 tap_step = row.plan.tap_step * lanes;
  const float* const x = row.x + vector * row.x_vector_pitch;
  const float* const w = row.w + vector * row.w_vector_pitch + run.tap * lanes;
  const i64 first_input = run.input * row.x_pixel_pitch;
  const u32 inside = run.inside;
  for (const RowPair& pair : pairs) {
    Floats weights[Taps];
    STRIDON_IN_REGISTERS
    for (int tap = 0; tap < Taps; ++tap)
      weights[tap] = hn::Load(floats, w + pair.w + tap * tap_step);
    i64 word = pair.x + first_input;
    STRIDON_IN_REGISTERS
    for (int input = 0; input < Outputs + Taps - 1; ++input, word += input_step) {
      const bool known_inside = Usual && input >= Taps - 1 && input < Outputs;
      if (!known_inside && HWY_UNLIKELY((inside >> input & 1U) == 0)) continue;
      const Floats value = hn::LoadU(floats, x + word);
      STRIDON_IN_REGISTERS
      for (int tap = 0; tap < Taps; ++tap) {
        const int output = input - tap;
        if (output >= 0 && output < Outputs) {
          sums[output] = hn::MulAdd(value, weights[tap], sums[output]);
        }
      }
    }
  }
}

template <int Taps, int Outputs>
HWY_INLINE void add_run(const RowConvolution& row, std::span<const RowPair> pairs,
                        const RowPlan::Run& run, i64 vector, Floats (&sums)[Outputs]) {
  if constexpr (Taps > 1) {
    if (run.taps < Taps) return add_run<Taps - 1>(row, pairs, run, vector, sums);
  }
  if constexpr (Taps >= 3) {
    constexpr u32 middle = (1U << Outputs) - (1U << (Taps - 1));
    if ((run.inside & middle) == middle && row.plan.input_step * row.x_pixel_pitch == lanes) {
      return add_rows<Taps, true>(row, pairs, run, vector, sums);
    }
  }
  add_rows<Taps, false>(row, pairs, run, vector, sums);
}

template <int Outputs>
HWY_NOINLINE void convolve_strip(const RowConvolution& row, const RowPlan::Strip& strip) {
  const RowPlan& plan = row.plan;
  const auto runs = std::span(plan.runs).subspan(strip.runs.first, strip.runs.count);
  const i64 output_step = plan.output_step * row.sum_pixel_pitch;
  for (i64 vector = 0; vector < row.vectors; ++vector) {
    Floats sums[Outputs];
    STRIDON_IN_REGISTERS
    for (Floats& sum : sums) sum = hn::LoadU(floats, row.bias + vector * lanes);
    for (std::span left = row.rows; !left.empty();) {
      const std::span pairs = left.first(std::min(left.size(), rows_at_once));
      for (const RowPlan::Run& run : runs) add_run<max_taps>(row, pairs, run, vector, sums);
      left = left.subspan(pairs.size());
    }
    float* const to = row.sums + vector * lanes + strip.output * row.sum_pixel_pitch;
    const int outputs = strip.outputs;
    STRIDON_IN_REGISTERS
    for (int output = 0; output < Outputs; ++output) {
      if (output < outputs) hn::StoreU(sums[output], floats, to + output * output_step);
    }
  }
}

void convolve_strips(const RowConvolution& row) {
  // Maps are mostly a power of 2 wide, or 7 times one.
  constexpr int seven_eighths = max_outputs * 7 / 8;
  for (const RowPlan::Strip& strip : row.plan.strips) {
    if (strip.outputs > seven_eighths) {
      convolve_strip<max_outputs>(row, strip);
    } else if (strip.outputs > max_outputs / 2) {
      convolve_strip<seven_eighths>(row, strip);
    } else {
      convolve_strip<max_outputs / 2>(row, strip);
    }
  }
}

std::array<int, 2> most_outputs_and_taps() { return {max_outputs, max_taps}; }

void spread_vector(const float* from, i64 from_pitch, const i32* sources, i64 pixels, float* to) {
  const Ints picks = hn::Sub(hn::LoadU(ints, sources), hn::Set(ints, sources[0]));
  const bool within_a_vector = sources[lanes - 1] - sources[0] < lanes;
  for (i64 pixel = 0; pixel < pixels; ++pixel) {
    const float* const first = from + pixel * from_pitch + sources[0];
    hn::Store(within_a_vector ? hn::TableLookupLanes(hn::LoadU(floats, first),
                                                     hn::IndicesFromVec(floats, picks))
                              : hn::GatherIndex(floats, first, picks),
              floats, to + pixel * lanes);
  }
}

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(convolve_strips);
HWY_EXPORT(most_outputs_and_taps);
HWY_EXPORT(spread_vector);

namespace {

/// Cuts 0 to `count` - 1 into pieces whose members are `step` apart, of at most `limit` each.
/// Ranges hold the first member and the number of members.
std::vector<Range> strided_pieces(i64 count, i64 step, i64 limit) {
  std::vector<Range> pieces;
  for (i64 phase = 0; phase < std::min(step, count); ++phase) {
    const i64 members = divide_up(count - phase, step);
    const i64 part = even_part(members, limit);
    for (i64 done = 0; done < members; done += part) {
      pieces.push_back({phase + done * step, std::min(part, members - done)});
    }
  }
  return pieces;
}

}  // namespace

RowPlan RowPlan::of(const WindowAxis& axis, Range outputs, i64 first_input) {
  const auto [max_outputs, max_taps] = HWY_DYNAMIC_DISPATCH(most_outputs_and_taps)();
  const i64 common = std::gcd(axis.stride, axis.dilation);
  RowPlan plan;
  plan.output_step = axis.dilation / common;
  plan.input_step = plan.output_step * axis.stride;
  plan.tap_step = axis.stride / common;
  const std::vector<Range> all_taps = strided_pieces(axis.window, plan.tap_step, max_taps);
  for (const Range& strip : strided_pieces(outputs.count, plan.output_step, max_outputs)) {
    const i64 first_run = std::ssize(plan.runs);
    for (const Range& taps : all_taps) {
      const i64 input =
          (outputs.first + strip.first) * axis.stride - axis.before + taps.first * axis.dilation;
      u32 inside = 0;
      for (i64 i = 0; i < strip.count + taps.count - 1; ++i) {
        if (kernel::inside(input + i * plan.input_step, axis.input)) inside |= 1U << i;
      }
      if (inside == 0) continue;
      plan.runs.push_back({input - first_input, taps.first, static_cast<int>(taps.count), inside});
    }
    plan.strips.push_back({strip.first,
                           static_cast<int>(strip.count),
                           {first_run, std::ssize(plan.runs) - first_run}});
  }
  return plan;
}

void convolve_row(const RowConvolution& row) { HWY_DYNAMIC_DISPATCH(convolve_strips)(row); }

void spread_lanes(const float* from, i64 from_pitch, const i32* sources, i64 pixels, float* to) {
  HWY_DYNAMIC_DISPATCH(spread_vector)(from, from_pitch, sources, pixels, to);
}

}  // namespace stridon::tiles
#endif
