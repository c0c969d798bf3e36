// The only file that sees protobuf. It trusts nothing in a model.

#include <onnx.pb.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <queue>
#include <set>
#include <unordered_map>

#include "core/layouts.h"
#include "core/text.h"
#include "network/model.h"
#include "network/translation.h"

namespace stridon::network {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_opset = 11;
constexpr int newest_opset = 29;
constexpr std::int64_t largest_message = std::numeric_limits<int>::max();

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::int64_t size_of_file(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  require(!error, "'{}' cannot be read: {}", path.string(), error.message());
  return static_cast<std::int64_t>(size);
}

void require_small_enough(std::int64_t bytes) {
  require(bytes <= largest_message, "the model has {} bytes, but ONNX allows 2 GiB", bytes);
}

void require_parsed(bool parsed, const onnx::ModelProto& proto) {
  require(parsed && proto.has_graph(), "this is not an ONNX model, or it is truncated");
}

int opset_of(const onnx::ModelProto& proto) {
  for (const onnx::OperatorSetIdProto& set : proto.opset_import()) {
    if (!is_standard(set.domain())) continue;
    require(set.version() >= oldest_opset && set.version() <= newest_opset,
            "the model has opset {}, but only {} to {} are supported", set.version(), oldest_opset,
            newest_opset);
    return static_cast<int>(set.version());
  }
  fail("the model names no opset, so it may be truncated");
}

void require_supported(const onnx::GraphProto& graph) {
  std::set<std::string> missing;
  for (const onnx::NodeProto& node : graph.node()) {
    if (!is_standard(node.domain())) {
      missing.insert(node.domain() + "." + node.op_type());
    } else if (!rules().contains(node.op_type())) {
      missing.insert(node.op_type());
    }
  }
  require(missing.empty(), "these operators are not supported: {}", join(missing, ", "));
}

Port read_port(const onnx::ValueInfoProto& info) {
  return blame(formatted("'{}'", info.name()), [&] {
    require<TypeError>(info.type().has_tensor_type(), "inputs and outputs must be tensors");
    const onnx::TypeProto::Tensor& type = info.type().tensor_type();
    Port port{info.name(), onnx_dtype(type.elem_type()), {}, type.has_shape()};
    for (const onnx::TensorShapeProto::Dimension& axis : type.shape().dim()) {
      const bool fixed = axis.has_dim_value() && axis.dim_value() >= 0;
      port.shape.push_back({fixed ? axis.dim_value() : -1, axis.dim_param()});
    }
    require(port.shape.size() <= max_rank, "a tensor may have at most {} axes", max_rank);
    return port;
  });
}

/// Each number of a typed field holds one element in its low bytes.
template <class Field>
Constant from_field(const Layout& layout, const Field& field) {
  require(field.size() == layout.elements(), "it holds {} elements, but its shape is {}",
          field.size(), layout.shape);
  Constant constant = Constant::uninitialized(layout);
  auto* next = static_cast<std::byte*>(constant.data.get());
  const int bytes = element_bytes(layout.dtype);
  for (const auto& number : field) {
    std::memcpy(next, &number, bytes);
    next += bytes;
  }
  return constant;
}

/// Kahn's order, which keeps the file's own where that is valid.
std::vector<Node> in_order(std::vector<Node> nodes, int values) {
  std::vector<std::vector<int>> readers(values);
  std::vector<bool> computed(values);
  for (const Node& node : nodes) {
    for (const ValueId value : node.outputs) {
      if (value != absent) computed[value] = true;
    }
  }
  std::vector<int> awaited(nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int place = 0; place < std::ssize(nodes); ++place) {
    for (const ValueId value : nodes[place].inputs) {
      if (value == absent || !computed[value]) continue;
      readers[value].push_back(place);
      ++awaited[place];
    }
    if (awaited[place] == 0) ready.push(place);
  }
  std::vector<Node> sorted;
  while (!ready.empty()) {
    sorted.push_back(std::move(nodes[ready.top()]));
    ready.pop();
    for (const ValueId value : sorted.back().outputs) {
      if (value == absent) continue;
      for (const int reader : readers[value]) {
        if (--awaited[reader] == 0) ready.push(reader);
      }
    }
  }
  for (std::size_t place = 0; place < nodes.size(); ++place) {
    if (awaited[place] != 0) fail("the graph has a cycle at or before {}", nodes[place].label());
  }
  return sorted;
}

class Reader {
 public:
  /// Canonical, or empty if there is none.
  struct Folders {
    fs::path named;
    fs::path real;  ///< Another if the model is a link, as in Hugging Face's cache.
  };

