#include "network/passes.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/layouts.h"

namespace stridon::network {
namespace {

void drop_unused(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId output : graph.outputs) needed[output] = true;
  std::vector<Layer> kept;
  for (auto layer = graph.layers.rbegin(); layer != graph.layers.rend(); ++layer) {
    if (std::ranges::none_of(layer->outputs, [&](ValueId value) { return needed[value]; }))
      continue;
    for (const ValueId value : layer->inputs) {
      if (value != absent) needed[value] = true;
    }
    kept.push_back(std::move(*layer));
  }
  std::ranges::reverse(kept);
  graph.layers = std::move(kept);
}

bool applies(const Layer& layer, Formula formula) {
  const auto* own = std::get_if<Formula>(&layer.action);
  return own != nullptr && *own == formula;
}

/// Null unless the value is a constant with one element.
const Constant* single_constant(const Value& value) {
  return value.constant && value.elements() == 1 ? &*value.constant : nullptr;
}

/// Finds SiLU and GELU where exporters spell them out.
class Spellings {
 public:
  explicit Spellings(Graph& graph) : graph_(graph), writers_(graph.writers()) {}

  void rewrite(Layer& layer) {
    if (!applies(layer, Formula::multiply)) return;
    for (const int side : {0, 1}) {
      const ValueId a = layer.inputs[side];
      const ValueId b = layer.inputs[1 - side];
      seen_ = {};
      if (const Layer* gate = made_by(b, Formula::sigmoid);
          gate != nullptr && gate->inputs[0] == a) {
        return replace(layer, Formula::silu, a);
      }
      seen_ = {};
      if (one_plus_erf_of(without(b, Formula::multiply, 0.5)) == a) {
        return replace(layer, Formula::gelu, a);
      }
      seen_ = {};
      const Layer* inner = is_near(a, 0.5) ? made_by(b, Formula::multiply) : nullptr;
      for (int first = 0; inner != nullptr && first < 2; ++first) {
        const ValueId x = inner->inputs[first];
        if (one_plus_erf_of(inner->inputs[1 - first]) == x) return replace(layer, Formula::gelu, x);
      }
    }
  }

 private:
  const Layer* made_by(ValueId value, Formula formula) {
    if (value == absent || writers_[value] < 0) return nullptr;
    const Layer& writer = graph_.layers[writers_[value]];
    if (!applies(writer, formula)) return nullptr;
    inherit_nodes(seen_, writer);
    return &writer;
  }

  /// Whether it is `number`, as its dtype rounds that.
  bool is_near(ValueId value, double number) const {
    const Constant* constant = single_constant(graph_.values[value]);
    if (constant == nullptr) return false;
    const double tolerance = constant->layout.dtype == DType::float32 ? 1e-7 : 2e-4;
    return std::abs(constant->reals()[0] - number) <= tolerance;
  }

  /// x, if the value is the formula of x and `number`.
  ValueId without(ValueId value, Formula formula, double number) {
    const Layer* writer = made_by(value, formula);
    if (writer == nullptr) return absent;
    if (is_near(writer->inputs[1], number)) return writer->inputs[0];
    return formula != Formula::divide && is_near(writer->inputs[0], number) ? writer->inputs[1]
                                                                            : absent;
  }

  /// x, if the value is 1 + erf(x / sqrt(2)).
  ValueId one_plus_erf_of(ValueId value) {
    const Layer* erf = made_by(without(value, Formula::add, 1), Formula::erf);
    return erf == nullptr ? absent : without(erf->inputs[0], Formula::divide, std::numbers::sqrt2);
  }

  void replace(Layer& layer, Formula formula, ValueId x) const {
    layer.action = formula;
    layer.inputs = {x};
    inherit_nodes(layer, seen_);
  }

  Graph& graph_;
  std::vector<int> writers_;
  Layer seen_{};
};

/// Takes into a convolution or a normalisation the only layer that reads it.
class Absorption {
 public:
  /// The values from `first_own` on were made by absorptions, each for one layer.
  Absorption(Graph& graph, Layer& host, const Layer& next, ValueId first_own)
      : graph_(graph), host_(host), next_(next), y_(host.outputs[0]), first_own_(first_own) {}

  bool attempt() {
    auto* op = std::get_if<Convolution>(&host_.action);
    if (op != nullptr && next_.is<Restride>()) return take_transpose(*op);
    if (!next_.is<Formula>() || !is_like_y(next_.outputs[0])) return false;
    if (auto* norm = std::get_if<NormalizeProblem>(&host_.action)) {
      return take_activation(norm->activation, norm->negative_slope);
    }
    if (op == nullptr || op->conv.activation != Activation::none) return false;
    if (applies(next_, Formula::multiply)) return take_scale(*op);
    if (applies(next_, Formula::add)) return take_bias(*op) || take_residual();
    return take_activation(op->conv.activation, op->conv.negative_slope);
  }

 private:
  enum Operand : std::uint8_t { w = 1, bias, residual };

