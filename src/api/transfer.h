// Relayout from one device to another.

#pragma once

#include "device/backend.h"
#include "stridon/tensor.h"

namespace stridon {

struct Endpoint {
  Backend& backend;
  Stream stream{};
};

inline constexpr std::int64_t usual_staging_bytes = 32 << 20;

/// Copies `src` on one backend to `dst` on another, after the work on both streams, and waits. At
/// least one is a GPU. The tensors' own `device` is not read.
///
/// Only elements cross the bus, packed in the host's memory order, so the GPU does any permutation.
/// A side that does not already hold them so is staged, `staging_bytes` at a time, or all at once
/// if the two shapes have no axes in common.
void transfer(const Endpoint& from, const ConstTensor& src, const Endpoint& to, const Tensor& dst,
              std::int64_t staging_bytes = usual_staging_bytes);

}  // namespace stridon