  Reader(Folders folders, std::shared_ptr<WeightFile> weight_file)
      : folders_(std::move(folders)), weight_file_(std::move(weight_file)) {}

  /// Empties the proto's tensors as it goes, so that the weights are never held twice.
  Model read(onnx::ModelProto& proto) {
    onnx::GraphProto& graph = *proto.mutable_graph();
    require_supported(graph);
    require(graph.sparse_initializer().empty(), "sparse initializers are not supported");
    Model model;
    model.weight_file = weight_file_;
    model.opset = opset_of(proto);
    std::set<std::string_view> initialized;
    for (const onnx::TensorProto& tensor : graph.initializer()) initialized.insert(tensor.name());
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (initialized.contains(input.name())) continue;
      define(input.name());
      model.inputs.push_back(read_port(input));
    }
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
      model.initializers.emplace(define(tensor.name()), read_weights(tensor));
    }
    for (const onnx::NodeProto& node : graph.node()) {
      for (const std::string& name : node.output()) {
        if (!name.empty()) define(name);
      }
    }
    for (onnx::NodeProto& node : *graph.mutable_node()) model.nodes.push_back(read_node(node));
    std::set<std::string_view> given;
    for (const onnx::ValueInfoProto& output : graph.output()) {
      if (!given.insert(output.name()).second) continue;
      model.outputs.push_back(read_port(output));
      model.output_values.push_back(find(output.name()));
    }
    require(!model.outputs.empty(), "the model has no outputs");
    model.values = static_cast<int>(values_.size());
    model.nodes = in_order(std::move(model.nodes), model.values);
    if (weight_file_) weight_file_->finish();
    return model;
  }

 private:
  ValueId define(const std::string& name) {
    const auto [entry, is_new] = values_.emplace(name, values_.size());
    require(is_new, "the tensor '{}' is defined twice", name);
    return entry->second;
  }

  ValueId find(const std::string& name) const {
    const auto entry = values_.find(name);
    require(entry != values_.end(), "the tensor '{}' is not defined", name);
    return entry->second;
  }

  Node read_node(onnx::NodeProto& proto) const {
    Node node{proto.op_type(), {}, {}, {}, proto.name()};
    blame(node.label(), [&] {
      for (const std::string& name : proto.input()) {
        node.inputs.push_back(name.empty() ? absent : find(name));
      }
      for (const std::string& name : proto.output()) {
        node.outputs.push_back(name.empty() ? absent : find(name));
      }
      for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
        node.attributes[attribute.name()] = read_attribute(attribute);
      }
    });
    return node;
  }

  Attribute read_attribute(onnx::AttributeProto& proto) const {
    switch (proto.type()) {
      case onnx::AttributeProto::INT: return std::int64_t{proto.i()};
      case onnx::AttributeProto::FLOAT: return proto.f();
      case onnx::AttributeProto::STRING: return proto.s();
      case onnx::AttributeProto::INTS: return Integers(proto.ints().begin(), proto.ints().end());
      case onnx::AttributeProto::FLOATS:
        return std::vector<float>(proto.floats().begin(), proto.floats().end());
      case onnx::AttributeProto::TENSOR: return read_weights(*proto.mutable_t());
      default: return {};
    }
  }

  Constant read_weights(onnx::TensorProto& proto) const {
    const Constant constant = read_tensor(proto);
    return weight_file_ ? weight_file_->keep(constant) : constant;
  }

  Constant read_tensor(onnx::TensorProto& proto) const {
    return blame(formatted("the tensor '{}'", proto.name()), [&] {
      const Layout layout = Layout::contiguous(onnx_dtype(proto.data_type()),
                                               Dims(proto.dims().begin(), proto.dims().end()));
      if (proto.data_location() == onnx::TensorProto::EXTERNAL) return read_external(proto, layout);
      if (proto.has_raw_data()) {
        const std::unique_ptr<std::string> raw(proto.release_raw_data());
        require_bytes(std::ssize(*raw), layout);
        Constant constant = Constant::uninitialized(layout);
        std::memcpy(constant.data.get(), raw->data(), raw->size());
        return constant;
      }
      switch (layout.dtype) {
        case DType::float32: return from_field(layout, proto.float_data());
        case DType::float64: return from_field(layout, proto.double_data());
        case DType::int64: return from_field(layout, proto.int64_data());
        case DType::uint32:
        case DType::uint64: return from_field(layout, proto.uint64_data());
        default: return from_field(layout, proto.int32_data());
      }
    });
  }

  static void require_bytes(std::int64_t bytes, const Layout& layout) {
    require(bytes == layout.bytes().size(), "it holds {} bytes, but {} takes {}", bytes,
            layout.text(), layout.bytes().size());
  }

  /// Follows links, so that none leads out of the folder.
  fs::path external_path(const std::string& location) const {
    require(!folders_.named.empty(),
            "its data is external, so the model must be loaded from its path");
    std::error_code error;
    const fs::path path = fs::weakly_canonical(folders_.named / location, error);
    const auto holds_it = [&](const fs::path& folder) {
      return std::ranges::mismatch(folder, path).in1 == folder.end();
    };
    require(!error && !location.contains('\0') && fs::path(location).is_relative() &&
                (holds_it(folders_.named) || holds_it(folders_.real)),
            "its data, '{}', lies outside the model's folder", location);
    return path;
  }

  Constant read_external(const onnx::TensorProto& proto, const Layout& layout) const {
    std::map<std::string, std::string> entries{{"offset", "0"}};
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    const fs::path path = external_path(entries["location"]);
    const auto offset = parse_number<std::int64_t>(entries["offset"]);
    if (entries.contains("length")) {
      require_bytes(parse_number<std::int64_t>(entries["length"]), layout);
    }
    const std::int64_t bytes = layout.bytes().size();
    const std::int64_t size = size_of_file(path);
    require(offset >= 0 && offset <= size - bytes, "it takes {} bytes from {}, but '{}' has {}",
            bytes, offset, path.string(), size);
    Constant constant = Constant::uninitialized(layout);
    std::ifstream file(path, std::ios::binary);
    file.seekg(offset).read(static_cast<char*>(constant.data.get()), bytes);
    require(file.good(), "'{}' cannot be read", path.string());
    return constant;
  }

  Folders folders_;
  std::shared_ptr<WeightFile> weight_file_;
  std::unordered_map<std::string, ValueId> values_;
};

}  // namespace