  const Value& y() const { return graph_.values[y_]; }
  ValueId other() const { return next_.inputs[next_.inputs[0] == y_ ? 1 : 0]; }
  bool is_like_y(ValueId value) const {
    return graph_.values[value].dtype == y().dtype && graph_.values[value].shape == y().shape;
  }
  bool has(Operand operand) const { return host_.inputs[operand] != absent; }
  std::optional<Constant> constant(Operand operand) const {
    return has(operand) ? graph_.values[host_.inputs[operand]].constant : std::nullopt;
  }

  /// The other operand as a list, if it is a constant that varies only with the channel.
  std::optional<Constant> per_channel(const Convolution& op) const {
    const std::optional<Constant>& given = graph_.values[other()].constant;
    const auto channel = static_cast<int>(op.y_axes[1]);
    // A filter that is a broadcast could take any amount of memory once it is folded.
    const std::optional<Constant> filter = constant(w);
    if (!given || (filter && filter->layout.elements() > filter->layout.bytes().size())) return {};
    const Layout& layout = given->layout;
    Restride how{{-1}};
    for (int axis = 0; axis < layout.rank(); ++axis) {
      if (layout.shape[axis] == 1 || layout.strides[axis] == 0) continue;
      if (axis + y().shape.size() - layout.rank() != channel) return {};
      how.axes = {axis};
    }
    return given->view(restride(layout, how, {y().shape[channel]}).layout, 0);
  }

  void set(Operand operand, Formula formula, const std::vector<Constant>& operands) {
    const Value result{y().dtype, operands[0].layout.shape};
    if (host_.inputs[operand] >= first_own_) graph_.values[host_.inputs[operand]].constant.reset();
    host_.inputs[operand] = graph_.add(evaluate(formula, operands, {result})[0]);
  }

  bool take_scale(const Convolution& op) {
    const std::optional<Constant> scale = per_channel(op);
    const std::optional<Constant> filter = constant(w);
    const std::optional<Constant> shift = constant(bias);
    if (!scale || !filter || has(residual) || (has(bias) && !shift)) return false;
    if (op.transposed && op.conv.groups != 1) return false;
    Restride how;
    for (int axis = 0; axis < filter->layout.rank(); ++axis) {
      how.axes.push_back(axis == (op.transposed ? 1 : 0) ? 0 : -1);
    }
    const Layout spread = restride(scale->layout, how, filter->layout.shape).layout;
    set(w, Formula::multiply, {*filter, scale->view(spread, 0)});
    if (shift) set(bias, Formula::multiply, {*shift, *scale});
    return true;
  }

  bool take_bias(const Convolution& op) {
    const std::optional<Constant> term = per_channel(op);
    const std::optional<Constant> shift = constant(bias);
    if (!term || (has(bias) && !shift)) return false;
    if (shift) {
      set(bias, Formula::add, {*shift, *term});
    } else {
      set(bias, Formula::cast, {*term});
    }
    return true;
  }

  bool take_residual() {
    if (has(residual) || !is_like_y(other())) return false;
    host_.inputs[residual] = other();
    return true;
  }

  bool take_transpose(Convolution& op) const {
    const auto& how = std::get<Restride>(next_.action);
    if (has(residual) || !how.steps.empty() ||
        !std::ranges::is_permutation(how.axes, all_axes(y().shape.size()))) {
      return false;
    }
    for (int axis = 0; axis < op.y_axes.size(); ++axis) {
      if (op.y_axes[axis] < 0) continue;
      op.y_axes[axis] = std::ranges::find(how.axes, op.y_axes[axis]) - how.axes.begin();
    }
    return true;
  }

  bool take_activation(Activation& activation, float& negative_slope) const {
    if (activation != Activation::none) return false;
    switch (std::get<Formula>(next_.action)) {
      case Formula::relu: activation = Activation::relu; return true;
      case Formula::relu6: activation = Activation::relu6; return true;
      case Formula::sigmoid: activation = Activation::sigmoid; return true;
      case Formula::silu: activation = Activation::silu; return true;
      case Formula::hardswish: activation = Activation::hardswish; return true;
      case Formula::gelu: activation = Activation::gelu; return true;
      case Formula::leaky_relu: break;
      default: return false;
    }
    const Constant* slope = single_constant(graph_.values[next_.inputs[1]]);
    if (slope == nullptr || !std::isfinite(slope->reals()[0])) return false;
    activation = Activation::leaky_relu;
    negative_slope = static_cast<float>(slope->reals()[0]);
    return true;
  }

