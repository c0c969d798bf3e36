// Loads and stores that convert between a tensor's elements and a vector of 32-bit words.

#if defined(STRIDON_OPS_CPU_WORDS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef STRIDON_OPS_CPU_WORDS_INL_H_
#undef STRIDON_OPS_CPU_WORDS_INL_H_
#else
#define STRIDON_OPS_CPU_WORDS_INL_H_
#endif

#include <cstring>
#include <type_traits>

#include "ops/cpu_vectors-inl.h"

// Highway's own emulation of float16 neither rounds nor keeps inf and NaN in every version.
#undef STRIDON_NATIVE_HALF
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)) || \
    (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128)
#define STRIDON_NATIVE_HALF 1
#else
#define STRIDON_NATIVE_HALF 0
#endif

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {

using kernel::BFloat;
using kernel::Half;

inline constexpr hn::Rebind<std::uint16_t, FloatTag> shorts;
using Shorts = hn::Vec<decltype(shorts)>;

HWY_INLINE Ints int_bits(Floats v) { return hn::BitCast(ints, v); }
HWY_INLINE Ints splat(i32 value) { return hn::Set(ints, value); }

HWY_INLINE Floats widen_half(Shorts bits) {
#if STRIDON_NATIVE_HALF
  return hn::PromoteTo(floats, hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), bits));
#else
  const Ints wide = hn::PromoteTo(ints, bits);
  const Ints magnitude = hn::And(wide, splat(0x7fff));
  const Ints shifted = hn::ShiftLeft<13>(magnitude);
  const Floats subnormal = hn::Mul(hn::ConvertTo(floats, magnitude), hn::Set(floats, 0x1p-24F));
  Ints result = hn::Add(shifted, splat(112 << 23));
  result = hn::IfThenElse(hn::Lt(magnitude, splat(0x400)), int_bits(subnormal), result);
  result =
      hn::IfThenElse(hn::Gt(magnitude, splat(0x7bff)), hn::Or(shifted, splat(0x7f800000)), result);
  return hn::BitCast(floats, hn::Or(result, hn::ShiftLeft<16>(hn::Xor(wide, magnitude))));
#endif
}

/// Drops the low `Dropped` bits, rounding to nearest even.
template <int Dropped>
HWY_INLINE Words round_off(Words bits) {
  const Words odd = hn::And(hn::ShiftRight<Dropped>(bits), hn::Set(words, 1));
  const Words below_half = hn::Set(words, (1U << (Dropped - 1)) - 1);
  return hn::ShiftRight<Dropped>(hn::Add(hn::Add(bits, below_half), odd));
}

HWY_INLINE Shorts round_to_half(Floats value) {
#if STRIDON_NATIVE_HALF
  return hn::BitCast(shorts, hn::DemoteTo(hn::Rebind<hwy::float16_t, FloatTag>(), value));
#else
  const Ints magnitude = int_bits(hn::Abs(value));
  const Words rebased = hn::BitCast(words, hn::Sub(magnitude, splat(112 << 23)));
  // The last place of 0.5 is a subnormal half's, so the addition does the rounding.
  const Ints subnormal =
      hn::And(int_bits(hn::Add(hn::Abs(value), hn::Set(floats, 0.5F))), splat(0x7ff));
  Ints result = hn::Min(hn::BitCast(ints, round_off<13>(rebased)), splat(0x7c00));
  result = hn::IfThenElse(hn::Lt(magnitude, splat(0x38800000)), subnormal, result);
  result = hn::Or(result, hn::And(hn::ShiftRight<16>(int_bits(value)), splat(0x8000)));
  result = hn::IfThenElse(hn::Gt(magnitude, splat(0x7f800000)), splat(0x7fff), result);
  return hn::DemoteTo(shorts, result);
#endif
}

HWY_INLINE Shorts round_to_bfloat(Floats value) {
  const Ints rounded = hn::BitCast(ints, round_off<16>(hn::BitCast(words, value)));
  const auto is_number = hn::RebindMask(ints, hn::Eq(value, value));
  return hn::TruncateTo(shorts,
                        hn::BitCast(words, hn::IfThenElse(is_number, rounded, splat(0x7fff))));
}

/// The type that Highway moves an element of type T as.
template <class T>
using Stored = std::conditional_t<kernel::is_16_bit_float<T>, std::uint16_t, T>;

/// Loads the first `count` lanes, or all if `Whole`, and reads nothing after them.
template <bool Whole, class Tag>
HWY_INLINE hn::Vec<Tag> load_first(Tag tag, const hn::TFromD<Tag>* from, i64 count) {
  if constexpr (Whole) {
    return hn::LoadU(tag, from);
  } else if constexpr (HWY_MEM_OPS_MIGHT_FAULT) {
    if (count == lanes) return hn::LoadU(tag, from);
    hn::TFromD<Tag> copy[lanes]{};
    std::memcpy(copy, from, count * sizeof *from);
    return hn::LoadU(tag, copy);
  } else {
    return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
  }
}

