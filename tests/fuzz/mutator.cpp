#include "fuzz/mutator.h"

#include <onnx.pb.h>

#include <array>
#include <cstring>
#include <limits>

namespace stridon::fuzz {
namespace {

using Limits = std::numeric_limits<std::int64_t>;
using Tensor = onnx::TensorProto;

constexpr auto extreme_integers = std::to_array<std::int64_t>(
    {9, 16, 33, 64, 255, -128, 1 << 16, (1L << 31) - 1, 1L << 31, -(1L << 31), 1L << 32, 1L << 40,
     1L << 62, Limits::max(), Limits::min(), -Limits::max()});
constexpr auto reals = std::to_array<float>({0, -0.0F, 1, -1, 0.3F, 0.5F, 2, 6, 1e-3F, 1e-40F, 1e9F,
                                             -1e19F, 3e38F, std::numeric_limits<float>::infinity(),
                                             std::numeric_limits<float>::quiet_NaN()});
constexpr auto words = std::to_array<const char*>(
    {"", "\xff", "VALID", "SAME_UPPER", "SAME_LOWER", "edge", "reflect", "wrap", "linear", "cubic",
     "ceil", "align_corners", "tf_crop_and_resize", "not_larger", "CRD", "tanh"});
constexpr std::array dtypes{Tensor::FLOAT,  Tensor::FLOAT16, Tensor::BFLOAT16, Tensor::DOUBLE,
                            Tensor::BOOL,   Tensor::UINT8,   Tensor::INT32,    Tensor::INT64,
                            Tensor::UINT16, Tensor::STRING};

int element_bytes(int dtype) {
  switch (dtype) {
    case Tensor::BOOL:
    case Tensor::INT8:
    case Tensor::UINT8: return 1;
    case Tensor::FLOAT:
    case Tensor::INT32:
    case Tensor::UINT32: return 4;
    case Tensor::DOUBLE:
    case Tensor::INT64:
    case Tensor::UINT64: return 8;
    default: return 2;
  }
}

class Mutator {
 public:
  Mutator(const std::vector<std::string>& corpus, std::mt19937_64& random)
      : corpus_(corpus), random_(random), model_(any_model()), graph_(*model_.mutable_graph()) {}

  std::string run() {
    do {
      change_model();
    } while (!one_in(2));
    std::string bytes = model_.SerializeAsString();
    while (one_in(24) && !bytes.empty()) {
      const int place = below(bytes.size());
      bytes.replace(place, below(3), below(3), static_cast<char>(random_()));
    }
    return bytes;
  }

 private:
  template <class Count>
  int below(Count count) {
    return static_cast<int>(random_() % count);
  }
  bool one_in(int count) { return below(count) == 0; }
  template <class List>
  auto& any_of(List& list) {
    return list[below(list.size())];
  }
  /// A new entry, if there is none.
  template <class Entry>
  Entry& any_in(google::protobuf::RepeatedPtrField<Entry>* field) {
    return field->empty() ? *field->Add() : any_of(*field);
  }

  std::int64_t integer() { return one_in(5) ? any_of(extreme_integers) : below(8) - 2; }

  onnx::ModelProto any_model() {
    onnx::ModelProto model;
    model.ParsePartialFromString(any_of(corpus_));
    return model;
  }

  std::string any_value() {
    if (one_in(4)) return any_in(graph_.mutable_input()).name();
    if (one_in(3) && !graph_.initializer().empty()) return any_of(graph_.initializer()).name();
    return one_in(8) ? "" : any_in(any_in(graph_.mutable_node()).mutable_output());
  }

  template <class Field>
  void change_list(Field& list) {
    if (list.empty() || one_in(8)) return list.Add(integer());
    if (one_in(8)) return list.RemoveLast();
    any_of(list) = integer();
  }

  void change_model() {
    switch (below(10)) {
      case 0:
      case 1: return change_node(any_in(graph_.mutable_node()));
      case 2:
      case 3: return change_attributes(any_in(graph_.mutable_node()));
      case 4:
      case 5:
        if (!graph_.initializer().empty()) change_tensor(any_in(graph_.mutable_initializer()));
        return;
      case 6:
      case 7:
        return change_input(*any_in(graph_.mutable_input()).mutable_type()->mutable_tensor_type());
      case 8: return append(any_model());
      default: return change_ports();
    }
  }

  void change_node(onnx::NodeProto& node) {
    switch (below(6)) {
      case 0: return node.add_input(any_value());
      case 1: return node.add_output("extra" + std::to_string(random_()));
      case 2:
        if (!node.input().empty()) node.mutable_input()->RemoveLast();
        return;
      case 3:
        return node.set_op_type(any_in(any_model().mutable_graph()->mutable_node()).op_type());
      default: any_in(node.mutable_input()) = any_value();
    }
  }

  void change_attributes(onnx::NodeProto& node) {
    if (node.attribute().empty() || one_in(3)) return borrow_attribute(node);
    onnx::AttributeProto& attribute = any_in(node.mutable_attribute());
    switch (one_in(16) ? onnx::AttributeProto::UNDEFINED : attribute.type()) {
      case onnx::AttributeProto::INT: return attribute.set_i(integer());
      case onnx::AttributeProto::FLOAT: return attribute.set_f(any_of(reals));
      case onnx::AttributeProto::STRING: return attribute.set_s(any_of(words));
      case onnx::AttributeProto::INTS: return change_list(*attribute.mutable_ints());
      case onnx::AttributeProto::TENSOR: return change_tensor(*attribute.mutable_t());
      default: attribute.set_type(static_cast<onnx::AttributeProto::AttributeType>(below(8)));
    }
  }

