// The end of every CPU convolution, applied to a tile of float32 sums while it is in cache.

#include "ops/conv/cpu_epilogue.h"

#include <algorithm>
#include <numbers>

#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu_epilogue.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats constant(float value) { return hn::Set(floats, value); }

// Unlike Max and Min, these pass NaN on, on every target.

HWY_INLINE Floats at_least(Floats v, float low) {
  return hn::IfThenElse(hn::Lt(v, constant(low)), constant(low), v);
}

HWY_INLINE Floats clamp(Floats v, float low, float high) {
  return hn::IfThenElse(hn::Gt(v, constant(high)), constant(high), at_least(v, low));
}

/// Highest power first.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats v, float leading, Rest... rest) {
  Floats sum = constant(leading);
  ((sum = hn::MulAdd(sum, v, constant(rest))), ...);
  return sum;
}

HWY_INLINE Floats power_of_2(Ints exponent) {
  return hn::BitCast(floats, hn::ShiftLeft<23>(hn::Add(exponent, hn::Set(ints, 127))));
}

/// 2^n e^r with |r| <= ln(2) / 2. The power comes in two halves, so that it can reach 0 and inf.
HWY_INLINE Floats exponential(Floats v) {
  v = clamp(v, -110.0F, 90.0F);
  // Adding this leaves the nearest integer in the low bits.
  const Floats rounder = constant(0x1.8p23F);
  const Floats shifted = hn::MulAdd(v, constant(std::numbers::log2e_v<float>), rounder);
  const Floats n = hn::Sub(shifted, rounder);
  // ln(2) in two parts, the first so short that its product is exact.
  constexpr float coarse = 355.0F / 512;
  constexpr auto fine = static_cast<float>(std::numbers::ln2 - coarse);
  const Floats r = hn::MulAdd(n, constant(-fine), hn::MulAdd(n, constant(-coarse), v));
  const Floats series =
      polynomial(r, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F);
  const Ints exponent = hn::Sub(hn::BitCast(ints, shifted), hn::BitCast(ints, rounder));
  const Ints half = hn::ShiftRight<1>(exponent);
  return hn::Mul(hn::Mul(series, power_of_2(half)), power_of_2(hn::Sub(exponent, half)));
}

/// The normal distribution's integral, to 1e-7, by Abramowitz and Stegun's formula 26.2.17.
HWY_INLINE Floats normal_integral(Floats v) {
  const Floats one = constant(1.0F);
  const Floats t = hn::Div(one, hn::MulAdd(hn::Abs(v), constant(0.2316419F), one));
  const Floats series =
      polynomial(t, 1.330274429F, -1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F);
  const Floats bell = exponential(hn::Mul(hn::Mul(v, v), constant(-0.5F)));
  const Floats tail = hn::Mul(hn::Mul(series, t), hn::Mul(bell, constant(0.39894228F)));
  return hn::IfThenElse(hn::Lt(v, hn::Zero(floats)), tail, hn::Sub(one, tail));
}

/// kernel::activate for a vector.
template <Activation Kind>
HWY_INLINE Floats activate(Floats v, float negative_slope) {
  if constexpr (Kind == Activation::relu) {
    return at_least(v, 0.0F);
  } else if constexpr (Kind == Activation::relu6) {
    return clamp(v, 0.0F, 6.0F);
  } else if constexpr (Kind == Activation::leaky_relu) {
    return hn::IfThenElse(hn::Lt(v, hn::Zero(floats)), hn::Mul(v, constant(negative_slope)), v);
  } else if constexpr (Kind == Activation::sigmoid || Kind == Activation::silu) {
    const Floats one = constant(1.0F);
    return hn::Div(Kind == Activation::silu ? v : one, hn::Add(one, exponential(hn::Neg(v))));
  } else if constexpr (Kind == Activation::hardswish) {
    const Floats gate = clamp(hn::Add(v, constant(3.0F)), 0.0F, 6.0F);
    return hn::Mul(hn::Mul(v, gate), constant(1.0F / 6.0F));
  } else if constexpr (Kind == Activation::gelu) {
    return hn::Mul(v, normal_integral(v));
  } else {
    return v;
  }
}

template <Activation Kind>
void activate_row(float* sums, i64 sum_pitch, const float* residual, i64 residual_pitch,
                  const Extents& extents, float negative_slope) {
  const i64 channels = extents[1];
  for (i64 pixel = 0; pixel < extents[4]; ++pixel) {
    for (i64 channel = 0; channel < channels; channel += lanes) {
      float* const place = sums + pixel * sum_pitch + channel;
      Floats v = hn::LoadU(floats, place);
      if (residual != nullptr) {
        v = hn::Add(v, hn::LoadU(floats, residual + pixel * residual_pitch + channel));
      }
      hn::StoreU(activate<Kind>(v, negative_slope), floats, place);
    }
  }
}

void activate_tile(const ConvProblem& problem, const Extents& extents, const Tile& sums,
                   const Tile& residual) {
  using enum Activation;
  constexpr std::array rows{activate_row<none>,       activate_row<relu>,    activate_row<relu6>,
                            activate_row<leaky_relu>, activate_row<sigmoid>, activate_row<silu>,
                            activate_row<hardswish>,  activate_row<gelu>};
  for (i64 n = 0; n < extents[0]; ++n) {
    for (i64 d = 0; d < extents[2]; ++d) {
      for (i64 h = 0; h < extents[3]; ++h) {
        const auto row = [&](const Tile& tile) { return tile.row(d, h) + n * tile.pitches[0]; };
        rows[static_cast<int>(problem.activation)](row(sums), sums.pitches[4], row(residual),
                                                   residual.pitches[4], extents,
                                                   problem.negative_slope);
      }
    }
  }
}

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(activate_tile);

Recipe with_packed_filter(const ConvProblem& problem, i64 words,
                          const std::function<void(const void* w, float* packed)>& pack,
                          const HostTask& convolve) {
  Recipe recipe{"the filter packed ahead"};
  std::vector<Slot> slots = problem.slots;
  slots.push_back(
      recipe.reserve_for_filter(words * word_bytes + cache_line, problem.constant_filter));
  recipe.run_on_host({slots[1], slots.back()},
                     [pack](Addresses at) { pack(at[0], next_cache_line(at[1])); });
  recipe.run_on_host(slots, convolve);
  return recipe;
}

void stage_bias(const ConvProblem& problem, const ConvOperands& at, Range channels, float* to) {
  const i64 lanes = vector_lanes();
  if (!problem.bias.present()) {
    std::fill_n(to, round_up(channels.count, lanes), 0.0F);
    return;
  }
  const i64 stride = problem.bias.strides[0];
  stage({.dtype = problem.bias.dtype,
         .tensor_offset = channels.first * stride,
         .along_lanes = {channels.count, stride, lanes}},
        at.bias, to);
}

void finish_sums(const ConvProblem& problem, const ConvOperands& at, const Box& box,
                 const Tile& sums, float* spare) {
  const Extents extents = extents_of(box);
  Tile residual;
  if (is_tile_already(problem.residual, box[1])) {
    residual = tile_in_place(problem.residual, at.residual, box);
  } else if (problem.residual.present()) {
    residual = Tile::by_pixel(spare, extents);
    stage(problem.residual, at.residual, box, residual);
  }
  if (problem.residual.present() || problem.activation != Activation::none) {
    HWY_DYNAMIC_DISPATCH(activate_tile)(problem, extents, sums, residual);
  }
  store_results(sums, problem.y, at.y, box);
}

}  // namespace stridon::tiles
#endif
