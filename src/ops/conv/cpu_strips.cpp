#include "ops/conv/cpu_strips.h"

#include <algorithm>

#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu_strips.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

constexpr int max_taps = vector_registers == 32 ? 5 : 4;
// Maps are mostly a power of 2 wide, or 7 times one.
constexpr std::array all_sizes{16, 14, 8, 7, 4, 2, 1};
constexpr std::span<const int> exact_sizes =
    std::span(all_sizes).last(vector_registers == 32 ? 7 : 5);
// Going forward, a strip's surplus outputs are just not stored. In a gradient they would be terms.
template <Pass Kind>
constexpr std::span<const int> sizes = Kind == Pass::filter ? exact_sizes : exact_sizes.first(3);
// So few that a run finds them in the first-level cache, where the last run left them.
constexpr std::size_t rows_at_once = 9;

/// Adds a run's products with some rows. `Usual` promises that its inputs are consecutive vectors,
/// with padding only at the ends, which halves the instructions that do no arithmetic.
template <Pass Kind, int Taps, bool Usual, int Outputs>
HWY_INLINE void add_rows(const RowConvolution& row, std::span<const RowPair> pairs,
                         const RowPlan::Run& run, i64 vector, Floats (&y)[Outputs]) {
  // One sum for each tap would wait on its own last addition.
  constexpr int sets =
      Kind == Pass::filter && Outputs > 2 && Outputs + 2 * Taps < vector_registers ? 2 : 1;
  const i64 input_step = Usual ? lanes : row.plan.input_step * row.x_pixel_pitch;
  const i64 tap_step = row.plan.tap_step * lanes;
  const float* const x = row.x + vector * row.x_vector_pitch;
  float* const filter = row.w + vector * row.w_vector_pitch + run.tap * lanes;
  const i64 first_input = run.input * row.x_pixel_pitch;
  const u32 inside = run.inside;
  for (const RowPair pair : pairs) {
    Floats w[sets][Taps];
    STRIDON_IN_REGISTERS
    for (int tap = 0; tap < Taps; ++tap) {
      w[sets - 1][tap] = hn::Zero(floats);
      w[0][tap] = Kind == Pass::filter ? hn::Zero(floats)
                                       : hn::Load(floats, filter + pair.w + tap * tap_step);
    }
    i64 word = pair.x + first_input;
    STRIDON_IN_REGISTERS
    for (int input = 0; input < Outputs + Taps - 1; ++input, word += input_step) {
      const bool known_inside = Usual && input >= Taps - 1 && input < Outputs;
      if (!known_inside && HWY_UNLIKELY((inside >> input & 1U) == 0)) continue;
      const Floats value = hn::LoadU(floats, x + word);
      STRIDON_IN_REGISTERS
      for (int tap = 0; tap < Taps; ++tap) {
        const int output = input - tap;
        if (output < 0 || output >= Outputs) continue;
        Floats& weight = w[input % sets][tap];
        if constexpr (Kind == Pass::filter) {
          weight = hn::MulAdd(value, y[output], weight);
        } else {
          y[output] = hn::MulAdd(value, weight, y[output]);
        }
      }
    }
    if constexpr (Kind == Pass::filter) {
      STRIDON_IN_REGISTERS
      for (int tap = 0; tap < Taps; ++tap) {
        float* const total = filter + pair.w + tap * tap_step;
        const Floats sum = sets == 1 ? w[0][tap] : hn::Add(w[0][tap], w[sets - 1][tap]);
        hn::Store(hn::Add(hn::Load(floats, total), sum), floats, total);
      }
    }
  }
}

template <Pass Kind, int Taps, int Outputs>
HWY_INLINE void add_run(const RowConvolution& row, std::span<const RowPair> pairs,
                        const RowPlan::Run& run, i64 vector, Floats (&y)[Outputs]) {
  if constexpr (Taps > 1) {
    if (run.taps < Taps) return add_run<Kind, Taps - 1>(row, pairs, run, vector, y);
  }
  if constexpr (Taps >= 3 && Outputs >= Taps) {
    constexpr u32 middle = (1U << Outputs) - (1U << (Taps - 1));
    if ((run.inside & middle) == middle && row.plan.input_step * row.x_pixel_pitch == lanes) {
      return add_rows<Kind, Taps, true>(row, pairs, run, vector, y);
    }
  }
  add_rows<Kind, Taps, false>(row, pairs, run, vector, y);
}

