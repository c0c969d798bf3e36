// Registers hold the sums of a few pixels by a few vectors of output channels. Each term loads
// those vectors of the filter, and multiplies them by one broadcast element for each pixel.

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

template <int Pixels, int Vectors>
HWY_NOINLINE void multiply_block(const Product& product, const PixelOffsets* pixels) {
  Floats sums[Pixels][Vectors];
  const float* x[Pixels];
  STRIDON_IN_REGISTERS
  for (int p = 0; p < Pixels; ++p) {
    x[p] = product.x + pixels[p].x;
    const float* const start =
        product.bias != nullptr ? product.bias : product.sums + pixels[p].sums;
    STRIDON_IN_REGISTERS
    for (i64 v = 0; v < Vectors; ++v) sums[p][v] = hn::LoadU(floats, start + v * lanes);
  }
  const float* panel = product.panel;
  for (const i64 term : product.terms) {
    Floats weights[Vectors];
    STRIDON_IN_REGISTERS
    for (int v = 0; v < Vectors; ++v, panel += lanes) weights[v] = hn::Load(floats, panel);
    STRIDON_IN_REGISTERS
    for (int p = 0; p < Pixels; ++p) {
      const Floats element = hn::Set(floats, x[p][term]);
      STRIDON_IN_REGISTERS
      for (int v = 0; v < Vectors; ++v) sums[p][v] = hn::MulAdd(element, weights[v], sums[p][v]);
    }
  }
  STRIDON_IN_REGISTERS
  for (int p = 0; p < Pixels; ++p) {
    float* const to = product.sums + pixels[p].sums;
    STRIDON_IN_REGISTERS
    for (i64 v = 0; v < Vectors; ++v) hn::StoreU(sums[p][v], floats, to + v * lanes);
  }
}

template <int Vectors>
void multiply_blocks(const Product& product) {
  if constexpr (Vectors > 1) {
    if (product.vectors < Vectors) return multiply_blocks<Vectors - 1>(product);
  }
  constexpr int full = kernel::min(vector_registers * 3 / 4 / Vectors, max_pixels);
  // Blocks that are one pixel short use up the remainder at nearly full speed.
  for (std::span pixels = product.pixels; !pixels.empty();) {
    if (pixels.size() % full == 0) {
      multiply_block<full, Vectors>(product, pixels.data());
      pixels = pixels.subspan(full);
    } else if (pixels.size() >= full - 1) {
      multiply_block<full - 1, Vectors>(product, pixels.data());
      pixels = pixels.subspan(full - 1);
    } else {
      multiply_block<1, Vectors>(product, pixels.data());
      pixels = pixels.subspan(1);
    }
  }
}

}  // namespace

void multiply_panel(const Product& product) { multiply_blocks<max_vectors>(product); }
int panel_width() { return max_vectors * lanes; }

}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {

HWY_EXPORT(multiply_panel);
HWY_EXPORT(panel_width);

int panel_channels() { return HWY_DYNAMIC_DISPATCH(panel_width)(); }
void multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_panel)(product); }

}  // namespace stridon::tiles
#endif
