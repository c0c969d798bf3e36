#include "device/cuda/cudnn.h"

#include <array>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "device/cuda/cudnn_descriptor.h"
#include "device/cuda/cudnn_engines.h"

namespace stridon::cudnn {
namespace {

using enum Attribute;

constexpr std::array<std::int64_t, 3> tensor_ids{'x', 'w', 'y'};
// As cudaMalloc's memory is.
constexpr std::size_t workspace_alignment = 256;
// More would only lengthen tuning: the first is seldom beaten.
constexpr int most_reproducible = 4;
constexpr int most_others = 2;
constexpr int most_configurations = 96;
constexpr int most_knobs = 48;
constexpr int most_notes = 32;

Descriptor describe_tensor(const Api& api, const Layout& layout, std::int64_t id) {
  DataType type = DataType::data_float;
  if (layout.dtype == DType::float16) type = DataType::data_half;
  if (layout.dtype == DType::bfloat16) type = DataType::data_bfloat16;
  return Descriptor(api, Kind::tensor_descriptor)
      .set(tensor_data_type, Type::data_type, type)
      .set(tensor_dimensions, layout.shape)
      .set(tensor_strides, layout.strides)
      .set(tensor_unique_id, id)
      .set(tensor_byte_alignment, layout.alignment)
      .finalize();
}

struct OperationNames {
  Kind kind;
  Attribute alpha, beta, convolution, x, w, y;
};

/// In the order of ConvPass.
constexpr auto operation_names = std::to_array<OperationNames>(
    {{Kind::operation_convolution_forward_descriptor, operation_convolution_forward_alpha,
      operation_convolution_forward_beta, operation_convolution_forward_conv_desc,
      operation_convolution_forward_x, operation_convolution_forward_w,
      operation_convolution_forward_y},
     {Kind::operation_convolution_backward_data_descriptor, operation_convolution_bwd_data_alpha,
      operation_convolution_bwd_data_beta, operation_convolution_bwd_data_conv_desc,
      operation_convolution_bwd_data_dx, operation_convolution_bwd_data_w,
      operation_convolution_bwd_data_dy},
     {Kind::operation_convolution_backward_filter_descriptor,
      operation_convolution_bwd_filter_alpha, operation_convolution_bwd_filter_beta,
      operation_convolution_bwd_filter_conv_desc, operation_convolution_bwd_filter_x,
      operation_convolution_bwd_filter_dw, operation_convolution_bwd_filter_dy}});

Descriptor describe_operation(const Api& api, const LibraryConv& conv) {
  const Descriptor convolution =
      Descriptor(api, Kind::convolution_descriptor)
          .set(convolution_comp_type, Type::data_type, DataType::data_float)
          .set(convolution_conv_mode, Type::convolution_mode, ConvolutionMode::cross_correlation)
          .set(convolution_spatial_dims, conv.stride.size())
          .set(convolution_pre_paddings, conv.before)
          .set(convolution_post_paddings, conv.after)
          .set(convolution_dilations, conv.dilation)
          .set(convolution_filter_strides, conv.stride)
          .finalize();
  const OperationNames& names = operation_names.at(static_cast<std::size_t>(conv.pass));
  return Descriptor(api, names.kind)
      .set(names.x, describe_tensor(api, conv.x, tensor_ids[0]))
      .set(names.w, describe_tensor(api, conv.w, tensor_ids[1]))
      .set(names.y, describe_tensor(api, conv.y, tensor_ids[2]))
      .set(names.convolution, convolution)
      .set(names.alpha, Type::float_, 1.0F)
      .set(names.beta, Type::float_, 0.0F)
      .finalize();
}

/// Best first.
std::vector<Descriptor> configurations(const Api& api, const Descriptor& graph) {
  Descriptor heuristic(api, Kind::engineheur_descriptor);
  heuristic.set(engineheur_operation_graph, graph)
      .set(engineheur_mode, Type::heur_mode, Heuristic::mode_a);
  if (!heuristic.try_to_finalize()) return {};
  return heuristic.get(engineheur_results, Kind::enginecfg_descriptor, most_configurations);
}

/// Such a kernel takes seconds to plan, and dies with its plan though a CUDA graph may hold it.
bool compiles_at_run_time(const Descriptor& engine) {
  const auto notes =
      engine.get(engine_behavior_note, Type::behavior_note, std::vector<BehaviorNote>(most_notes));
  return std::ranges::contains(notes, BehaviorNote::runtime_compilation);
}

/// Such as "engine 23 k2=1 k13=0", in the notation of cuDNN's own logs.
std::string name_of(const Descriptor& engine, const Descriptor& configuration) {
  std::vector<std::pair<int, std::int64_t>> knobs;
  for (const Descriptor& knob :
       configuration.get(enginecfg_knob_choices, Kind::knob_choice_descriptor, most_knobs)) {
    knobs.emplace_back(knob.get(knob_choice_knob_type, Type::knob_type, std::vector<int>(1)).at(0),
                       knob.get(knob_choice_knob_value));
  }
  std::ranges::sort(knobs);
  std::string name = formatted("engine {}", engine.get(engine_global_index));
  for (const auto& [type, value] : knobs) name += formatted(" k{}={}", type, value);
  return name;
}

class Library final : public ConvLibrary {
 public:
  Library(std::string name, InContext in_context)
      : name_(std::move(name)), in_context_(std::move(in_context)) {}

