#include "conformance/data.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "conformance/expectation.h"
#include "conformance/placement.h"
#include "conformance/random.h"
#include "core/errors.h"

namespace stridon::test {
namespace {

using enum DataKind;

// In the order of DataKind.
constexpr auto names = std::to_array<std::string_view>(
    {"random", "ties", "ascending", "descending", "constant", "close", "special", "integers"});

struct Pattern {
  DataKind kind = random;
  /// Ascending and descending values run over `length` elements that lie `step` apart.
  std::int64_t length = 0;
  std::int64_t step = 1;
  /// One element in this many is special.
  std::int64_t rarity = 6;
  /// Whether they include the largest and smallest magnitudes, which a sum could not hold.
  bool extremes = true;
  /// Whether special data holds an inf or a NaN for certain, however rare they are.
  bool planted = false;
};

std::uint64_t special_bits(DType dtype, bool extremes, Random& dice) {
  const std::uint64_t sign = std::uint64_t{1} << (bits(dtype) - 1);
  if (!is_float(dtype)) return dice.pick<std::uint64_t>({0, ~0UL, sign, sign - 1, sign + 1});
  const Values one(dtype, {}, {INFINITY});
  const std::uint64_t infinity = one.bits(0);
  const std::uint64_t any_nan = (infinity | 1 | dice.bits()) & (sign - 1);
  const std::uint64_t magnitude =
      extremes && dice.one_in(4)
          ? dice.pick<std::uint64_t>({1, infinity - 1})
          : dice.pick<std::uint64_t>({0, 0, infinity, infinity, infinity + 1, sign - 1, any_nan});
  return dice.one_in(2) ? magnitude | sign : magnitude;
}

/// From -1 to 1, spread over the dtype's range if it is an integer.
void set_scaled(Values& values, std::int64_t i, double fraction) {
  if (is_float(values.dtype())) return values.set_number(i, 2 * fraction);
  const double half_range = std::ldexp(1, bits(values.dtype()) - 1);
  const double middle = values.dtype() == DType::uint8 ? half_range : 0;
  values.set_number(i, std::floor(middle + fraction * half_range));
}

/// Often at an edge or a corner, where it meets a convolution's padding.
void plant_non_finite(Values& values, Random& dice) {
  if (values.size() == 0) return;
  std::int64_t place = 0;
  for (const std::int64_t extent : values.shape()) {
    place = place * extent + dice.pick({0L, extent - 1, dice.between(0, extent - 1)});
  }
  values.set_number(place, dice.pick({HUGE_VAL, -HUGE_VAL, std::nan("")}));
}

Values make_numbers(const Layout& layout, const Pattern& pattern, Random& dice) {
  Values values(layout.dtype, layout.shape);
  const bool floats = is_float(layout.dtype);
  const auto length = pattern.length == 0 ? values.size() : pattern.length;
  const double level = 2 * dice.fraction() - 1;
  const std::uint64_t base = Values(layout.dtype, {}, {dice.pick({-1.0, 1.0})}).bits(0);
  const std::int64_t spread = values.width() <= 2 ? 15 : dice.pick({15, 4095});
  for (std::int64_t i = 0; i < values.size(); ++i) {
    const auto progress = [&] {
      return static_cast<double>(2 * (i / pattern.step % length) + 1) / static_cast<double>(length);
    };
    switch (pattern.kind) {
      case ties: values.set_number(i, static_cast<double>(dice.between(-2, 2))); break;
      case integers: values.set_number(i, static_cast<double>(dice.between(-4, 4))); break;
      case ascending: set_scaled(values, i, progress() - 1); break;
      case descending: set_scaled(values, i, 1 - progress()); break;
      case constant: set_scaled(values, i, level); break;
      case close: values.set_bits(i, base + dice.between(0, spread)); break;
      case random:
      case special:
        if (pattern.kind == special && dice.one_in(pattern.rarity)) {
          values.set_bits(i, special_bits(layout.dtype, pattern.extremes, dice));
        } else if (floats) {
          values.set_number(i, 2 * (dice.fraction() - dice.fraction()));
        } else {
          values.set_bits(i, dice.bits());
        }
    }
  }
  if (pattern.kind == special && pattern.planted) plant_non_finite(values, dice);
  return values;
}

Values make_bits(const Layout& layout, Random& dice) {
  Values values(layout.dtype, layout.shape);
  for (std::int64_t i = 0; i < values.size() * values.width(); ++i) {
    values.at(0)[i] = static_cast<std::uint8_t>(dice.bits());
  }
  return values;
}

Values make_lengths(const Layout& layout, std::int64_t n, std::int64_t k, Random& dice) {
  Values values(layout.dtype, layout.shape);
  // As int64, these would pass for small lengths if they were cut to 32 bits.
  const std::int64_t huge = layout.dtype == DType::int64 ? (1L << 32) + 1 : 0x7fffffff;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    values.set_bits(i, dice.one_in(2) ? dice.between(0, n)
                                      : dice.pick({-huge, -1L, 0L, k - 1, k, n, n + 1, huge}));
  }
  return values;
}

/// Mostly in [0, n), and with `crowded` among a few places, so that they repeat.
Values make_positions(const Layout& layout, std::int64_t n, bool crowded, Random& dice) {
  Values values(layout.dtype, layout.shape);
  // As int64, this would pass for a position if it were cut to 32 bits.
  const std::int64_t huge = layout.dtype == DType::int64 ? 1L << 32 : 0x7fffffff;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    const std::int64_t inside = dice.between(crowded ? std::max(n - 5, 0L) : 0, n - 1);
    values.set_bits(i, dice.one_in(8) ? dice.pick({-huge, -1L, n, huge}) : inside);
  }
  return values;
}

