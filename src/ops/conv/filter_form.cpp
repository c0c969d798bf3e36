#include "ops/conv/filter_form.h"

#include "core/layouts.h"
#include "ops/conv/gpu_operands.h"
#include "ops/launch.h"

namespace stridon {
namespace {

constexpr int widest_panel = 64;
constexpr std::int64_t most_positions = std::int64_t{1} << 29;

std::int64_t folded_row(const ConvProblem& problem) {
  return power_of_two(problem.group_inputs()) * problem.w.shape[4];
}

/// With a line for each position on `axis`, whose stride is positive.
FilterLines lines_along(const ConvProblem& problem, int axis) {
  const Layout& w = problem.w;
  const Layout::ByteRange bytes = w.bytes();
  return {problem.slots[1] + bytes.begin,
          w.shape[axis] / problem.groups,
          w.strides[axis],
          bytes.size() / 2 - (w.shape[axis] - 1) * w.strides[axis],
          -bytes.begin / 2,
          {w.strides[2], w.strides[3], w.strides[4]}};
}

}  // namespace

kernel::FilterForm FilterForm::on(const Layout& w, const ConvProblem& problem) const {
  return {volume_of(w), kernel::Divisor::of(problem.group_outputs()), static_cast<int>(outputs),
          folded != 0 ? std::countr_zero(static_cast<unsigned>(folded)) : 30};
}

std::string hopper_refusal(const ConvProblem& problem, Channels channels,
                           const DeviceInfo& device) {
  if (!device.hopper) return "it needs a Hopper GPU";
  if (element_bytes(problem.x.dtype) != 2) return "it takes only 16-bit floats";
  if (std::string reason = gemm_refusal(problem); !reason.empty()) return reason;
  if (problem.y.elements() == 0) return "the gradient is empty";
  if (!fits_32_bits(problem.w) ||
      std::max(problem.x.elements() / problem.x.shape[1],
               problem.y.elements() / problem.y.shape[1]) > most_positions ||
      problem.w.elements() > 1 << 26 || problem.groups > 1 << 16) {
    return "a tensor has too many positions or weights";
  }
  for (const WindowAxis& a : problem.axes) {
    if (a.spread == 1) continue;
    if (channels == Channels::few && &a == &problem.axes.back())
      return "the width has a stride to undo";
    if (a.spread > 64 || (a.dilation > 1 && a.window > 1))
      return "the stride to undo is large, or comes with a dilation";
  }
  if (channels == Channels::few) {
    if (problem.groups > 1 || problem.group_inputs() > 8)
      return "there are too many input channels";
    if (problem.w.shape[4] == 1 || folded_row(problem) > widest_panel) {
      return "a row of taps is too short or too long";
    }
  }
  if (channels == Channels::narrow_groups &&
      (problem.groups == 1 || problem.group_inputs() > 16 || problem.group_outputs() > 64)) {
    return "there are no narrow groups";
  }
  return "";
}

std::vector<FilterForm> filter_forms(const ConvProblem& problem, Channels channels) {
  const std::int64_t inputs = problem.group_inputs();
  const std::int64_t outputs = problem.group_outputs();
  if (channels == Channels::as_given) return {{problem.groups, inputs, outputs}};
  if (channels == Channels::few) {
    return {{1, folded_row(problem), outputs, power_of_two(inputs), true}};
  }
  std::vector<FilterForm> forms;
  for (const int width : {16, 32, 64}) {
    // Merged groups should start on whole vectors.
    const std::int64_t step = 8 / lowest_bit(inputs | 8);
    const std::int64_t merged =
        std::min(std::max(width / inputs / step, 1L) * step, problem.groups);
    if (merged == 1 || (!forms.empty() && forms.back().inputs == merged * inputs)) continue;
    forms.push_back(
        {divide_up(problem.groups, merged), merged * inputs, merged * outputs, 0, true});
  }
  return forms;
}

std::vector<int> panel_depths(const FilterForm& form) {
  const int whole = std::clamp(power_of_two(form.inputs), 16, widest_panel);
  if (form.folded != 0 || whole == 16) return {whole};
  if (whole == 32) return {32, 16};
  return form.inputs % 32 == 0 ? std::vector{64, 32} : std::vector{64, 32, 16};
}

std::optional<FilterLines> lines_in_place(const ConvProblem& problem, const FilterForm& form,
                                          int depth, int weave) {
  const Layout& w = problem.w;
  if (form.has_zeros || vector_width(w, 1) < 8 || w.strides[0] <= 0 || form.inputs % depth != 0 ||
      form.outputs % weave != 0) {
    return std::nullopt;
  }
  return lines_along(problem, 0);
}

std::optional<FilterLines> lines_across(const ConvProblem& problem, int columns) {
  const Layout& w = problem.w;
  if (problem.groups > 1 || columns < 32 || w.shape[0] % columns != 0 || vector_width(w, 0) < 8 ||
      w.strides[1] <= 0 || w.shape[1] == 1) {
    return std::nullopt;
  }
  return lines_along(problem, 1);
}

FilterLines pack_lines(Recipe& recipe, const ConvProblem& problem, const FilterForm& form,
                       int depth, int weave) {
  using kernel::Divisor;
  const auto [planes, rows, columns] = form.window(problem);
  const auto elements = round_up<std::int64_t>(form.inputs, depth);
  const auto group_lines = round_up<std::int64_t>(form.outputs, weave);
  const std::int64_t pitch = planes * rows * columns * elements;
  const std::int64_t lines = form.groups * group_lines;
  const Slot packed = recipe.reserve_for_filter(2 * lines * pitch, problem.constant_filter);

  const Layout& w = problem.w;
  const bool taps_apart = problem.taps() == 1 || std::abs(w.strides[4]) > 16;
  const bool lines_inside = std::abs(w.strides[0]) < std::abs(w.strides[1]);
  const kernel::PackingArgs args{form.on(w, problem),
                                 Divisor::of(elements / 16),
                                 Divisor::of(planes * rows * columns),
                                 Divisor::of(lines),
                                 {Divisor::of(rows), Divisor::of(columns)},
                                 Divisor::of(group_lines),
                                 taps_apart ? (lines_inside ? 2 : 0) : 1,
                                 static_cast<int>(lines * pitch / 16)};
  const Kernel kernel{.file = "ops/conv/filter_form_kernel.h",
                      .function = "conv_pack_filter",
                      .threads = 128,
                      .starts_early = true};
  recipe.launch(kernel, {blocks_for(args.count, kernel.threads)}, args, {problem.slots[1], packed});
  return {packed, group_lines, pitch,
          pitch,  0,           {rows * columns * elements, columns * elements, elements}};
}

}  // namespace stridon
