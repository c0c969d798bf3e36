// Where each value of a graph lies, and in what order.

#pragma once

#include <vector>

#include "network/graph.h"

namespace stridon::network {

/// Absent, if its layout is.
struct Place {
  Layout layout{};
  /// An input or output of the network; workspace, for the buffer `index`; or null, for `constant`.
  Slot slot{};
  std::shared_ptr<void> constant{};

  Place view(const View& view) const;
};

/// A layer that has work to do, with its operands.
struct PlacedLayer {
  Action action;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  std::vector<const Node*> nodes;
};

struct Placement {
  std::vector<PlacedLayer> layers;
  std::vector<std::int64_t> buffer_bytes;
};

/// Convolutions write channels-last, and other layers keep their input's order. Views take no
/// work, and nor does a concatenation or a copy whose source can be written where it is wanted.
Placement place(const Graph& graph, const std::vector<Layout>& inputs,
                const std::vector<Layout>& outputs);

/// Offsets in one block of memory, at which buffers that are needed together do not overlap.
struct Arena {
  std::vector<std::int64_t> offsets;
  std::int64_t bytes = 0;

  /// Adds a buffer that overlaps no other, and returns its offset.
  std::int64_t append(std::int64_t size);
};

/// `uses` holds the buffers that each step touches.
Arena plan_arena(const std::vector<std::int64_t>& buffer_bytes,
                 const std::vector<std::vector<int>>& uses);

}  // namespace stridon::network
