#include "ops/conv/gpu_library.h"

#include <algorithm>

#include "core/layouts.h"
#include "ops/conv/pointwise.h"
#include "ops/relayout/problem.h"
#include "ops/vendor.h"

namespace stridon {
namespace {

Layout dense(const Layout& like, bool last) {
  return (last ? Layout::channels_last : Layout::contiguous)(like.dtype, like.shape);
}

bool is_dense(const Layout& layout, bool last) {
  Layout wanted = dense(layout, last);
  canonicalize(wanted);
  return layout == wanted;
}

/// Where Stridon's own kernels are the faster. Empty if the library's are.
std::string objection_to_library(ConvPass pass, const ConvProblem& p, const DeviceInfo& device) {
  const std::int64_t channels = std::min(p.group_inputs(), p.group_outputs());
  const bool single = p.x.dtype == DType::float32;
  // With no matrix units, gpu_implicit_gemm is level with it or ahead.
  bool wins =
      (!single || p.tf32) && channels >= 32 && (p.group_inputs() | p.group_outputs()) % 8 == 0;
  if (device.hopper && !single) {
    const double products = static_cast<double>(p.y.elements()) * static_cast<double>(p.terms());
    const double products_per_byte = products / static_cast<double>(p.operand_bytes());
    // Without a stride, Hopper's kernels have a halo to share among the taps.
    const bool shares_halo =
        pass != ConvPass::filter && p.taps() > 1 &&
        std::ranges::all_of(p.axes, [](const WindowAxis& a) { return a.stride == 1; });
    // Under a long load the clock falls, and in 2-D the library loses less by it.
    const bool long_load = products > 1e11 && !p.deep();
    const bool wide = (!shares_halo || long_load) && channels >= 256 && is_dense(p.x, true) &&
                      is_dense(p.y, true) && products_per_byte >= 130;
    // Its copy engine reads such planes as they lie, where threads would have to transpose them.
    const std::int64_t plane = p.positions() / p.y.shape[0];
    const bool planar = p.taps() == 1 && p.groups == 1 && channels >= 64 &&
                        p.x.shape[4] == p.y.shape[4] && plane % 8 == 0 && plane > 32 &&
                        is_dense(p.x, false) && is_dense(p.y, false);
    // Few positions leave a stride's halo little to save, for each weight that is written.
    const bool large_filter = pass == ConvPass::filter && p.groups == 1 && channels >= 128 &&
                              p.w.elements() >= 1 << 19 && p.axes[2].stride > 1;
    wins = wins && (wide || planar || large_filter);
  }
  return wins ? "" : "Stridon's own kernels are faster on such a layer";
}

std::int64_t outputs_with(const WindowAxis& a, std::int64_t after) {
  const std::int64_t room = a.before + a.input + after - (a.window - 1) * a.dilation - 1;
  return room < 0 ? 0 : room / a.stride + 1;
}

/// Empty if the library keeps the contract on this problem.
std::string refusal(const ConvProblem& p, const DeviceInfo& device) {
  const bool miopen = device.kind == DeviceKind::hip;
  if (p.bias.present() || p.residual.present() || p.activation != Activation::none) {
    return "it does not promise to keep an epilogue in float32";
  }
  if (p.x.elements() == 0 || p.y.elements() == 0) return "an operand is empty";
  // It may fill the tiles of narrower layers with zeros, by which an inf would reach other sums.
  const std::int64_t channels = std::min(p.group_inputs(), p.group_outputs());
  if (channels < 8) return "there are too few channels to keep an inf or NaN in its place";
  if (p.groups > 1 && (p.group_inputs() | p.group_outputs()) % 64 != 0) {
    return "the groups are too narrow to keep an inf or NaN in its place";
  }
  for (const Layout* layout : {&p.x, &p.w, &p.y}) {
    if (layout->elements() * element_bytes(layout->dtype) >= std::int64_t{1} << 31) {
      return miopen ? "its offsets have 32 bits"
                    : "it has given wrong results on tensors past 2^31 bytes";
    }
  }
  if (device.matrix_cores == MatrixCores::cdna2 && p.x.dtype != DType::float32) {
    return "on this GPU it flushes subnormal numbers of 16 bits";
  }
  if (!fits_32_bits(p.axes)) return "an axis has too many positions";
  for (const WindowAxis& a : p.axes) {
    if (std::max(a.before, a.after) > (a.window - 1) * a.dilation) {
      return "a window lies wholly in padding";
    }
    if (outputs_with(a, a.after) != a.output) return "output_padding is not less than the stride";
    if (miopen && outputs_with(a, a.before) != a.output) return "it pads both ends alike";
  }
  return "";
}

LibraryConv describe(ConvPass pass, const ConvProblem& p, bool last) {
  const auto lowered = [&](Layout layout) {
    if (!p.deep()) layout.shape = without_axis(layout.shape, 2);
    return dense(layout, last);
  };
  LibraryConv conv{
      .pass = pass, .x = lowered(p.x), .w = lowered(p.w), .y = lowered(p.y), .tf32 = p.tf32};
  for (const WindowAxis& a : std::span(p.axes).subspan(p.deep() ? 0 : 1)) {
    conv.stride.push_back(a.stride);
    conv.before.push_back(a.before);
    // More engines take even padding.
    conv.after.push_back(outputs_with(a, a.before) == a.output ? a.before : a.after);
    conv.dilation.push_back(a.dilation);
  }
  return conv;
}

/// A problem with its operands dense in one layout, and the copies that make them so.
struct Staged {
  Staged(ConvPass pass, const ConvProblem& given, bool last, const DeviceInfo& device)
      : problem(given) {
    const auto stage = [&](Layout& layout, Slot& slot, ConvPass writer) {
      if (is_dense(layout, last)) return;
      Layout copy = dense(layout, last);
      canonicalize(copy);
      const Slot place = copies_in.reserve_for_filter(
          copy.bytes().size(), writer == ConvPass::filter && given.constant_filter);
      if (pass == writer) {
        copy_out = relayout_recipe(copy, layout, device);
        written = {place, slot};
      } else {
        copies_in.append(relayout_recipe(layout, copy, device), {slot}, {place});
      }
      layout = copy;
      slot = place;
    };
    stage(problem.x, problem.slots[0], ConvPass::data);
    stage(problem.w, problem.slots[1], ConvPass::filter);
    stage(problem.y, problem.slots[4], ConvPass::forward);
  }

