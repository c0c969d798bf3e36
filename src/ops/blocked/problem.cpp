#include "ops/blocked/problem.h"

#include "core/checked.h"
#include "core/layouts.h"
#include "kernel/basics.h"

namespace stridon {

void Operator<ToBlocked>::check(ToBlocked& op, std::span<const Layout> in, std::span<Layout> out) {
  const Layout& x = in[0];
  require(x.present(), "x is missing");
  require(x.rank() >= 2 && x.rank() < max_rank,
          "x has the shape {}, but must be (N, C, spatial) with 2 to {} axes", x.shape,
          max_rank - 1);
  require(op.block >= 1 && op.block <= max_size, "block is {}, but must be from 1 to 2^55",
          op.block);
  Dims shape = x.shape;
  shape[1] = kernel::divide_up(shape[1], op.block);
  shape.push_back(op.block);
  complete_output("y", out[0], Layout::contiguous(x.dtype, shape));
}

void Operator<FromBlocked>::check(FromBlocked& op, std::span<const Layout> in,
                                  std::span<Layout> out) {
  const Layout& y = in[0];
  require(y.present(), "y is missing");
  require(y.rank() >= 3 && y.shape[y.rank() - 1] >= 1,
          "y has the shape {}, but must be (N, blocks, spatial, block) with a positive block",
          y.shape);
  const std::int64_t block = y.shape[y.rank() - 1];
  const std::int64_t most = y.shape[1] * block;
  const std::int64_t least = std::max<std::int64_t>(most - block + 1, 0);
  require(op.channels >= least && op.channels <= most,
          "channels is {}, but {} blocks of {} hold from {} to {}", op.channels, y.shape[1], block,
          least, most);
  Dims shape = without_axis(y.shape, y.rank() - 1);
  shape[1] = op.channels;
  complete_output("x", out[0], Layout::contiguous(y.dtype, shape));
}

}  // namespace stridon
