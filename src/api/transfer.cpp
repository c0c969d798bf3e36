#include "api/transfer.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "api/planning.h"
#include "core/layouts.h"
#include "core/parts.h"
#include "ops/relayout/problem.h"

namespace stridon {
namespace {

/// A checked tensor, and where it is.
struct Side {
  const Endpoint* endpoint;
  std::byte* data;
  Layout layout;

  Backend& backend() const { return endpoint->backend; }
  Stream stream() const { return endpoint->stream; }
  bool on_host() const { return backend().info().target == Target::cpu; }
  std::byte* lowest() const { return data + layout.bytes().begin; }
  Side narrowed(const Part& part) const { return {endpoint, data + part.offset, part.layout}; }
};

/// Memory for one layout, which it holds until the work enqueued so far is done.
struct Stage {
  Stage(const Endpoint& endpoint, const Layout& layout)
      : memory(endpoint.backend.allocate(layout.bytes().size(), endpoint.stream)),
        side{&endpoint, static_cast<std::byte*>(memory.get()) - layout.bytes().begin, layout} {}

  std::shared_ptr<void> memory;
  Side side;
};

RelayoutProblem pair_up(const Layout& src, const Layout& dst) {
  return Operator<Relayout>::lower({}, {&src, 1}, {&dst, 1});
}

/// Without the repeats that a broadcast makes.
Layout distinct(Layout layout) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] == 0) layout.shape[axis] = 1;
  }
  return layout;
}

/// With the same order, directions and broadcasts, but no gaps, from the start of a byte.
Layout packed(const Layout& layout) {
  Layout result = layout.dense_like(layout.dtype, distinct(layout).shape);
  result.shape = layout.shape;
  std::int64_t below = 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] > 0) continue;
    result.strides[axis] *= layout.strides[axis] == 0 ? 0 : -1;
    below -= (layout.shape[axis] - 1) * result.strides[axis];
  }
  if (bits(layout.dtype) == 4) result.first_nibble = static_cast<int>(below % 2);
  return result;
}

/// Whether a plain copy of bytes to or from `wire` is right for a tensor. A destination must own
/// all of its last byte.
bool matches_wire(const Layout& layout, const Layout& wire, bool written) {
  const RelayoutProblem pair = pair_up(wire, layout);
  const bool same_order =
      layout.elements() == 1 ||
      (pair.axes.size() == 1 && pair.axes[0].strides == std::array<std::int64_t, 2>{1, 1});
  const std::int64_t first_bit = (pair.origin[1] + layout.first_nibble) * bits(layout.dtype);
  const std::int64_t length = written ? layout.elements() * bits(layout.dtype) : 0;
  return same_order && (first_bit | length) % 8 == 0;
}

/// How elements cross the bus between the host and a GPU.
struct Route {
  Route(const Side& src, const Side& dst) : wire(packed(src.on_host() ? src.layout : dst.layout)) {
    stages_src = src.on_host() ? !matches_wire(distinct(src.layout), distinct(wire), false)
                               : !matches_wire(src.layout, wire, false);
    stages_dst = !matches_wire(dst.layout, wire, true);
  }

  Layout wire;
  bool stages_src;
  bool stages_dst;
};

void relayout_within(const Side& src, const Side& dst) {
  const Problem problem(Relayout{}, {src.layout}, {dst.layout});
  // Workspace would be a second stage, and the slowest kernel still outruns the bus.
  plan(dst.backend(), problem, choose(problem, dst.backend().info(), {.max_workspace_bytes = 0}))
      .run(dst.stream(), {src.data}, {dst.data});
}

