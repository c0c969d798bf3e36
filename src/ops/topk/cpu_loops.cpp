#include "ops/topk/cpu_loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "ops/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/topk/cpu_loops.cpp"
#include <hwy/foreach_target.h>
// The rest of Highway must follow foreach_target.h.
#include <hwy/highway.h>

#include "ops/topk/cpu_order-inl.h"
#include "ops/topk/cpu_scan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stridon::topk_cpu::HWY_NAMESPACE {

template <class K, class T>
constexpr ElementLoops<K> element_loops() {
  if constexpr (sizeof(kernel::Key<T>) == sizeof(K)) {
    return {to_keys<K, T>, group_maxima<K, T>, find_best<K, T>};
  } else {
    return {to_keys_singly<K, T>, nullptr, nullptr};
  }
}

template <class K>
constexpr KeyLoops<K> key_loops{element_loops<K, K>(), find<K>, keep<K>,  bracket<K>, select<K>,
                                partition<K>,          sort<K>, insert<K>};

template <class K>
Loops<K> loops_for(DType dtype) {
  return {with_number_type(dtype, []<class T>(T) { return element_loops<K, T>(); }), &key_loops<K>};
}

Loops<std::int32_t> narrow_loops(DType dtype) { return loops_for<std::int32_t>(dtype); }
Loops<std::int64_t> wide_loops(DType dtype) { return loops_for<std::int64_t>(dtype); }

}  // namespace stridon::topk_cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stridon::topk_cpu {

HWY_EXPORT(narrow_loops);
HWY_EXPORT(wide_loops);

template <>
Loops<std::int32_t> loops_for(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(narrow_loops)(dtype);
}

template <>
Loops<std::int64_t> loops_for(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(wide_loops)(dtype);
}

}  // namespace stridon::topk_cpu
#endif