  std::vector<LibraryEngine> engines(const LibraryConv& conv) override {
    const std::scoped_lock lock(planning_.mutex);
    const auto known = std::ranges::find(recent_, conv, &Answer::conv);
    if (known != recent_.end()) return known->engines;
    const Api& api = loaded();
    Answer answer{conv, {}};
    in_context_([&] {
      for (Lane* lane : {&planning_, &running_}) {
        if (lane->handle == nullptr) check(api, api.create_handle(&lane->handle), "start");
      }
      answer.engines = find_engines(api, conv);
    });
    if (recent_.size() == most_recent) recent_.erase(recent_.begin());
    return recent_.emplace_back(std::move(answer)).engines;
  }

 private:
  /// A handle serves one thread at a time.
  struct Lane {
    std::mutex mutex;
    Handle handle = nullptr;
  };
  struct Answer {
    LibraryConv conv;
    std::vector<LibraryEngine> engines;
  };
  // A problem is often explained and then planned, in both layouts.
  static constexpr std::size_t most_recent = 4;

  const Api& loaded() {
    if (!api_ && failure_.empty()) {
      try {
        const Api api{{{name_}, "cuDNN 9 was not found"}};
        const std::size_t number = api.version();
        version_ = formatted("cuDNN {}.{}.{}", number / 10000, number / 100 % 100, number % 100);
        require<Error>(number / 10000 == 9, "{} is version {}, but cuDNN 9 is needed", name_,
                       number);
        api_ = api;
      } catch (const Error& error) {
        failure_ = error.what();
      }
    }
    if (!api_) throw Error(failure_);
    return *api_;
  }

  std::vector<LibraryEngine> find_engines(const Api& api, const LibraryConv& conv) {
    const Descriptor graph = Descriptor(api, Kind::operationgraph_descriptor)
                                 .set(operationgraph_ops, describe_operation(api, conv))
                                 .set(operationgraph_handle, Type::handle, planning_.handle)
                                 .finalize();
    std::vector<LibraryEngine> found;
    for (const Descriptor& configuration : configurations(api, graph)) {
      consider(api, conv, configuration, found);
      if (std::ranges::count(found, true, &LibraryEngine::reproducible) == most_reproducible) break;
    }
    return found;
  }

  /// Adds the configuration to `found` if it keeps the contract, and cuDNN can plan it.
  void consider(const Api& api, const LibraryConv& conv, const Descriptor& configuration,
                std::vector<LibraryEngine>& found) {
    const Descriptor engine = configuration.get(enginecfg_engine, Kind::engine_descriptor, 1).at(0);
    const auto notes = engine.get(engine_numerical_note, Type::numerical_note,
                                  std::vector<NumericalNote>(most_notes));
    const bool reproducible = !std::ranges::contains(notes, NumericalNote::nondeterministic);
    if (!is_fit_for(conv, engine.get(engine_global_index), notes) || compiles_at_run_time(engine) ||
        (!reproducible &&
         std::ranges::count(found, false, &LibraryEngine::reproducible) == most_others)) {
      return;
    }
    const std::string summary = formatted("{}, {}", version_, name_of(engine, configuration));
    if (std::ranges::contains(found, summary, &LibraryEngine::summary)) return;

    Descriptor plan(api, Kind::execution_plan_descriptor);
    plan.set(execution_plan_handle, Type::handle, planning_.handle)
        .set(execution_plan_engine_config, configuration);
    if (!plan.try_to_finalize()) return;
    auto bytes = static_cast<std::size_t>(plan.get(execution_plan_workspace_size));
    if (bytes != 0) bytes += workspace_alignment;
    if (bytes > conv.max_workspace_bytes) return;
    found.push_back({summary, bytes, reproducible,
                     [this, &api, plan](Stream stream, std::span<void* const> addresses) {
                       run(api, plan, stream, addresses);
                     }});
  }

  void run(const Api& api, const Descriptor& plan, Stream stream,
           std::span<void* const> addresses) {
    void* const workspace = static_cast<std::byte*>(addresses[3]) +
                            -reinterpret_cast<std::uintptr_t>(addresses[3]) % workspace_alignment;
    in_context_([&] {
      Descriptor pack(api, Kind::variant_pack_descriptor);
      pack.set(variant_pack_unique_ids, Type::int64, tensor_ids.data(), tensor_ids.size())
          .set(variant_pack_data_pointers, Type::void_ptr, addresses.data(), tensor_ids.size())
          .set(variant_pack_workspace, Type::void_ptr, workspace)
          .finalize();
      const std::scoped_lock lock(running_.mutex);
      check(api, api.set_stream(running_.handle, stream.handle), "use the stream");
      check(api, api.execute(running_.handle, plan.handle(), pack.handle()), "run");
    });
  }

  std::string name_;
  InContext in_context_;
  Lane running_;   // Apart, so that a run never waits for a plan.
  Lane planning_;  // Its mutex guards all that follows.
  std::optional<Api> api_;
  std::string version_;
  std::string failure_;
  std::vector<Answer> recent_;
};

}  // namespace

std::string library_name() {
  const char* const name = std::getenv("STRIDON_CUDNN");
  if (name == nullptr || *name == '\0') return "libcudnn.so.9";
  return std::string_view(name) == "off" ? "" : name;
}

std::unique_ptr<ConvLibrary> make_library(std::string name, InContext in_context) {
  if (name.empty()) return nullptr;
  return std::make_unique<Library>(std::move(name), std::move(in_context));
}

}  // namespace stridon::cudnn