template <Pass Kind, int Outputs>
HWY_NOINLINE void convolve_strip(const RowConvolution& row, const RowPlan::Strip& strip) {
  const RowPlan& plan = row.plan;
  const auto runs = std::span(plan.runs).subspan(strip.runs.first, strip.runs.count);
  const i64 output_step = plan.output_step * row.y_pixel_pitch;
  for (i64 vector = 0; vector < row.vectors; ++vector) {
    for (Lookahead& ahead : row.ahead) ahead.advance();
    float* const first = row.y + vector * row.y_vector_pitch + strip.output * row.y_pixel_pitch;
    Floats y[Outputs];
    STRIDON_IN_REGISTERS
    for (int output = 0; output < Outputs; ++output) {
      y[output] = hn::LoadU(
          floats, Kind == Pass::filter ? first + output * output_step : row.bias + vector * lanes);
    }
    for (std::span left = row.rows; !left.empty();) {
      const std::span pairs = left.first(std::min(left.size(), rows_at_once));
      for (const RowPlan::Run& run : runs) add_run<Kind, max_taps>(row, pairs, run, vector, y);
      left = left.subspan(pairs.size());
    }
    const int stored = Kind == Pass::filter ? 0 : strip.outputs;
    STRIDON_IN_REGISTERS
    for (int output = 0; output < Outputs; ++output) {
      if (output < stored) hn::StoreU(y[output], floats, first + output * output_step);
    }
  }
}

/// Takes the smallest size that holds the strip.
template <Pass Kind, std::size_t Place = 0>
HWY_INLINE void fit_strip(const RowConvolution& row, const RowPlan::Strip& strip) {
  if constexpr (Place + 1 < sizes<Kind>.size()) {
    if (strip.outputs <= sizes<Kind>[Place + 1]) return fit_strip<Kind, Place + 1>(row, strip);
  }
  convolve_strip<Kind, sizes<Kind>[Place]>(row, strip);
}

void convolve_strips(Pass pass, const RowConvolution& row) {
  for (const RowPlan::Strip& strip : row.plan.strips) {
    pass == Pass::filter ? fit_strip<Pass::filter>(row, strip)
                         : fit_strip<Pass::forward>(row, strip);
  }
}

StripLimits limits_of(Pass pass) { return {exact_sizes, pass == Pass::filter, max_taps}; }

/// A lookup in each vector that holds sources is quicker than a gather.
void deal_vector(const float* from, i64 from_pitch, const i32* sources, i64 pixels, float* to) {
  const Ints picks = hn::Sub(hn::LoadU(ints, sources), hn::Set(ints, sources[0]));
  const auto within = hn::IndicesFromVec(floats, hn::And(picks, hn::Set(ints, lanes - 1)));
  const i32 last = sources[lanes - 1] - sources[0];
  for (i64 pixel = 0; pixel < pixels; ++pixel) {
    const float* const first = from + pixel * from_pitch + sources[0];
    Floats dealt = hn::TableLookupLanes(hn::LoadU(floats, first), within);
    for (i32 start = lanes; start <= last; start += lanes) {
      dealt = hn::IfThenElse(hn::RebindMask(floats, hn::Lt(picks, hn::Set(ints, start))), dealt,
                             hn::TableLookupLanes(hn::LoadU(floats, first + start), within));
    }
    hn::Store(dealt, floats, to + pixel * lanes);
  }
}

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(convolve_strips);
HWY_EXPORT(limits_of);
HWY_EXPORT(deal_vector);

StripLimits strip_limits(Pass pass) { return HWY_DYNAMIC_DISPATCH(limits_of)(pass); }

void convolve_row(Pass pass, const RowConvolution& row) {
  HWY_DYNAMIC_DISPATCH(convolve_strips)(pass, row);
}

void deal_lanes(const float* from, i64 from_pitch, const i32* sources, i64 pixels, float* to) {
  HWY_DYNAMIC_DISPATCH(deal_vector)(from, from_pitch, sources, pixels, to);
}

}  // namespace stridon::tiles
#endif
