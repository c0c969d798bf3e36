#include "network/translation.h"

#include <algorithm>

#include "core/checked.h"
#include "core/layouts.h"

namespace stridon::network {
namespace {

const Rule& rule_for(const Node& node) {
  const auto entry = rules().find(node.type);
  require(entry != rules().end(), "the operator {} is not supported", node.type);
  return entry->second;
}

/// Enough to rework the weights a few times over. A larger constant is computed on each run.
std::int64_t folding_budget(const Model& model) {
  std::int64_t bytes = 256 << 20;
  for (const auto& [value, constant] : model.initializers) {
    bytes += 4 * constant.layout.bytes().size();
  }
  return bytes;
}

/// A new value that `action` fills from `source`, even if that is a constant.
ValueId add_copy(Graph& graph, const Action& action, ValueId source) {
  const ValueId copy = graph.add(Value{graph.values[source].dtype, graph.values[source].shape});
  if (graph.values[copy].elements() != 0) graph.layers.push_back({action, {source}, {copy}});
  return copy;
}

}  // namespace

const Rules& rules() {
  static const Rules all = [] {
    Rules joined = arithmetic_rules();
    joined.merge(indexing_rules());
    joined.merge(layer_rules());
    joined.merge(shape_rules());
    return joined;
  }();
  return all;
}

std::vector<bool> steering_inputs(const Model& model) {
  std::vector<bool> steers(model.values);
  for (int place = static_cast<int>(model.nodes.size()) - 1; place >= 0; --place) {
    const Node& node = model.nodes[place];
    const bool needed = node.type != "Shape" && node.type != "Size" &&
                        std::ranges::any_of(node.outputs, [&](ValueId value) {
                          return value != absent && steers[value];
                        });
    for (int input = 0; input < std::ssize(node.inputs); ++input) {
      const bool lends_dtype = node.type == "CastLike" && input == 1;
      if (node.inputs[input] == absent || lends_dtype) continue;
      if (needed || std::ranges::contains(rule_for(node).steering, input)) {
        steers[node.inputs[input]] = true;
      }
    }
  }
  steers.resize(model.inputs.size());
  return steers;
}

Graph translate(const Model& model, const std::vector<Value>& inputs, DType precision) {
  Graph graph;
  const auto is_narrowed = [&](ValueId value) {
    return precision != DType::none && graph.values[value].dtype == DType::float32;
  };
  Values known(model.values, absent);
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    const ValueId input = graph.inputs.emplace_back(graph.add(inputs[place]));
    if (inputs[place].elements() == 0) {
      graph.values[input].constant = Constant::uninitialized(inputs[place].contiguous());
    }
    const bool casts = is_narrowed(input) && !graph.values[input].constant;
    known[place] = casts ? add_copy(graph, Formula::cast, input) : input;
  }
  for (const auto& [value, constant] : model.initializers) known[value] = graph.add(constant);

  Progress progress{folding_budget(model)};
  for (const Node& node : model.nodes) {
    Values operands = node.inputs;
    for (ValueId& value : operands) value = value == absent ? absent : known[value];
    Translation translation(graph, progress, model.opset, node, std::move(operands));
    blame(node.label(), [&] {
      const Values results = rule_for(node).translate(translation);
      for (int place = 0; place < std::ssize(node.outputs); ++place) {
        if (node.outputs[place] == absent) continue;
        require(place < std::ssize(results), "its output {} is not supported", place);
        known[node.outputs[place]] = results[place];
      }
    });
  }

  for (std::size_t place = 0; place < model.outputs.size(); ++place) {
    const Port& port = model.outputs[place];
    const ValueId result = known[model.output_values[place]];
    require<TypeError>(graph.values[result].dtype == port.dtype,
                       "the output '{}' is declared as {}, but comes out as {}", port.name,
                       port.dtype, graph.values[result].dtype);
    graph.outputs.push_back(
        add_copy(graph, is_narrowed(result) ? Action(Formula::cast) : Action(Relayout{}), result));
  }
  return graph;
}

ValueId Translation::input(int place) const {
  require(has_input(place), "its input {} is missing", place);
  return inputs_[place];
}

Constant Translation::constant_input(int place) const {
  const std::optional<Constant> found = constant(input(place));
  if (!found) fail("its input {} takes too much memory to work out", place);
  return *found;
}

std::int64_t Translation::integer(std::string_view name, std::int64_t otherwise) const {
  const auto* found = attribute<std::int64_t>(name);
  return found == nullptr ? otherwise : *found;
}