  /// From another node of the same operator, if one turns up.
  void borrow_attribute(onnx::NodeProto& node) {
    for (int attempt = 0; attempt < 200; ++attempt) {
      const std::string& bytes = any_of(corpus_);
      onnx::ModelProto other;
      if (bytes.size() > 2000 || !bytes.contains(node.op_type())) continue;
      other.ParsePartialFromString(bytes);
      for (const onnx::NodeProto& kin : other.graph().node()) {
        if (kin.op_type() != node.op_type() || kin.attribute().empty()) continue;
        *node.add_attribute() = any_of(kin.attribute());
        return;
      }
    }
  }

  void change_tensor(Tensor& tensor) {
    std::string& raw = *tensor.mutable_raw_data();
    const int width = element_bytes(tensor.data_type());
    if (raw.size() >= static_cast<std::size_t>(width) && !one_in(3)) {
      const std::int64_t whole = integer();
      const float real = any_of(reals);
      const void* source = &whole;
      if (tensor.data_type() == Tensor::FLOAT) source = &real;
      std::memcpy(&raw[below(raw.size() / width) * static_cast<std::size_t>(width)], source, width);
      return;
    }
    if (one_in(12)) return make_external(tensor);
    one_in(4) ? tensor.set_data_type(any_of(dtypes)) : change_list(*tensor.mutable_dims());
    double bytes = element_bytes(tensor.data_type());
    for (const std::int64_t extent : tensor.dims()) bytes *= static_cast<double>(extent);
    if (bytes >= 0 && bytes < 1e5) raw.resize(static_cast<std::size_t>(bytes), one_in(2) ? 0 : 1);
  }

  void make_external(Tensor& tensor) {
    constexpr std::array locations{"mutant.onnx", "mutant.onnx", "./mutant.onnx", "", ".",
                                   "..",          "a/b"};
    tensor.set_data_location(Tensor::EXTERNAL);
    for (const char* key : {"location", one_in(2) ? "offset" : "length"}) {
      onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(entry.key() == "location" ? any_of(locations) : std::to_string(integer()));
    }
  }

  void change_input(onnx::TypeProto::Tensor& type) {
    auto* axes = type.mutable_shape()->mutable_dim();
    switch (below(8)) {
      case 0: return axes->Add()->set_dim_value(integer());
      case 1:
        if (!axes->empty()) axes->RemoveLast();
        return;
      case 2: return any_in(axes).set_dim_param("n");
      case 3:
        type.set_elem_type(any_of(dtypes));
        return any_in(graph_.mutable_output())
            .mutable_type()
            ->mutable_tensor_type()
            ->set_elem_type(type.elem_type());
      default: any_in(axes).set_dim_value(integer());
    }
  }

  void change_ports() {
    if (one_in(3)) return any_in(model_.mutable_opset_import()).set_version(10 + below(21));
    if (one_in(2) || graph_.initializer().empty()) {
      const onnx::ValueInfoProto like = any_in(graph_.mutable_output());
      const std::string name = any_value();
      (*graph_.add_output() = like).set_name(name);
      return;
    }
    // The last constant becomes an input.
    const Tensor& tensor = *graph_.initializer().rbegin();
    onnx::ValueInfoProto& input = *graph_.add_input();
    input.set_name(tensor.name());
    onnx::TypeProto::Tensor& type = *input.mutable_type()->mutable_tensor_type();
    type.set_elem_type(tensor.data_type());
    type.mutable_shape();
    for (const std::int64_t extent : tensor.dims()) {
      type.mutable_shape()->add_dim()->set_dim_value(extent);
    }
    graph_.mutable_initializer()->RemoveLast();
  }

  /// Feeds the other model's inputs from this one's values, and takes its outputs.
  void append(onnx::ModelProto other) {
    if (graph_.node_size() > 60) return;
    const std::string prefix = std::to_string(random_() % 100000);
    onnx::GraphProto& tail = *other.mutable_graph();
    std::map<std::string, std::string> names{{"", ""}};
    for (const onnx::ValueInfoProto& input : tail.input()) {
      names[input.name()] = one_in(3) ? any_value() : any_in(graph_.mutable_output()).name();
    }
    const auto rename = [&](std::string& name) {
      name = names.try_emplace(name, prefix + name).first->second;
    };
    for (Tensor& tensor : *tail.mutable_initializer()) rename(*tensor.mutable_name());
    for (onnx::ValueInfoProto& output : *tail.mutable_output()) rename(*output.mutable_name());
    for (onnx::NodeProto& node : *tail.mutable_node()) {
      for (std::string& name : *node.mutable_input()) rename(name);
      for (std::string& name : *node.mutable_output()) rename(name);
    }
    if (!one_in(4)) graph_.clear_output();
    tail.clear_input();
    graph_.MergeFrom(tail);
  }

  const std::vector<std::string>& corpus_;
  std::mt19937_64& random_;
  onnx::ModelProto model_;
  onnx::GraphProto& graph_;
};

}  // namespace

std::string mutate(const std::vector<std::string>& corpus, std::mt19937_64& random) {
  return Mutator(corpus, random).run();
}

}  // namespace stridon::fuzz