void cross_bus(const Side& src, const Side& dst) {
  if (!src.on_host() && !dst.on_host()) {
    const Endpoint host{backend_of({})};
    const Stage between(host, packed(dst.layout));
    cross_bus(src, between.side);
    cross_bus(between.side, dst);
    return;
  }
  const Route route(src, dst);
  std::optional<Stage> sent;
  std::optional<Stage> received;
  if (route.stages_src) sent.emplace(*src.endpoint, route.wire);
  if (route.stages_dst) received.emplace(*dst.endpoint, route.wire);

  if (sent && src.on_host()) {
    relayout_within({src.endpoint, src.data, distinct(src.layout)},
                    {src.endpoint, sent->side.data, distinct(route.wire)});
  } else if (sent) {
    relayout_within(src, sent->side);
  }
  const Side& gpu = src.on_host() ? dst : src;
  gpu.backend().copy((received ? received->side : dst).lowest(), (sent ? sent->side : src).lowest(),
                     route.wire.bytes().size(), gpu.stream());
  if (received) relayout_within(received->side, dst);
}

std::int64_t staged_bytes(const Side& src, const Side& dst) {
  if (!src.on_host() && !dst.on_host()) return packed(dst.layout).bytes().size();
  const Route route(src, dst);
  return route.stages_src || route.stages_dst ? route.wire.bytes().size() : 0;
}

/// Halves two tensors of one shape along the wire's outermost axis until the pieces are small.
void cross_in_pieces(const Side& src, const Side& dst, std::int64_t staging_bytes) {
  const Layout leader = distinct(src.on_host() ? src.layout : dst.layout);
  if (leader.elements() == 1 || staged_bytes(src, dst) <= staging_bytes) {
    cross_bus(src, dst);
    return;
  }
  const Dims order = memory_order(leader);
  const int axis = static_cast<int>(*std::ranges::find_if(
      order, [&](std::int64_t each) { return leader.shape[static_cast<int>(each)] > 1; }));
  const std::int64_t extent = leader.shape[axis];
  // A power of two keeps the pieces aligned, and most of them of one shape.
  const auto half = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(extent - 1));
  for (const auto& [first, count] : {std::pair{std::int64_t{0}, half}, {half, extent - half}}) {
    cross_in_pieces(src.narrowed(slice_of(src.layout, axis, first, count)),
                    dst.narrowed(slice_of(dst.layout, axis, first, count)), staging_bytes);
  }
}

/// One operand, in the shape of the walk that both share.
Side along_walk(const Side& side, const RelayoutProblem& pair, int operand) {
  Dims shape;
  Dims strides;
  for (const JointAxis<2>& axis : pair.axes) {
    shape.push_back(axis.extent);
    strides.push_back(axis.strides[operand]);
  }
  return side.narrowed(part_of(side.layout, pair.origin[operand], shape, strides));
}

Layout as_placed(const ConstTensor& tensor) {
  Layout layout = tensor.layout;
  layout.alignment = alignment_of(tensor.data, layout);
  return layout;
}

}  // namespace

void transfer(const Endpoint& from, const ConstTensor& src, const Endpoint& to, const Tensor& dst,
              std::int64_t staging_bytes) {
  const Problem problem(Relayout{}, {as_placed(src)}, {as_placed(dst)});
  const Side source{&from, static_cast<std::byte*>(const_cast<void*>(src.data)),
                    problem.inputs()[0]};
  const Side target{&to, static_cast<std::byte*>(dst.data), problem.outputs()[0]};
  if (target.layout.elements() == 0) return;
  require(src.data != nullptr, "relayout: the address of src is null");
  require(dst.data != nullptr, "relayout: the address of dst is null");

  // Work on the stream may still be writing the host's memory, which staging reads at once.
  if (source.on_host()) to.backend.synchronize(to.stream);
  const RelayoutProblem pair = pair_up(source.layout, target.layout);
  if (pair.axes.empty()) {
    cross_bus(source, target);
  } else {
    cross_in_pieces(along_walk(source, pair, 0), along_walk(target, pair, 1), staging_bytes);
  }
  to.backend.synchronize(to.stream);
}

}  // namespace stridon