float Translation::real(std::string_view name, float otherwise) const {
  const auto* found = attribute<float>(name);
  return found == nullptr ? otherwise : *found;
}

int Translation::choice(std::string_view name,
                        std::initializer_list<std::string_view> choices) const {
  const auto* text = attribute<std::string>(name);
  if (text == nullptr) return 0;
  const auto* found = std::ranges::find(choices, *text);
  require(found != choices.end(), "the {} '{}' is not supported", name, *text);
  return static_cast<int>(found - choices.begin());
}

Integers Translation::integers(std::string_view name) const {
  const auto* found = attribute<Integers>(name);
  return found == nullptr ? Integers{} : *found;
}

Integers Translation::integers(std::string_view name, int place) const {
  return has_input(place) ? constant_input(place).integers() : integers(name);
}

Layout Translation::layout(ValueId value) const {
  return value == absent ? Layout{} : graph_.values[value].contiguous();
}

void Translation::require_same_dtype(ValueId a, ValueId b) const {
  require<TypeError>(dtype(a) == dtype(b), "its inputs are {} and {}", dtype(a), dtype(b));
}

ValueId Translation::add(const Action& action, const Values& inputs, DType dtype,
                         const Dims& shape) {
  return add(action, inputs, {Value{dtype, shape}})[0];
}

Values Translation::add(const Action& action, const Values& inputs,
                        const std::vector<Value>& outputs) {
  Layer layer{action, inputs, {}, {&node_}};
  std::vector<Constant> operands;
  for (const ValueId value : inputs) {
    if (value == absent) {
      operands.emplace_back();
    } else if (const std::optional<Constant>& known = graph_.values[value].constant) {
      operands.push_back(*known);
    }
  }
  std::int64_t bytes = 0;
  for (const Value& output : outputs) {
    layer.outputs.push_back(graph_.add(output));
    bytes += output.contiguous().bytes().size();
  }
  const bool known = operands.size() == inputs.size();
  // A broadcast takes no memory, but may take long to read.
  const bool affordable =
      bytes <= progress_.spare_bytes && std::ranges::all_of(operands, [&](const Constant& operand) {
        return operand.layout.elements() <= progress_.spare_bytes;
      });
  const bool shares_memory =
      known && bytes != 0 &&
      (layer.is<Restride>() ||
       (layer.is<Reshape>() && network::reshape(operands[0].layout, outputs[0].shape)));
  if (bytes == 0) {
    for (const ValueId value : layer.outputs) {
      graph_.values[value].constant = Constant::uninitialized(layout(value));
    }
  } else if (shares_memory || (known && affordable)) {
    if (!shares_memory) progress_.spare_bytes -= bytes;
    const std::vector<Constant> results = evaluate(action, operands, outputs);
    for (std::size_t place = 0; place < results.size(); ++place) {
      graph_.values[layer.outputs[place]].constant = results[place];
    }
  } else {
    graph_.layers.push_back(layer);
  }
  return layer.outputs;
}

ValueId Translation::scalar(float value) {
  return add(Constant::of<float>(DType::float32, {}, {value}));
}

ValueId Translation::integer_scalar(std::int64_t value) {
  return add(Constant::of<std::int64_t>(DType::int64, {}, {value}));
}

Constant Translation::new_list(DType dtype, std::int64_t count) {
  const Layout list = Layout::contiguous(dtype, {count});
  progress_.spare_bytes -= list.bytes().size();
  require(progress_.spare_bytes >= 0, "a constant of {} elements takes too much memory", count);
  return Constant::uninitialized(list);
}

ValueId Translation::counting(std::int64_t count) {
  return tabulate<std::int64_t>(DType::int64, count, std::identity{});
}

ValueId Translation::apply(Formula formula, const Values& operands, DType result) {
  const auto check = [](std::string_view what, DType given) {
    require_dtype(what, given,
                  {DType::float16, DType::bfloat16, DType::float32, DType::boolean, DType::int8,
                   DType::uint8, DType::int16, DType::int32, DType::int64});
  };
  Dims joint;
  for (const ValueId operand : operands) {
    check("an input", dtype(operand));
    joint = broadcast(joint, shape(operand));
  }
  if (result == DType::none) result = dtype(operands[0]);
  check("the result", result);
  return add(formula, operands, result, joint);
}

ValueId Translation::reshape(ValueId x, const Dims& to) {
  require(Layout::contiguous(dtype(x), to).elements() == layout(x).elements(),
          "the shape {} cannot become {}", shape(x), to);
  return to == shape(x) ? x : add(Reshape{}, {x}, dtype(x), to);
}

