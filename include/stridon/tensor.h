#pragma once

#include <type_traits>

#include "stridon/device.h"
#include "stridon/layout.h"

namespace stridon {

/// A view of the caller's memory. `{}` stands for an optional operand that is absent.
template <class Void>
struct BasicTensor {
  Void* data = nullptr;  ///< The address of element (0, ..., 0).
  Layout layout{};
  Device device{};

  // NOLINTNEXTLINE(google-explicit-constructor): converts as a pointer does.
  operator BasicTensor<const void>() const
    requires(!std::is_const_v<Void>)
  {
    return {data, layout, device};
  }
};

using Tensor = BasicTensor<void>;
using ConstTensor = BasicTensor<const void>;

}  // namespace stridon
