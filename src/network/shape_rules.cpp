// ONNX's operators that make constants or only move elements.

#include <algorithm>
#include <cmath>

#include "core/checked.h"
#include "core/layouts.h"
#include "network/translation.h"

namespace stridon::network {
namespace {

ValueId add_list(Translation& t, const Integers& list) {
  return t.add(Constant::of(DType::int64, {std::ssize(list)}, list));
}

Dims shape_input(const Translation& t, int place) {
  const Integers extents = t.constant_input(place).integers();
  return {extents.begin(), extents.end()};
}

Values constant(Translation& t) {
  if (const auto* tensor = t.attribute<Constant>("value")) return {t.add(*tensor)};
  if (const auto* real = t.attribute<float>("value_float")) return {t.scalar(*real)};
  if (const auto* one = t.attribute<std::int64_t>("value_int")) return {t.integer_scalar(*one)};
  if (const auto* list = t.attribute<Integers>("value_ints")) return {add_list(t, *list)};
  const auto* reals = t.attribute<std::vector<float>>("value_floats");
  if (reals == nullptr) fail<TypeError>("only dense numbers are supported");
  return {t.add(Constant::of(DType::float32, {std::ssize(*reals)}, *reals))};
}

Values constant_of_shape(Translation& t) {
  const auto* value = t.attribute<Constant>("value");
  const ValueId element = value == nullptr ? t.scalar(0) : t.reshape(t.add(*value), {});
  return {t.expand(element, shape_input(t, 0))};
}

/// A bound of a slice, which may count from the end, within [least, most].
std::int64_t clamped(std::int64_t bound, std::int64_t extent, std::int64_t least,
                     std::int64_t most) {
  return std::min(std::max(bound < 0 ? bound + extent : bound, least), most);
}

Values shape(Translation& t) {
  const Dims x = t.shape(t.input(0));
  const std::int64_t start = clamped(t.integer("start", 0), x.size(), 0, x.size());
  const std::int64_t end = clamped(t.integer("end", x.size()), x.size(), start, x.size());
  return {add_list(t, Integers(x.begin() + start, x.begin() + end))};
}

Values range(Translation& t) {
  std::array<double, 3> bounds{};
  for (int place = 0; place < 3; ++place) {
    const std::vector<double> given = t.constant_input(place).reals();
    t.require_same_dtype(t.input(0), t.input(place));
    require(given.size() == 1, "its input {} is not a scalar", place);
    bounds[place] = given[0];
  }
  const double steps = std::ceil((bounds[1] - bounds[0]) / bounds[2]);
  require(std::isfinite(steps) && steps <= static_cast<double>(max_size),
          "it would have {} elements", steps);
  const ValueId counts = t.counting(static_cast<std::int64_t>(std::max(steps, 0.0)));
  const DType dtype = t.dtype(t.input(0));
  const ValueId offsets = t.apply(Formula::multiply, {counts, t.input(2)},
                                  is_float(dtype) ? DType::float32 : DType::int64);
  return {t.apply(Formula::add, {offsets, t.input(0)}, dtype)};
}

Values change_shape(Translation& t) {
  const Dims from = t.shape(t.input(0));
  Dims to = shape_input(t, 1);
  int unknown = -1;
  for (int axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 0 && t.integer("allowzero", 0) == 0 && axis < from.size())
      to[axis] = from[axis];
    if (to[axis] == -1) unknown = axis;
  }
  if (unknown >= 0) {
    const std::int64_t known = -product_of(to, 0, to.size());
    require(known > 0, "the shape {} cannot become {}", from, to);
    to[unknown] = product_of(from, 0, from.size()) / known;
  }
  return {t.reshape(t.input(0), to)};
}

Values flatten(Translation& t) {
  const Dims x = t.shape(t.input(0));
  const std::int64_t given = t.integer("axis", 1);
  const int axis = given == x.size() ? x.size() : checked_axis(given, x.size());
  return {t.reshape(t.input(0), {product_of(x, 0, axis), product_of(x, axis, x.size())})};
}

Values squeeze(Translation& t) {
  const Dims from = t.shape(t.input(0));
  const std::vector<int> axes = checked_axes(t.integers("axes", 1), from.size());
  Dims to;
  for (int axis = 0; axis < from.size(); ++axis) {
    const bool dropped = axes.empty() ? from[axis] == 1 : std::ranges::contains(axes, axis);
    if (!dropped) to.push_back(from[axis]);
  }
  return {t.reshape(t.input(0), to)};
}

Values unsqueeze(Translation& t) {
  const Dims from = t.shape(t.input(0));
  const Integers given = t.integers("axes", 1);
  const int rank = all_axes(from.size() + static_cast<int>(given.size())).size();
  const std::vector<int> axes = checked_axes(given, rank);
  Dims to;
  for (int axis = 0, next = 0; axis < rank; ++axis) {
    to.push_back(std::ranges::contains(axes, axis) ? 1 : from[next++]);
  }
  return {t.reshape(t.input(0), to)};
}

Values transpose(Translation& t) {
  const int rank = t.rank(t.input(0));
  std::vector<int> axes = checked_axes(t.integers("perm"), rank);
  if (axes.empty()) {
    for (int axis = rank - 1; axis >= 0; --axis) axes.push_back(axis);
  }
  require(std::ssize(axes) == rank, "perm has {} axes, but the rank is {}", axes.size(), rank);
  return {t.transpose(t.input(0), Dims(axes.begin(), axes.end()))};
}

Values expand(Translation& t) {
  return {t.expand(t.input(0), broadcast(t.shape(t.input(0)), shape_input(t, 1)))};
}

Values tile(Translation& t) {
  ValueId x = t.input(0);
  const Dims repeats = shape_input(t, 1);
  require(repeats.size() == t.rank(x), "the repeats {} do not suit {}", repeats, t.shape(x));
  for (int axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    Dims shape = t.shape(x);
    const std::int64_t outer = product_of(shape, 0, axis);
    const std::int64_t inner = product_of(shape, axis, shape.size());
    shape[axis] = checked_product(shape[axis], repeats[axis]);
    x = t.reshape(t.expand(t.reshape(x, {outer, 1, inner}), {outer, repeats[axis], inner}), shape);
  }
  return {x};
}

/// The axes that an optional input names, or else the first `count`.
std::vector<int> axes_input(const Translation& t, int place, std::size_t count) {
  Integers axes(count);
  for (std::size_t axis = 0; axis < count; ++axis) axes[axis] = static_cast<std::int64_t>(axis);
  return checked_axes(t.has_input(place) ? t.constant_input(place).integers() : axes,
                      t.rank(t.input(0)));
}

Values slice(Translation& t) {
  ValueId x = t.input(0);
  const Integers starts = t.constant_input(1).integers();
  const Integers ends = t.constant_input(2).integers();
  const std::vector<int> axes = axes_input(t, 3, starts.size());
  const Integers steps = t.has_input(4) ? t.constant_input(4).integers() : Integers(axes.size(), 1);
  require(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
          "its starts, ends, axes and steps differ in length");
  for (std::size_t place = 0; place < axes.size(); ++place) {
    const std::int64_t extent = t.shape(x)[axes[place]];
    const std::int64_t step = std::clamp(steps[place], -max_size, max_size);
    require(step != 0, "a step is 0");
    const std::int64_t last = step > 0 ? extent : extent - 1;
    const std::int64_t start = clamped(starts[place], extent, 0, last);
    const std::int64_t end = clamped(ends[place], extent, step > 0 ? 0 : -1, last);
    const std::int64_t length = std::max<std::int64_t>(step > 0 ? end - start : start - end, 0);
    x = t.slice(x, axes[place], start, kernel::divide_up(length, std::abs(step)), step);
  }
  return {x};
}

Values split(Translation& t) {
  const ValueId x = t.input(0);
  const int axis = checked_axis(t.integer("axis", 0), t.rank(x));
  const std::int64_t extent = t.shape(x)[axis];
  const Integers sizes = t.integers("split", 1);
  const std::int64_t count = t.output_count();
  require(sizes.empty() || std::ssize(sizes) == count, "it has {} sizes for {} outputs",
          sizes.size(), count);
  Values parts;
  std::int64_t start = 0;
  for (std::int64_t place = 0; place < count; ++place) {
    const std::int64_t size =
        sizes.empty() ? std::min(kernel::divide_up(extent, count), extent - start) : sizes[place];
    require(size >= 0 && size <= extent - start, "its sizes do not add up to {}", extent);
    parts.push_back(t.slice(x, axis, start, size));
    start += size;
  }
  require(start == extent, "its sizes do not add up to {}", extent);
  return parts;
}

Values concat(Translation& t) {
  Values parts{t.input(0)};
  for (int place = 1; place < t.input_count(); ++place) parts.push_back(t.input(place));
  require(t.attribute<std::int64_t>("axis") != nullptr, "axis is missing");
  return {t.concat(parts, checked_axis(t.integer("axis", 0), t.rank(parts[0])))};
}

enum class PadMode : std::uint8_t { constant, edge, reflect, wrap };

PadMode pad_mode(const Translation& t) {
  return static_cast<PadMode>(t.choice("mode", {"constant", "edge", "reflect", "wrap"}));
}

/// What goes before or after x along an axis.
ValueId border(Translation& t, ValueId x, int axis, std::int64_t width, bool before) {
  const PadMode mode = pad_mode(t);
  Dims shape = t.shape(x);
  const std::int64_t extent = std::exchange(shape[axis], width);
  if (width == 0) return t.slice(x, axis, 0, 0);
  if (mode == PadMode::constant) {
    if (t.has_input(2)) return t.expand(t.reshape(t.input(2), {}), shape);
    return t.expand(
        t.add(Constant::of(t.dtype(x), {}, std::vector<char>(element_bytes(t.dtype(x))))), shape);
  }
  require(extent > 0, "an empty axis can be padded only with a constant");
  if (mode == PadMode::edge || extent == 1) {
    return t.expand(t.slice(x, axis, before ? 0 : extent - 1, 1), shape);
  }
  if (width < extent) {
    return mode == PadMode::reflect ? t.slice(x, axis, before ? width : extent - 2, width, -1)
                                    : t.slice(x, axis, before ? extent - width : 0, width);
  }
  const std::int64_t period = mode == PadMode::reflect ? 2 * (extent - 1) : extent;
  const auto source = [&](std::int64_t place) {
    const std::int64_t phase = (place + (before ? period - width % period : extent)) % period;
    return phase < extent ? phase : period - phase;
  };
  return t.gather(x, axis, t.tabulate<std::int64_t>(DType::int64, width, source));
}

bool pads_with_zeros(const Translation& t) {
  if (pad_mode(t) != PadMode::constant) return false;
  if (!t.has_input(2)) return true;
  const std::optional<Constant> value = t.constant(t.input(2));
  return value && value->reals() == std::vector{0.0};
}

Values pad(Translation& t) {
  ValueId x = t.input(0);
  const Integers pads = t.constant_input(1).integers();
  const std::vector<int> axes = axes_input(t, 3, t.rank(x));
  require(pads.size() == 2 * axes.size(), "it has {} pads for {} axes", pads.size(), axes.size());
  ZeroPadding zeros{x};
  for (std::size_t place = 0; place < axes.size(); ++place) {
    const int axis = axes[place];
    const std::int64_t before = zeros.before.at(axis) = bounded(pads[place]);
    const std::int64_t after = zeros.after.at(axis) = bounded(pads[place + axes.size()]);
    const std::int64_t extent = t.shape(x)[axis];
    const std::int64_t total = before + extent + after;
    require(total >= 0, "its pads take more than the {} elements of an axis", extent);
    // A negative pad may cut through all of x, and into the other side's padding.
    const std::int64_t leading = std::clamp<std::int64_t>(before, 0, total);
    const std::int64_t first = std::clamp<std::int64_t>(-before, 0, extent);
    const std::int64_t kept = std::min(extent - first, total - leading);
    x = t.slice(x, axis, first, kept);
    x = t.concat(
        {border(t, x, axis, leading, true), x, border(t, x, axis, total - leading - kept, false)},
        axis);
  }
  if (x != zeros.source && pads_with_zeros(t)) t.note_padding(x, zeros);
  return {x};
}

/// Moves blocks of pixels between the channels and the two spatial axes.
Values move_blocks(Translation& t, bool to_space) {
  const ValueId x = t.input(0);
  const Dims from = t.shape(x);
  const std::int64_t block = bounded(t.integer("blocksize", 0));
  require(from.size() == 4 && block > 0, "{} cannot be cut into blocks of {}", from, block);
  const bool channel_first = t.choice("mode", {"DCR", "CRD"}) == 1;
  const std::int64_t n = from[0];
  const std::int64_t area = block * block;
  if (to_space) {
    const std::int64_t c = from[1] / area;
    const ValueId cut = t.reshape(x, channel_first ? Dims{n, c, block, block, from[2], from[3]}
                                                   : Dims{n, block, block, c, from[2], from[3]});
    const ValueId moved =
        t.transpose(cut, channel_first ? Dims{0, 1, 4, 2, 5, 3} : Dims{0, 3, 4, 1, 5, 2});
    return {t.reshape(moved, {n, c, from[2] * block, from[3] * block})};
  }
  const std::int64_t h = from[2] / block;
  const std::int64_t w = from[3] / block;
  const ValueId cut = t.reshape(x, {n, from[1], h, block, w, block});
  const ValueId moved =
      t.transpose(cut, channel_first ? Dims{0, 1, 3, 5, 2, 4} : Dims{0, 3, 5, 1, 2, 4});
  return {t.reshape(moved, {n, from[1] * area, h, w})};
}

}  // namespace

Rules shape_rules() {
  return {
      {"Concat", {concat}},
      {"Constant", {constant}},
      {"ConstantOfShape", {constant_of_shape, {0}}},
      {"DepthToSpace", {[](Translation& t) { return move_blocks(t, true); }}},
      {"Expand", {expand, {1}}},
      {"Flatten", {flatten}},
      {"Identity", {[](Translation& t) { return Values{t.input(0)}; }}},
      {"Pad", {pad, {1, 3}}},
      {"Range", {range, {0, 1, 2}}},
      {"Reshape", {change_shape, {1}}},
      {"Shape", {shape}},
      {"Size",
       {[](Translation& t) { return Values{t.integer_scalar(t.layout(t.input(0)).elements())}; }}},
      {"Slice", {slice, {1, 2, 3, 4}}},
      {"SpaceToDepth", {[](Translation& t) { return move_blocks(t, false); }}},
      {"Split", {split, {1}}},
      {"Squeeze", {squeeze, {1}}},
      {"Tile", {tile, {1}}},
      {"Transpose", {transpose}},
      {"Unsqueeze", {unsqueeze, {1}}},
  };
}

}  // namespace stridon::network