ValueId Translation::transpose(ValueId x, const Dims& axes) {
  Dims to;
  for (const std::int64_t axis : axes) to.push_back(shape(x)[static_cast<int>(axis)]);
  return axes == all_axes(rank(x)) ? x : add(Restride{axes}, {x}, dtype(x), to);
}

ValueId Translation::expand(ValueId x, const Dims& to) {
  const Dims from = shape(x);
  require(broadcast(from, to) == to, "the shape {} does not broadcast to {}", from, to);
  Dims axes;
  for (int source = from.size() - to.size(); source < from.size(); ++source) {
    axes.push_back(source < 0 || from[source] == 1 ? -1 : source);
  }
  return to == from ? x : add(Restride{axes}, {x}, dtype(x), to);
}

ValueId Translation::slice(ValueId x, int axis, std::int64_t start, std::int64_t count,
                           std::int64_t step) {
  Dims to = shape(x);
  if (count == to[axis] && step == 1) return x;
  to[axis] = count;
  Restride how{all_axes(to.size())};
  for (int other = 0; other < to.size(); ++other) {
    how.steps.push_back(other == axis ? step : 1);
    how.starts.push_back(other == axis ? start : 0);
  }
  return add(how, {x}, dtype(x), to);
}

ValueId Translation::concat(const Values& parts, int axis) {
  const Dims first = shape(parts[0]);
  Dims joint = first;
  joint[axis] = 0;
  Values filled;
  for (const ValueId part : parts) {
    require_same_dtype(parts[0], part);
    require(
        rank(part) == first.size() && without_axis(shape(part), axis) == without_axis(first, axis),
        "the shapes {} and {} do not join along axis {}", first, shape(part), axis);
    joint[axis] = checked_product(joint[axis] + shape(part)[axis], 1);
    if (shape(part)[axis] != 0) filled.push_back(part);
  }
  if (filled.size() == 1) return filled[0];
  // Each of a DenseNet's concatenations extends an earlier one, which can then lie within it.
  Values joined = filled;
  if (filled.size() > 2) {
    const auto earlier = progress_.concatenations.find({axis, {filled.begin(), filled.end() - 1}});
    if (earlier != progress_.concatenations.end()) joined = {earlier->second, filled.back()};
  }
  return progress_.concatenations[{axis, filled}] =
             add(Concat{axis}, joined, dtype(parts[0]), joint);
}

const ZeroPadding* Translation::padding_of(ValueId value) const {
  const auto found = progress_.paddings.find(value);
  return found == progress_.paddings.end() ? nullptr : &found->second;
}

ValueId Translation::gather(ValueId x, int axis, ValueId indices) {
  const Dims from = shape(x);
  Dims to(from.begin(), from.begin() + axis);
  for (const std::int64_t extent : shape(indices)) to.push_back(extent);
  for (int later = axis + 1; later < from.size(); ++later) to.push_back(from[later]);
  const std::optional<Constant> known = constant(indices);
  const bool single = known && known->layout.elements() == 1;
  const std::int64_t index = single ? known->integers()[0] : 0;
  if (single && index >= -from[axis] && index < from[axis]) {
    return reshape(slice(x, axis, index < 0 ? index + from[axis] : index, 1), to);
  }
  return add(GatherProblem{axis}, {x, indices}, dtype(x), to);
}

int checked_axis(std::int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "the axis is {}, but the rank is {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> checked_axes(const Integers& axes, int rank) {
  std::vector<int> checked;
  for (const std::int64_t axis : axes) {
    const int counted = checked_axis(axis, rank);
    require(!std::ranges::contains(checked, counted), "the axis {} is named twice", axis);
    checked.push_back(counted);
  }
  return checked;
}

std::int64_t bounded(std::int64_t number) {
  require(std::in_range<std::int32_t>(number), "{} is out of range", number);
  return number;
}

Dims broadcast(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Dims joint = a;
  for (int axis = 0; axis < b.size(); ++axis) {
    std::int64_t& extent = joint[a.size() - b.size() + axis];
    require(extent == b[axis] || extent == 1 || b[axis] == 1,
            "the shapes {} and {} do not broadcast", a, b);
    if (extent == 1) extent = b[axis];
  }
  return joint;
}

std::int64_t product_of(const Dims& shape, int first, int last) {
  std::int64_t product = 1;
  for (int axis = first; axis < last; ++axis) product = checked_product(product, shape[axis]);
  return product;
}

}  // namespace stridon::network