  ConvProblem problem;
  Recipe copies_in;
  Recipe copy_out;
  std::array<Slot, 2> written;  ///< From, and to.
};

void add_recipes(Proposal& proposal, ConvPass pass, const ConvProblem& given, bool last,
                 const DeviceInfo& device, Afterwards afterwards) {
  const Staged staged(pass, given, last, device);
  const std::vector<Slot>& slots = staged.problem.slots;
  LibraryConv conv = describe(pass, given, last);
  conv.max_workspace_bytes = given.workspace_budget();
  for (const LibraryEngine& engine : device.conv_library->engines(conv)) {
    Recipe recipe = staged.copies_in;
    recipe.summary = formatted("{}, channels-{}", engine.summary, last ? "last" : "first");
    recipe.reproducible = engine.reproducible;
    const auto bytes = static_cast<std::int64_t>(engine.workspace_bytes);
    recipe.call_library({slots[0], slots[1], slots[4], bytes == 0 ? Slot{} : recipe.reserve(bytes)},
                        engine.call);
    if (afterwards != nullptr) afterwards(recipe, staged.problem);
    recipe.append(staged.copy_out, {staged.written[0]}, {staged.written[1]});
    if (recipe.workspace_bytes <= given.workspace_budget()) {
      proposal.recipes.push_back(std::move(recipe));
    }
  }
}

/// Whether each is channels-last, best first.
std::vector<bool> layouts_to_try(const ConvProblem& p, const DeviceInfo& device) {
  // MIOpen has fast solutions for some problems in only one layout, and the tuner will tell.
  if (device.kind == DeviceKind::hip) return {is_channels_last(p.y), !is_channels_last(p.y)};
  if (is_channels_last(p.y)) return {true};
  // For matrix units it would transpose the tensors itself, more slowly than a relayout does.
  if (p.x.dtype == DType::float32 && !p.tf32) return {false};
  return {p.taps() > 1, p.taps() == 1};
}

}  // namespace

Proposal library_proposal(ConvPass pass, const ConvProblem& forward, const DeviceInfo& device,
                          Afterwards afterwards) {
  if (device.conv_library == nullptr) {
    return {.objection = device.kind == DeviceKind::hip ? "only a real GPU can ask it"
                                                        : "it is switched off"};
  }
  const ConvProblem problem = pass != ConvPass::data && forward.taps() > 1
                                  ? as_pointwise(forward).value_or(forward)
                                  : forward;
  if (const std::string reason = refusal(problem, device); !reason.empty())
    return {.objection = reason};
  const auto list = [=] {
    Proposal proposal;
    std::string failure = "it has no engine that keeps the contract";
    for (const bool last : layouts_to_try(problem, device)) {
      try {
        add_recipes(proposal, pass, problem, last, device, afterwards);
      } catch (const Error& error) {
        failure = error.what();
      }
    }
    return proposal.recipes.empty() ? Proposal{.objection = failure} : proposal;
  };
  if (device.kind == DeviceKind::hip) return unproven(list);
  return {.objection = objection_to_library(pass, problem, device), .deferred = list};
}

}  // namespace stridon
