#include "ops/cpu_panels.h"

#include <vector>

#include "ops/cpu_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu_panels.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "ops/cpu_words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::tiles::HWY_NAMESPACE {
namespace {

// The last vector of a row overlaps the one before, so no access is partial.

template <class T>
void load_rows(const Panel panel, float* to) {
  const i64 count = panel.columns;
  for (i64 row = 0; row < panel.rows; ++row, to += count) {
    const T* const from = static_cast<const T*>(panel.data) + row * panel.row_stride;
    if (count >= lanes && panel.column_stride == 1) {
      for (i64 i = 0; i < count - lanes; i += lanes) store_words(load_words(from + i), to + i);
      store_words(load_words(from + count - lanes), to + count - lanes);
    } else if (count >= lanes && panel.column_stride == 0) {
      const Floats value = hn::Set(floats, kernel::widen(*from));
      for (i64 i = 0; i < count - lanes; i += lanes) store_words(value, to + i);
      store_words(value, to + count - lanes);
    } else {
      for (i64 i = 0; i < count; ++i) to[i] = kernel::widen(from[i * panel.column_stride]);
    }
  }
}

template <class T>
void store_rows(const float* from, const Panel panel) {
  const i64 count = panel.columns;
  for (i64 row = 0; row < panel.rows; ++row, from += count) {
    T* const to = static_cast<T*>(panel.data) + row * panel.row_stride;
    if (count >= lanes && panel.column_stride == 1) {
      for (i64 i = 0; i < count - lanes; i += lanes) store_words(load_words(from + i), to + i);
      store_words(load_words(from + count - lanes), to + count - lanes);
    } else {
      for (i64 i = 0; i < count; ++i) to[i * panel.column_stride] = kernel::narrow<T>(from[i]);
    }
  }
}

void load_floats(const Panel& panel, float* to) {
  if (panel.dtype == DType::float32) return load_rows<float>(panel, to);
  return panel.dtype == DType::float16 ? load_rows<Half>(panel, to) : load_rows<BFloat>(panel, to);
}

void store_floats(const float* from, const Panel& panel) {
  if (panel.dtype == DType::float32) return store_rows<float>(from, panel);
  return panel.dtype == DType::float16 ? store_rows<Half>(from, panel)
                                       : store_rows<BFloat>(from, panel);
}

}  // namespace
}  // namespace stridon::tiles::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::tiles {
namespace {

Panel with_long_rows(Panel panel) {
  if (panel.row_stride == panel.columns * panel.column_stride) {
    panel.columns *= panel.rows;
    panel.rows = 1;
  }
  return panel;
}

/// Calls `move(element, place in the buffer)` for each element.
template <class Move>
void move_integers(const Panel panel, const Move& move) {
  with_integer_type(panel.dtype, [panel, move]<class T>(T) {
    const i64 count = panel.columns;
    const i64 stride = panel.column_stride;
    for (i64 row = 0; row < panel.rows; ++row) {
      T* const elements = static_cast<T*>(panel.data) + row * panel.row_stride;
      if (stride == 1) {  // The compiler vectorises this case.
        for (i64 i = 0; i < count; ++i) move(elements[i], row * count + i);
      } else {
        for (i64 i = 0; i < count; ++i) move(elements[i * stride], row * count + i);
      }
    }
  });
}

template <class Wide>
void load_integers(const Panel& panel, Wide* to) {
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers.
  move_integers(with_long_rows(panel), [to](auto from, i64 i) { to[i] = static_cast<Wide>(from); });
}

template <class Wide>
void store_integers(const Wide* from, const Panel& panel) {
  move_integers(with_long_rows(panel),
                [from]<class T>(T& to, i64 i) { to = static_cast<T>(from[i]); });
}

}  // namespace

HWY_EXPORT(load_floats);
HWY_EXPORT(store_floats);

void load_panel(const Panel& panel, float* to) {
  HWY_DYNAMIC_DISPATCH(load_floats)(with_long_rows(panel), to);
}

void store_panel(const float* from, const Panel& panel) {
  HWY_DYNAMIC_DISPATCH(store_floats)(from, with_long_rows(panel));
}

void load_panel(const Panel& panel, i32* to) { load_integers(panel, to); }
void load_panel(const Panel& panel, i64* to) { load_integers(panel, to); }
void store_panel(const i32* from, const Panel& panel) { store_integers(from, panel); }
void store_panel(const i64* from, const Panel& panel) { store_integers(from, panel); }

std::byte* panel_memory(i64 bytes) {
  thread_local std::vector<std::byte> memory;
  if (std::ssize(memory) < bytes + cache_line) memory.resize(bytes + cache_line);
  return reinterpret_cast<std::byte*>(next_cache_line(memory.data()));
}

}  // namespace stridon::tiles
#endif
