// Hopper's wide products. Each wave does its own rows at once, without waiting for its group.

#include <numeric>

#include "core/errors.h"
#include "emulator/scheduler.h"
#include "kernel/numbers.h"
#include "kernel/pipeline.h"
#include "stridon/export.h"

namespace stridon::kernel {
namespace {

struct WideProduct {
  float* sums;
  const u32* left;
  WideOperand right;
  WideForm form;
  bool bfloat;

  float number(u16 bits) const { return bfloat ? widen(BFloat{bits}) : widen(Half{bits}); }

  float right_element(int k, int column) const {
    const int line = form.line_bytes;
    const auto first = static_cast<int>(right.first - aligned_shared_memory());
    const int offset = form.across != 0
                           ? 2 * column / line * right.panel_bytes + k * line + 2 * column % line
                           : column * line + 2 * k;
    return number(
        *reinterpret_cast<const u16*>(aligned_shared_memory() + Swizzle::of(line)(first + offset)));
  }

  static void complete(std::span<void* const> records) {
    const auto lane = [&](int number) -> WideProduct& {
      return *static_cast<WideProduct*>(test::tile_record(records, number));
    };
    const WideProduct& any = lane(0);
    const auto first = any.right.first - aligned_shared_memory();
    require<Error>(
        first % 32 == 0 && first / any.form.line_bytes % 8 == 0 &&
            (any.form.across == 0 || any.right.panel_bytes % (8 * any.form.line_bytes) == 0),
        "a wide product's operand is unaligned");
    float left[16][16];
    for (int i = 0; i < 256; ++i) {
      const int row = i / 16;
      const int k = i % 16;
      const u32 pair = lane(row % 8 * 4 + k % 8 / 2).left[k / 8 * 2 + row / 8];
      left[row][k] = any.number(static_cast<u16>(pair >> (k % 2 * 16)));
    }
    for (int column = 0; column < any.form.columns; ++column) {
      float right[16];
      for (int k = 0; k < 16; ++k) right[k] = any.right_element(k, column);
      for (int row = 0; row < 16; ++row) {
        float& sum =
            lane(row % 8 * 4 + column % 8 / 2).sums[column / 8 * 4 + row / 8 * 2 + column % 2];
        sum = static_cast<float>(
            std::inner_product(std::begin(right), std::end(right), left[row], double{sum}));
      }
    }
  }
};

}  // namespace

STRIDON_API void multiply_wide(float* sums, const u32* left, WideOperand right, WideForm form,
                               bool bfloat) {
  static constexpr test::WaveOperation operation{"a wide product", WideProduct::complete};
  WideProduct record{sums, left, right, form, bfloat};
  test::wait_for_wave(operation, &record);
}

}  // namespace stridon::kernel