template <bool Whole, class Tag>
HWY_INLINE void store_first(hn::Vec<Tag> v, Tag tag, hn::TFromD<Tag>* to, i64 count) {
  if constexpr (Whole) {
    hn::StoreU(v, tag, to);
  } else if constexpr (HWY_MEM_OPS_MIGHT_FAULT || !HWY_ARCH_X86) {
    if (count == lanes) return hn::StoreU(v, tag, to);
    hn::TFromD<Tag> copy[lanes];
    hn::StoreU(v, tag, copy);
    std::memcpy(to, copy, count * sizeof *to);
  } else {
    hn::BlendedStore(v, hn::FirstN(tag, count), tag, to);
  }
}

/// An index that 32 bits cannot hold becomes -1.
inline HWY_NOINLINE Ints load_some_indices(const i64* from, i64 count) {
  HWY_ALIGN i32 narrow[lanes]{};
  for (i64 i = 0; i < count; ++i) narrow[i] = from[i] >> 32 == 0 ? static_cast<i32>(from[i]) : -1;
  return hn::Load(ints, narrow);
}

inline HWY_NOINLINE void store_some_indices(Ints v, i64* to, i64 count) {
  HWY_ALIGN i32 narrow[lanes];
  hn::Store(v, ints, narrow);
  for (i64 i = 0; i < count; ++i) to[i] = narrow[i];
}

#if HWY_TARGET == HWY_SCALAR || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
HWY_INLINE Ints load_indices(const i64* from) { return load_some_indices(from, lanes); }
HWY_INLINE void store_indices(Ints v, i64* to) { store_some_indices(v, to, lanes); }
#else
inline constexpr hn::Repartition<i64, FloatTag> longs;

HWY_INLINE Ints load_indices(const i64* from) {
  const Ints first = hn::BitCast(ints, hn::LoadU(longs, from));
  const Ints second = hn::BitCast(ints, hn::LoadU(longs, from + lanes / 2));
  const auto fits = hn::Eq(hn::ConcatOdd(ints, second, first), hn::Zero(ints));
  return hn::IfThenElse(fits, hn::ConcatEven(ints, second, first), splat(-1));
}

HWY_INLINE void store_indices(Ints v, i64* to) {
  const hn::Half<IntTag> half;
  hn::StoreU(hn::PromoteTo(longs, hn::LowerHalf(half, v)), longs, to);
  hn::StoreU(hn::PromoteTo(longs, hn::UpperHalf(half, v)), longs, to + lanes / 2);
}
#endif

/// The words, whatever they mean, travel as floats.
template <bool Whole = true, class T>
HWY_INLINE Floats load_words(const T* from, i64 count = lanes) {
  if constexpr (std::is_same_v<T, i64>) {
    return hn::BitCast(floats, Whole ? load_indices(from) : load_some_indices(from, count));
  } else {
    const auto raw = load_first<Whole>(hn::Rebind<Stored<T>, FloatTag>(),
                                       reinterpret_cast<const Stored<T>*>(from), count);
    if constexpr (std::is_same_v<T, Half>) {
      return widen_half(raw);
    } else if constexpr (std::is_same_v<T, BFloat>) {
      return hn::BitCast(floats, hn::ShiftLeft<16>(hn::PromoteTo(words, raw)));
    } else if constexpr (sizeof(T) < 4) {
      return hn::BitCast(floats, hn::PromoteTo(ints, raw));
    } else {
      return hn::BitCast(floats, raw);
    }
  }
}

template <bool Whole = true, class T>
HWY_INLINE void store_words(Floats v, T* to, i64 count = lanes) {
  if constexpr (std::is_same_v<T, i64>) {
    Whole ? store_indices(int_bits(v), to) : store_some_indices(int_bits(v), to, count);
  } else {
    const hn::Rebind<Stored<T>, FloatTag> tag;
    auto* const raw = reinterpret_cast<Stored<T>*>(to);
    if constexpr (std::is_same_v<T, Half>) {
      store_first<Whole>(round_to_half(v), tag, raw, count);
    } else if constexpr (std::is_same_v<T, BFloat>) {
      store_first<Whole>(round_to_bfloat(v), tag, raw, count);
    } else if constexpr (sizeof(T) < 4) {
      store_first<Whole>(hn::DemoteTo(tag, int_bits(v)), tag, raw, count);
    } else {
      store_first<Whole>(hn::BitCast(tag, v), tag, raw, count);
    }
  }
}

}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
