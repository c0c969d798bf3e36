#include "core/layouts.h"
#include "ops/launch.h"
#include "ops/relayout/gpu_general_kernel.h"
#include "ops/relayout/problem.h"

namespace stridon {

Proposal gpu_general(const RelayoutProblem& problem, const DeviceInfo& /*device*/) {
  const Layout& src = problem.src;
  const Layout& dst = problem.dst;
  const int part_bits = std::min({bits(src.dtype), 8 * src.alignment, 8 * dst.alignment});
  const Kernel kernel{"ops/relayout/gpu_general_kernel.h", "relayout_general",
                      template_arguments(part_bits, bits(src.dtype) / part_bits,
                                         index_type(fits_32_bits(src) && fits_32_bits(dst)))};
  Recipe recipe{"a thread for each element"};
  for (int nibble = 0; nibble < (part_bits == 4 ? 2 : 1); ++nibble) {
    const kernel::ElementCopy args{walk_of(row_major_walk(src)),
                                   walk_of(row_major_walk(dst)),
                                   src.elements(),
                                   src.first_nibble,
                                   dst.first_nibble,
                                   nibble};
    recipe.launch(kernel, {blocks_for(args.count, kernel.threads)}, args,
                  {Slot::input(0), Slot::output(0)});
  }
  return {{recipe}};
}

}  // namespace stridon
