// The part of cuDNN 9's backend interface that Stridon uses, so that building needs no cuDNN. Each
// enumerator is cuDNN's own, without the prefix that the enum's comment gives.

#pragma once

#include <cstddef>
#include <cstdint>

#include "device/shared_library.h"

namespace stridon::cudnn {

using Status = int;
using Handle = void*;  // The library's context, or a descriptor.

enum class Kind : int {  // CUDNN_BACKEND_
  convolution_descriptor = 1,
  engine_descriptor = 2,
  enginecfg_descriptor = 3,
  engineheur_descriptor = 4,
  execution_plan_descriptor = 5,
  knob_choice_descriptor = 7,
  operation_convolution_forward_descriptor = 10,
  operation_convolution_backward_filter_descriptor = 11,
  operation_convolution_backward_data_descriptor = 12,
  operationgraph_descriptor = 15,
  variant_pack_descriptor = 16,
  tensor_descriptor = 17,
};

enum class Attribute : int {  // CUDNN_ATTR_
  convolution_comp_type = 100,
  convolution_conv_mode = 101,
  convolution_dilations = 102,
  convolution_filter_strides = 103,
  convolution_post_paddings = 104,
  convolution_pre_paddings = 105,
  convolution_spatial_dims = 106,
  engineheur_mode = 200,
  engineheur_operation_graph = 201,
  engineheur_results = 202,
  enginecfg_engine = 300,
  enginecfg_knob_choices = 302,
  execution_plan_handle = 400,
  execution_plan_engine_config = 401,
  execution_plan_workspace_size = 402,
  knob_choice_knob_type = 600,
  knob_choice_knob_value = 601,
  operation_convolution_forward_alpha = 700,
  operation_convolution_forward_beta = 701,
  operation_convolution_forward_conv_desc = 702,
  operation_convolution_forward_w = 703,
  operation_convolution_forward_x = 704,
  operation_convolution_forward_y = 705,
  operation_convolution_bwd_data_alpha = 706,
  operation_convolution_bwd_data_beta = 707,
  operation_convolution_bwd_data_conv_desc = 708,
  operation_convolution_bwd_data_w = 709,
  operation_convolution_bwd_data_dx = 710,
  operation_convolution_bwd_data_dy = 711,
  operation_convolution_bwd_filter_alpha = 712,
  operation_convolution_bwd_filter_beta = 713,
  operation_convolution_bwd_filter_conv_desc = 714,
  operation_convolution_bwd_filter_dw = 715,
  operation_convolution_bwd_filter_x = 716,
  operation_convolution_bwd_filter_dy = 717,
  operationgraph_handle = 800,
  operationgraph_ops = 801,
  tensor_byte_alignment = 900,
  tensor_data_type = 901,
  tensor_dimensions = 902,
  tensor_strides = 903,
  tensor_unique_id = 906,
  variant_pack_unique_ids = 1000,
  variant_pack_data_pointers = 1001,
  variant_pack_workspace = 1003,
  engine_global_index = 1301,
  engine_numerical_note = 1303,
  engine_behavior_note = 1305,
};

enum class Type : int {  // CUDNN_TYPE_
  handle = 0,
  data_type = 1,
  int64 = 3,
  float_ = 4,  // NOLINT(readability-identifier-naming): a keyword without the underscore.
  void_ptr = 6,
  convolution_mode = 7,
  heur_mode = 8,
  knob_type = 9,
  numerical_note = 11,
  backend_descriptor = 15,
  behavior_note = 19,
};

enum class DataType : int {  // CUDNN_
  data_float = 0,
  data_half = 2,
  data_bfloat16 = 9,
};

enum class ConvolutionMode : int {  // CUDNN_
  cross_correlation = 1,
};

enum class Heuristic : int {  // CUDNN_HEUR_
  mode_a = 3,
};

enum class NumericalNote : int {  // CUDNN_NUMERICAL_NOTE_
  tensor_core = 0,
  nondeterministic = 4,
  strict_nan_prop = 9,
};

enum class BehaviorNote : int {  // CUDNN_BEHAVIOR_NOTE_
  runtime_compilation = 0,
};

struct Api {
  SharedLibrary library;

  std::size_t (*version)() = library["cudnnGetVersion"];
  const char* (*error_text)(Status) = library["cudnnGetErrorString"];
  Status (*create_handle)(Handle*) = library["cudnnCreate"];
  Status (*set_stream)(Handle, void*) = library["cudnnSetStream"];
  Status (*create)(Kind, Handle*) = library["cudnnBackendCreateDescriptor"];
  Status (*destroy)(Handle) = library["cudnnBackendDestroyDescriptor"];
  Status (*finalize)(Handle) = library["cudnnBackendFinalize"];
  Status (*set)(Handle, Attribute, Type, std::int64_t,
                const void*) = library["cudnnBackendSetAttribute"];
  Status (*get)(Handle, Attribute, Type, std::int64_t, std::int64_t*,
                void*) = library["cudnnBackendGetAttribute"];
  Status (*execute)(Handle, Handle, Handle) = library["cudnnBackendExecute"];
};

}  // namespace stridon::cudnn