  Graph& graph_;
  Layer& host_;
  const Layer& next_;
  ValueId y_;
  ValueId first_own_;
};

void absorb_epilogues(Graph& graph) {
  const std::vector<std::vector<int>> readers = graph.readers();
  for (Layer& layer : graph.layers) {
    if (readers[layer.outputs[0]].size() != 1) continue;
    Layer& next = graph.layers[readers[layer.outputs[0]][0]];
    if (!Absorption(graph, layer, next, static_cast<ValueId>(readers.size())).attempt()) continue;
    // It moves to its reader's place, where a residual is ready, and is met there again. What
    // stays behind is unused.
    inherit_nodes(layer, next);
    next = {layer.action, layer.inputs, next.outputs, std::move(layer.nodes)};
  }
}

/// Writes the expression of a formula and of the formulas that it has taken in.
class Chain {
 public:
  Chain(const Graph& graph, const std::vector<int>& writers, const std::vector<int>& members)
      : graph_(graph), writers_(writers), members_(members) {
    add_layer(graph.layers[members[0]]);
  }

  bool fits() const {
    return inputs.size() <= max_expression_inputs &&
           expression.terms.size() <= max_expression_terms;
  }

  Expression expression;
  std::vector<ValueId> inputs;

 private:
  Expression::Value add_layer(const Layer& layer) {
    Expression::Term term{std::get<Formula>(layer.action)};
    for (std::size_t place = 0; place < layer.inputs.size(); ++place) {
      const ValueId value = layer.inputs[place];
      if (!terms_.contains(value)) terms_.emplace(value, add_value(value));
      term.operands.at(place) = terms_[value];
    }
    if (term.formula == Formula::cast) term.dtype = graph_.values[layer.outputs[0]].dtype;
    return expression.add(term);
  }

  Expression::Value add_value(ValueId id) {
    const Value& value = graph_.values[id];
    if (const Constant* constant = single_constant(value)) {
      if (is_float(value.dtype)) return expression.real(static_cast<float>(constant->reals()[0]));
      const DType held = value.dtype == DType::int64 ? DType::int64 : DType::int32;
      return expression.add({.dtype = held, .integer = constant->integers()[0]});
    }
    if (!std::ranges::contains(members_, writers_[id])) {
      inputs.push_back(id);
      return expression.input(static_cast<int>(inputs.size()) - 1);
    }
    // Integers wrap as if they were stored. Floats keep their precision.
    const Expression::Value result = add_layer(graph_.layers[writers_[id]]);
    return is_float(value.dtype) ? result : expression.cast(result, value.dtype);
  }

  const Graph& graph_;
  const std::vector<int>& writers_;
  const std::vector<int>& members_;
  std::map<ValueId, Expression::Value> terms_;
};

void merge_chains(Graph& graph) {
  const std::vector<std::vector<int>> readers = graph.readers();
  const std::vector<int> writers = graph.writers();
  std::vector<bool> merged(graph.layers.size());
  for (int place = static_cast<int>(graph.layers.size()) - 1; place >= 0; --place) {
    Layer& layer = graph.layers[place];
    if (merged[place] || !layer.is<Formula>()) continue;
    std::vector<int> members{place};
    // Whatever is broadcast, or is read elsewhere, would be computed more than once.
    const auto joins = [&](ValueId value) {
      if (writers[value] < 0 || !graph.layers[writers[value]].is<Formula>() ||
          graph.values[value].shape != graph.values[layer.outputs[0]].shape ||
          std::ranges::any_of(
              readers[value],
              [&](int reader) { return !std::ranges::contains(members, reader); })) {
        return false;
      }
      members.push_back(writers[value]);
      if (Chain(graph, writers, members).fits()) return true;
      members.pop_back();
      return false;
    };
    while (std::ranges::any_of(Chain(graph, writers, members).inputs, joins)) {
      merged[members.back()] = true;
      inherit_nodes(layer, graph.layers[members.back()]);
    }
    Chain chain(graph, writers, members);
    layer.action = std::move(chain.expression);
    layer.inputs = std::move(chain.inputs);
  }
}

}  // namespace

void fuse(Graph& graph, const DeviceInfo& device) {
  Spellings spellings(graph);
  for (Layer& layer : graph.layers) spellings.rewrite(layer);
  drop_unused(graph);
  absorb_epilogues(graph);
  drop_unused(graph);
  join_blocks(graph, device);
  drop_unused(graph);
  merge_chains(graph);
  drop_unused(graph);
}

void narrow_values(Graph& graph, DType precision) {
  std::vector<bool> is_port(graph.values.size());
  for (const ValueId port : graph.inputs) is_port[port] = true;
  for (const ValueId port : graph.outputs) is_port[port] = true;
  for (std::size_t id = 0; id < graph.values.size(); ++id) {
    Value& value = graph.values[id];
    if (value.dtype == DType::float32 && !value.constant && !is_port[id]) value.dtype = precision;
  }
  for (Layer& layer : graph.layers) {
    // These compute in float32, and read any dtype.
    if (layer.is<Expression>() || layer.is<NormalizeProblem>()) continue;
    for (ValueId& input : layer.inputs) {
      if (input == absent || graph.values[input].dtype != DType::float32) continue;
      const Value wide = graph.values[input];
      if (!wide.constant) continue;
      input = graph.add(evaluate(Formula::cast, {*wide.constant}, {{precision, wide.shape}})[0]);
    }
  }
}

}  // namespace stridon::network
