// Registers hold the sums of a few pixels by a few vectors of output channels. Each term loads
// those vectors of the filter, and multiplies them by one broadcast element for each pixel. For dot
// products, x gives a whole vector too, and the lanes of each sum are added at the end.

#include "ops/conv/cpu_product.h"

#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu_product.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

constexpr int max_vectors = vector_registers / 8;
// Each pixel's address takes a general register.
constexpr int max_pixels = 10;

HWY_INLINE const float* start_of(const Product& product, const PixelOffsets& pixel) {
  return product.bias != nullptr ? product.bias : product.sums + pixel.sums;
}

template <int Pixels, int Vectors, bool Dots>
HWY_NOINLINE void multiply_block(const Product& product, const PixelOffsets* pixels) {
  Floats sums[Pixels][Vectors];
  const float* x[Pixels];
  STRIDON_IN_REGISTERS
  for (int p = 0; p < Pixels; ++p) {
    x[p] = product.x + pixels[p].x;
    const float* const start = start_of(product, pixels[p]);
    STRIDON_IN_REGISTERS
    for (i64 v = 0; v < Vectors; ++v) {
      sums[p][v] = Dots ? hn::Zero(floats) : hn::LoadU(floats, start + v * lanes);
    }
  }
  const float* panel = product.panel;
  for (const i64 term : product.terms) {
    Floats weights[Vectors];
    STRIDON_IN_REGISTERS
    for (int v = 0; v < Vectors; ++v, panel += lanes) weights[v] = hn::Load(floats, panel);
    STRIDON_IN_REGISTERS
    for (int p = 0; p < Pixels; ++p) {
      const Floats element = Dots ? hn::Load(floats, x[p] + term) : hn::Set(floats, x[p][term]);
      STRIDON_IN_REGISTERS
      for (int v = 0; v < Vectors; ++v) sums[p][v] = hn::MulAdd(element, weights[v], sums[p][v]);
    }
  }
  STRIDON_IN_REGISTERS
  for (int p = 0; p < Pixels; ++p) {
    float* const to = product.sums + pixels[p].sums;
    const float* const start = start_of(product, pixels[p]);
    STRIDON_IN_REGISTERS
    for (i64 v = 0; v < Vectors; ++v) {
      if constexpr (Dots) {
        to[v] = start[v] + hn::GetLane(hn::SumOfLanes(floats, sums[p][v]));
      } else {
        hn::StoreU(sums[p][v], floats, to + v * lanes);
      }
    }
  }
}

template <int Vectors, bool Dots>
void multiply_blocks(const Product& product) {
  if constexpr (Vectors > 1) {
    if (product.vectors < Vectors) return multiply_blocks<Vectors - 1, Dots>(product);
  }
  constexpr int full = kernel::min(vector_registers * 3 / 4 / Vectors, max_pixels);
  // Blocks that are one pixel short use up the remainder at nearly full speed.
  for (std::span pixels = product.pixels; !pixels.empty();) {
    if (Dots ? pixels.size() >= full : pixels.size() % full == 0) {
      multiply_block<full, Vectors, Dots>(product, pixels.data());
      pixels = pixels.subspan(full);
    } else if (!Dots && pixels.size() >= full - 1) {
      multiply_block<full - 1, Vectors, Dots>(product, pixels.data());
      pixels = pixels.subspan(full - 1);
    } else {
      multiply_block<1, Vectors, Dots>(product, pixels.data());
      pixels = pixels.subspan(1);
    }
  }
}

void multiply_panel(const Product& product) { multiply_blocks<max_vectors, false>(product); }
void multiply_dots(const Product& product) { multiply_blocks<max_vectors, true>(product); }
int panel_width() { return max_vectors * lanes; }

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(multiply_panel);
HWY_EXPORT(multiply_dots);
HWY_EXPORT(panel_width);

int panel_channels() { return HWY_DYNAMIC_DISPATCH(panel_width)(); }
void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_panel)(product); }
void multiply_by_dots(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_dots)(product); }
int max_dot_channels() { return panel_channels() / vector_lanes(); }

}  // namespace stridon::tiles
#endif
