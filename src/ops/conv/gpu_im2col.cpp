// Writes the windows of a chunk of outputs to the workspace, as the input of a 1 x 1 convolution,
// and gives that to whichever algorithm is best for it.

#include <algorithm>
#include <map>

#include "core/layouts.h"
#include "ops/conv/gpu_epilogue.h"
#include "ops/conv/gpu_im2col_kernel.h"
#include "ops/conv/gpu_operands.h"
#include "ops/conv/pointwise.h"
#include "ops/relayout/problem.h"
#include "ops/relayout/zero_fill.h"
#include "plan/choice.h"

namespace stridon {
namespace {

constexpr std::int64_t most_chunks = 512;

/// The same windows of a dense channels-last x, with the channels as part of each row. That gives
/// vectors where the channels alone are too few.
ConvProblem with_channels_in_rows(ConvProblem p) {
  WindowAxis& a = p.axes[2];
  const std::int64_t channels = p.x.shape[1];
  if (p.groups > 1 || a.dilation > 1 || a.spread > 1 || !is_channels_last(p.x) ||
      p.x.strides[1] != 1 || p.x.strides[4] != channels) {
    return p;
  }
  for (std::int64_t* size : {&a.input, &a.window, &a.stride, &a.before, &a.after})
    *size *= channels;
  p.x.shape[1] = p.w.shape[1] = p.x.strides[4] = 1;
  p.x.shape[4] = a.input;
  p.w.shape[4] = a.window;
  return p;
}

/// With a row's terms in x's own order.
kernel::ColumnsShape columns_shape(const ConvProblem& p) {
  const bool spread = std::ranges::any_of(p.axes, [](const WindowAxis& a) { return a.spread > 1; });
  if (is_channels_last(p.x)) return {1, map_vectors(p.x, p.groups).width, spread};
  const WindowAxis& a = p.axes[2];
  const int run = lowest_bit(vector_width(p.x, 4) | a.window | a.stride | a.before);
  return {0, a.dilation == 1 && a.spread == 1 ? run : 1, spread};
}

class Columns {
 public:
  Columns(const ConvProblem& problem, DeviceInfo device)
      : problem_(problem),
        gathered_(with_channels_in_rows(problem)),
        device_(std::move(device)),
        bytes_(element_bytes(problem.x.dtype)),
        row_(round_up<std::int64_t>(problem.terms(), 16 / bytes_)) {
    device_.conv_library = nullptr;  // A stem should not be what loads it.
    flatten_filter();
  }

  /// The largest box of outputs, whole on its inner axes, whose windows fit in `bytes`.
  Dims chunk_within(std::int64_t bytes) const {
    Dims chunk = problem_.y.shape;
    std::int64_t room = std::max<std::int64_t>(bytes / (problem_.groups * row_ * bytes_), 1);
    for (const int axis : {4, 3, 2, 0}) {
      const std::int64_t extent = chunk[axis];
      // Parts of a row keep its vectors whole.
      const std::int64_t unit = axis == 4 && room >= 8 && room < extent ? 8 : 1;
      const std::int64_t parts = divide_up(extent, room / unit * unit);
      chunk[axis] = round_up(divide_up(extent, parts), unit);
      room = parts > 1 ? 1 : room / extent;
    }
    return chunk;
  }

  std::int64_t count(const Dims& chunk) const { return chunks_of(chunk).count; }

  Recipe recipe(const Dims& chunk) const {
    const kernel::VolumeOrder chunks = chunks_of(chunk);
    Recipe recipe = filter_copy_;
    const Slot columns = recipe.reserve(matrix(chunk).bytes().size());
    std::map<std::string, Recipe> products;  // Most chunks are alike.
    const std::size_t shared_from = recipe.workspace_bytes;
    std::size_t most_bytes = shared_from;
    for (std::int64_t number = 0; number < chunks.count; ++number) {
      std::int64_t origin[5];
      chunks.locate<false>(number, origin);
      Dims shape = chunk;
      for (int axis = 0; axis < 5; ++axis) {
        origin[axis] *= chunk[axis];
        shape[axis] = std::min(chunk[axis], problem_.y.shape[axis] - origin[axis]);
      }
      add_gathering(recipe, origin, shape, columns);

      ConvProblem part = product_of(origin, shape);
      // Else each chunk would keep a packed filter of its own.
      part.constant_filter = problem_.constant_filter && chunks.count == 1;
      std::vector<Slot> slots = std::exchange(part.slots, conv_slots());
      slots[0] = columns;
      const std::string form = part.y.text() + part.residual.text();
      if (!products.contains(form)) {
        const Choice choice = choose(offers(part, device_), device_);
        products.emplace(form, choice.recipe);
        if (number == 0) recipe.summary = summary(chunks.count, choice.explanation.choice);
      }
      // Chunks run one after another, so their products share their workspace.
      recipe.workspace_bytes = shared_from;
      recipe.append(products.at(form), slots, {slots[4]});
      most_bytes = std::max(most_bytes, recipe.workspace_bytes);
    }
    recipe.workspace_bytes = most_bytes;
    return recipe;
  }

 private:
  static std::string summary(std::int64_t chunks, const Candidate& product) {
    return formatted("{} chunk{} by {} ({})", chunks, chunks == 1 ? "" : "s", product.name,
                     product.summary);
  }

  kernel::VolumeOrder chunks_of(const Dims& chunk) const {
    Dims counts = problem_.y.shape;
    for (int axis = 0; axis < 5; ++axis) counts[axis] = divide_up(counts[axis], chunk[axis]);
    return order_of(counts);
  }