DType onnx_dtype(std::int64_t code) {
  switch (code) {
    case onnx::TensorProto::BOOL: return DType::boolean;
    case onnx::TensorProto::INT8: return DType::int8;
    case onnx::TensorProto::UINT8: return DType::uint8;
    case onnx::TensorProto::INT16: return DType::int16;
    case onnx::TensorProto::UINT16: return DType::uint16;
    case onnx::TensorProto::INT32: return DType::int32;
    case onnx::TensorProto::UINT32: return DType::uint32;
    case onnx::TensorProto::INT64: return DType::int64;
    case onnx::TensorProto::UINT64: return DType::uint64;
    case onnx::TensorProto::FLOAT16: return DType::float16;
    case onnx::TensorProto::BFLOAT16: return DType::bfloat16;
    case onnx::TensorProto::FLOAT: return DType::float32;
    case onnx::TensorProto::DOUBLE: return DType::float64;
    default: fail<TypeError>("ONNX's data type {} is not supported", code);
  }
}

Model read_model(const std::string& path, std::shared_ptr<WeightFile> weight_file) {
  const std::int64_t bytes = size_of_file(path);
  std::ifstream file(path, std::ios::binary);
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(path, error).parent_path(), error);
  const fs::path real = error ? fs::path() : fs::canonical(path, error).parent_path();
  require(file.is_open() && !error, "'{}' cannot be read", path);
  return blame(path, [&] {
    require_small_enough(bytes);
    onnx::ModelProto proto;
    require_parsed(proto.ParseFromIstream(&file), proto);
    return Reader({folder, real}, std::move(weight_file)).read(proto);
  });
}

Model read_model(std::span<const std::byte> bytes) {
  require_small_enough(std::ssize(bytes));
  onnx::ModelProto proto;
  require_parsed(proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())), proto);
  return Reader({}, nullptr).read(proto);
}

}  // namespace stridon::network
