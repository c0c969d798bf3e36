// The end of every CPU convolution, applied to a tile of float32 sums while it is in cache.

#include "ops/conv/cpu_epilogue.h"

#include <algorithm>

#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu_epilogue.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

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
