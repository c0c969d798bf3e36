#include "conformance/placement.h"

#include <algorithm>
#include <cstring>

#include "emulator/sanitizer.h"
#include "kernel/basics.h"

namespace stridon::test {
namespace {

constexpr std::int64_t guard_bytes = 512;

int shift_of(std::int64_t nibble) { return nibble % 2 == 0 ? 0 : 4; }

}  // namespace

Placement::Placement(const Layout& layout)
    : layout_(layout),
      origin_(guard_bytes + layout.alignment - layout.bytes().begin),
      element_bits_(kernel::round_up<std::int64_t>(origin_ + layout.bytes().end + guard_bytes, 8)) {
  const int width = bits(layout.dtype) / 4;
  std::array<std::int64_t, max_rank> position{};
  std::int64_t nibble = 2 * origin_ + layout.first_nibble;
  int outer_axes = layout.rank();
  std::int64_t run_length = 1;
  while (outer_axes > 0 && layout.strides[outer_axes - 1] == run_length) {
    run_length *= layout.shape[--outer_axes];
  }
  for (std::int64_t left = layout.elements(); left > 0; left -= run_length) {
    runs_.push_back({nibble, run_length * width});
    for (int axis = outer_axes - 1; axis >= 0; --axis) {
      nibble += layout.strides[axis] * width;
      if (++position[axis] < layout.shape[axis]) break;
      nibble -= layout.shape[axis] * layout.strides[axis] * width;
      position[axis] = 0;
    }
  }
  for (const Run& run : runs_) {
    if (width > 1) {
      std::memset(&element_bits_[run.first / 2], 0xff, run.count / 2);
      continue;
    }
    for (std::int64_t i = run.first; i < run.first + run.count; ++i) {
      element_bits_[i / 2] |= 0xf << shift_of(i);
    }
  }
}

Image Placement::blank(std::uint8_t poison) const {
  Image image(element_bits_.size(), poison);
  return image;
}

Image Placement::scatter(const Values& values, std::uint8_t poison) const {
  Image image = blank(poison);
  const bool nibbles = bits(layout_.dtype) == 4;
  const std::uint8_t* from = values.at(0);
  for (const Run& run : runs_) {
    if (!nibbles) {
      std::memcpy(&image[run.first / 2], from, run.count / 2);
      from += run.count / 2;
      continue;
    }
    for (std::int64_t i = run.first; i < run.first + run.count; ++i) {
      image[i / 2] = (image[i / 2] & ~(0xf << shift_of(i))) | ((*from++ & 0xf) << shift_of(i));
    }
  }
  return image;
}

Values Placement::gather(const Image& image) const {
  if (!layout_.present()) return {};
  Values values(layout_.dtype, layout_.shape);
  const bool nibbles = bits(layout_.dtype) == 4;
  std::uint8_t* to = values.at(0);
  for (const Run& run : runs_) {
    if (!nibbles) {
      std::memcpy(to, &image[run.first / 2], run.count / 2);
      to += run.count / 2;
      continue;
    }
    for (std::int64_t i = run.first; i < run.first + run.count; ++i) {
      *to++ = (image[i / 2] >> shift_of(i)) & 0xf;
    }
  }
  return values;
}

std::optional<std::int64_t> Placement::find_stray_write(const Image& image,
                                                        std::uint8_t poison) const {
  const auto* const words = reinterpret_cast<const std::uint64_t*>(image.data());
  const auto* const masks = reinterpret_cast<const std::uint64_t*>(element_bits_.data());
  for (std::int64_t i = 0; i < std::ssize(image) / 8; ++i) {
    const std::uint64_t stray = (words[i] ^ (poison * 0x0101010101010101UL)) & ~masks[i];
    if (stray != 0) return 8 * i + __builtin_ctzl(stray) / 8 - origin_;
  }
  return std::nullopt;
}

void Placement::forbid_gaps(const void* allocation) const {
  if (!sanitized) return;
  const auto* const start = static_cast<const std::uint8_t*>(allocation);
  const auto* const masks = reinterpret_cast<const std::uint64_t*>(element_bits_.data());
  for (std::int64_t i = 0; i < std::ssize(element_bits_) / 8; ++i) {
    const int tail = masks[i] == 0 ? 8 : __builtin_clzl(masks[i]) / 8;
    if (tail != 0) forbid_access(start + 8 * (i + 1) - tail, tail);
  }
}

std::optional<std::int64_t> first_difference(const std::uint8_t* a, const std::uint8_t* b,
                                             std::int64_t bytes) {
  if (bytes == 0 || std::memcmp(a, b, bytes) == 0) return std::nullopt;
  return std::mismatch(a, a + bytes, b).first - a;
}

}  // namespace stridon::test
