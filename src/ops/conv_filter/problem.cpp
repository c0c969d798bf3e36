#include "ops/conv_filter/problem.h"

namespace stridon {

void Operator<ConvBackwardFilter>::check(ConvBackwardFilter& op, std::span<const Layout> in,
                                         std::span<Layout> out) {
  require(out[0].present(), "dw must be given, for the filter's shape");
  check_conv_gradient(op.forward, in[0], in[1], out[0], {"x", "dw"});
}

FilterProblem Operator<ConvBackwardFilter>::lower(const ConvBackwardFilter& op,
                                                  std::span<const Layout> in,
                                                  std::span<const Layout> out) {
  return {lower_conv(op.forward, window_axes(op.forward, in[1], out[0]),
                     std::array{in[1], out[0], Layout{}, Layout{}}, in[0],
                     {Slot::input(1), Slot::output(0), {}, {}, Slot::input(0)})};
}

}  // namespace stridon
