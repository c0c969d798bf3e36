#pragma once

#include <cstdint>

#include "stridon/layout.h"

namespace stridon {

/// The exact question is NP-hard, so a contrived set of strides can leave it undecided.
enum class Overlap : std::uint8_t { no, yes, undecided };

/// Whether two indices of `layout` name one element.
Overlap self_overlap(const Layout& layout);

/// Whether two views share any bits. Interleaved views, such as odd and even columns, do not.
Overlap overlap(const void* a, const Layout& a_layout, const void* b, const Layout& b_layout);

}  // namespace stridon