  Layout matrix(Dims shape) const {
    shape[1] = problem_.groups * row_;
    Layout layout = Layout::channels_last(problem_.x.dtype, shape);
    canonicalize(layout);
    return layout;
  }

  /// Gives each output channel's weights one row, with the order and the zeros of x's rows.
  void flatten_filter() {
    const Layout& w = problem_.w;
    Layout rows = (is_channels_last(problem_.x) ? Layout::channels_last : Layout::contiguous)(
        w.dtype, w.shape);
    const bool filled = row_ * w.shape[0] != w.elements();
    rows.strides[0] = row_;
    canonicalize(rows);
    filter_ = Layout::contiguous(w.dtype, {w.shape[0], row_, 1, 1, 1});
    canonicalize(filter_);
    filter_slot_ = problem_.slots[1];
    if (rows == w && !filled) return;
    filter_slot_ =
        filter_copy_.reserve_for_filter(filter_.bytes().size(), problem_.constant_filter);
    if (filled) filter_copy_.append(zero_fill_recipe(filter_, device_), {}, {filter_slot_});
    filter_copy_.append(relayout_recipe(w, rows, device_), {problem_.slots[1]}, {filter_slot_});
  }

  void add_gathering(Recipe& recipe, const std::int64_t (&origin)[5], Dims shape,
                     Slot columns) const {
    const ConvProblem& p = gathered_;
    Dims terms = p.w.shape;
    terms[0] = 1;
    shape[1] = p.groups;
    kernel::ColumnsArgs args{.axes = {p.axes[0], p.axes[1], p.axes[2]},
                             .x = volume_of(p.x),
                             .terms = order_of(terms),
                             .row_vectors = kernel::Divisor::of(row_ * bytes_ / 16),
                             .rows = order_of(shape),
                             .origin = {}};
    std::ranges::copy(origin, args.origin);
    const std::int64_t vectors = args.rows.count * args.row_vectors.value;
    const DType index = vectors >> 28 == 0 ? conv_index_type(p) : DType::int64;
    const Kernel kernel{"ops/conv/gpu_im2col_kernel.h", "conv_columns",
                        template_arguments(p.x.dtype, columns_shape(p), index)};
    recipe.launch(kernel, {blocks_for(vectors, kernel.threads)}, args, {p.slots[0], columns});
  }

  /// The 1 x 1 convolution that gives one box of y.
  ConvProblem product_of(const std::int64_t (&origin)[5], const Dims& shape) const {
    ConvProblem part = problem_;
    part.x = matrix(shape);
    part.w = filter_;
    part.slots[1] = filter_slot_;
    for (int axis = 2; axis < 5; ++axis)
      part.axes[axis - 2] = {.input = shape[axis], .output = shape[axis]};
    const auto crop = [&](Layout& layout, Slot& slot) {
      if (!layout.present()) return;
      const std::int64_t offset = volume_of(layout).offset(origin) * bytes_;
      layout = view_within(layout, {layout.dtype, shape, layout.strides}, offset);
      slot = slot + offset;
    };
    crop(part.residual, part.slots[3]);
    crop(part.y, part.slots[4]);
    return part;
  }

  ConvProblem problem_;
  ConvProblem gathered_;  // As the kernel sees it.
  DeviceInfo device_;
  int bytes_;
  std::int64_t row_;  // The terms of a sum, filled out to whole vectors.
  Layout filter_;
  Slot filter_slot_;
  Recipe filter_copy_;
};

Proposal list_recipes(const ConvProblem& problem, const DeviceInfo& device) {
  const Columns columns(problem, device);
  Proposal proposal;
  Dims previous;
  // As much as a default may take, what stays in a large cache, and then ever less.
  const std::int64_t whole =
      std::int64_t{24'000'000} + problem.x.elements() * element_bytes(problem.x.dtype);
  for (const std::int64_t bytes : {whole, 16L << 20, 2L << 20, 256L << 10, 32L << 10}) {
    const Dims chunk = columns.chunk_within(bytes);
    if (chunk == previous || columns.count(chunk) > most_chunks) continue;
    previous = chunk;
    Recipe recipe = columns.recipe(chunk);
    if (recipe.workspace_bytes <= problem.workspace_budget()) {
      proposal.recipes.push_back(std::move(recipe));
    }
  }
  return proposal.recipes.empty() ? refuse("it would take too many chunks") : proposal;
}

/// Then the matrix is no larger than x, and has whole vectors where x's few channels have not.
bool has_large_patches(const ConvProblem& problem) {
  return problem.taps() >= 16 && problem.group_inputs() < 8 &&
         std::ranges::all_of(
             problem.axes,
             [](const WindowAxis& a) {
               return a.spread == 1 && (a.window <= a.stride || a.output == 1);
             });
}

}  // namespace

Proposal gpu_im2col(const ConvProblem& problem, const DeviceInfo& device) {
  if (const std::string reason = gemm_refusal(problem); !reason.empty())
    return {.objection = reason};
  if (problem.taps() == 1) return refuse("a filter of one tap needs no windows");
  if (as_pointwise(problem)) return refuse("x is the matrix of windows already");
  return {.objection =
              has_large_patches(problem) ? "" : "writing out the windows costs more than it saves",
          .deferred = [=] { return list_recipes(problem, device); }};
}

}  // namespace stridon