/// Makes one operator's inputs.
struct InputMaker {
  const Problem& problem;
  DataKind kind;
  Random dice;

  /// Reads the values back through the layout, which may broadcast.
  template <class Make>
  Values input(int index, const Make& make) {
    const Layout& layout = problem.inputs()[index];
    if (!layout.present()) return {};
    const Placement placement(layout);
    return placement.gather(placement.scatter(make(layout), 0));
  }

  Values numbers(int index, const Pattern& pattern) {
    return input(index, [&](const Layout& layout) { return make_numbers(layout, pattern, dice); });
  }

  Values any_bits(int index) {
    return input(index, [&](const Layout& layout) { return make_bits(layout, dice); });
  }

  Pattern along(int axis) {
    const Dims& shape = problem.inputs()[0].shape;
    if (axis < 0) axis += shape.size();
    return {kind, shape[axis], row_major_step(shape, axis), dice.pick({2, 6, 50})};
  }

  /// Leaves most sums finite.
  Pattern for_sums() const {
    return {.kind = kind, .rarity = 2 * terms_in_a_sum(problem) + 2, .extremes = false};
  }

  Pattern for_maps() const {
    Pattern pattern = for_sums();
    pattern.planted = true;
    return pattern;
  }

  /// The filter and the epilogue's operands are always finite.
  std::vector<Values> map_and_filter() {
    std::vector<Values> inputs{numbers(0, for_maps())};
    for (int index = 1; index < std::ssize(problem.inputs()); ++index) {
      inputs.push_back(numbers(index, {.kind = kind == integers ? integers : random}));
    }
    return inputs;
  }

  std::vector<Values> operator()(const Relayout& /*op*/) { return {any_bits(0)}; }

  std::vector<Values> operator()(const ToBlocked& /*op*/) { return {any_bits(0)}; }
  std::vector<Values> operator()(const FromBlocked& /*op*/) { return {any_bits(0)}; }

  std::vector<Values> operator()(const TopKBackward& op) {
    const Dims& shape = problem.outputs()[0].shape;
    const std::int64_t n = shape[(op.axis + shape.size()) % shape.size()];
    const auto positions = [&](const Layout& layout) {
      return make_positions(layout, n, kind == ties, dice);
    };
    return {numbers(0, {.kind = kind}), input(1, positions)};
  }

  std::vector<Values> operator()(const TopK& op) {
    const Pattern pattern = along(op.axis);
    const auto lengths = [&](const Layout& layout) {
      return make_lengths(layout, pattern.length, op.k, dice);
    };
    return {numbers(0, pattern), input(1, lengths), any_bits(2)};
  }

  std::vector<Values> operator()(const Sort& op) {
    return {numbers(0, along(op.axis)), any_bits(1)};
  }

  std::vector<Values> operator()(const Pool& op) {
    const Pattern for_maxima{.kind = kind, .rarity = dice.pick({1, 6, 30})};
    return {numbers(0, op.mode == PoolMode::max ? for_maxima : for_sums())};
  }

  std::vector<Values> operator()(const PoolBackward& op) {
    Pattern gradient = for_sums();
    if (kind != special) gradient.kind = random;
    const Pattern for_maxima{.kind = kind, .rarity = dice.pick({1, 6, 30})};
    std::vector<Values> inputs{numbers(0, gradient), numbers(1, for_maxima), {}};
    if (op.forward.indices == PoolIndices::none) return inputs;
    const Values x =
        inputs[1].present() ? inputs[1] : make_numbers(problem.outputs()[0], for_maxima, dice);
    inputs[2] = input(2, [&](const Layout& /*layout*/) {
      return run_reference(Problem(op.forward, {x.dense_layout()}), {x})[1];
    });
    return inputs;
  }

  std::vector<Values> operator()(const Conv& /*op*/) { return map_and_filter(); }
  std::vector<Values> operator()(const ConvTranspose& /*op*/) { return map_and_filter(); }
  std::vector<Values> operator()(const ConvBackwardData& /*op*/) { return map_and_filter(); }

  std::vector<Values> operator()(const ConvBackwardFilter& /*op*/) {
    // One inf or NaN spoils most of its channel's results, so most runs have only the planted ones.
    Pattern pattern = for_maps();
    pattern.rarity *= dice.pick({1, 50, 50});
    return {numbers(0, pattern), numbers(1, pattern)};
  }
};

}  // namespace

std::string_view name(DataKind kind) { return names[std::to_underlying(kind)]; }

DataKind parse_data_kind(std::string_view text) {
  const auto* const found = std::ranges::find(names, text);
  require(found != names.end(), "'{}' is not one of {}", text, join(names, ", "));
  return static_cast<DataKind>(found - names.begin());
}

std::vector<DataKind> telling_data_kinds(const Problem& problem) {
  const std::string_view op = problem.operator_name();
  if (op == "relayout" || op.ends_with("blocked")) return {random};
  if (op.starts_with("conv")) return {random, integers, special};
  if (op.starts_with("pool") || op == "topk_backward") return {random, ties, special};
  return {random, ties, special, close, ascending, descending, constant};
}

std::vector<Values> make_inputs(const Problem& problem, DataKind kind, std::uint64_t seed) {
  const auto elements = static_cast<std::uint64_t>(problem.inputs()[0].elements());
  return std::visit(InputMaker{problem, kind, {seed, static_cast<std::uint64_t>(kind), elements}},
                    problem.operation());
}

}  // namespace stridon::test
