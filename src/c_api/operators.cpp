// Each operator's arguments and its one-call function.

#include "c_api/operators.h"

#include "c_api/values.h"

namespace stridon::c_api {
namespace {

TopK args_from_c(const stridon_topk_args* args) {
  non_null("args", args);
  return {.k = args->k,
          .axis = args->axis,
          .largest = args->largest,
          .mode = enum_from_c<TopKMode::kth, STRIDON_TOPK_KTH>("mode", args->mode),
          .index_dtype = dtype_from_c("index_dtype", args->index_dtype)};
}

Sort args_from_c(const stridon_sort_args* args) {
  non_null("args", args);
  return {.axis = args->axis,
          .descending = args->descending,
          .index_dtype = dtype_from_c("index_dtype", args->index_dtype)};
}

Pool args_from_c(const stridon_pool_args* args) {
  non_null("args", args);
  return {.mode = enum_from_c<PoolMode::average, STRIDON_POOL_AVERAGE>("mode", args->mode),
          .window = from_c("window", args->window),
          .stride = from_c("stride", args->stride),
          .padding = from_c("padding", args->padding),
          .padding_after = from_c("padding_after", args->padding_after),
          .dilation = from_c("dilation", args->dilation),
          .adaptive = from_c("adaptive", args->adaptive),
          .ceil_mode = args->ceil_mode,
          .count_padding = args->count_padding,
          .indices =
              enum_from_c<PoolIndices::window, STRIDON_INDICES_WINDOW>("indices", args->indices)};
}

Conv args_from_c(const stridon_conv_args* args) {
  non_null("args", args);
  return {.stride = from_c("stride", args->stride),
          .padding = from_c("padding", args->padding),
          .padding_after = from_c("padding_after", args->padding_after),
          .dilation = from_c("dilation", args->dilation),
          .groups = args->groups,
          .flip = args->flip,
          .activation = enum_from_c<Activation::gelu, STRIDON_ACTIVATION_GELU>("activation",
                                                                               args->activation),
          .negative_slope = args->negative_slope,
          .tf32 = args->tf32,
          .constant_filter = args->constant_filter};
}

ConvTranspose args_from_c(const stridon_conv_transpose_args* args) {
  non_null("args", args);
  return {args_from_c(&args->conv), from_c("output_padding", args->output_padding)};
}

}  // namespace

Operation from_c(const stridon_operation& operation) {
  const stridon_operation_args& args = operation.args;
  switch (operation.op) {
    case STRIDON_OP_RELAYOUT: return Relayout{};
    case STRIDON_OP_TO_BLOCKED: return ToBlocked{args.block};
    case STRIDON_OP_FROM_BLOCKED: return FromBlocked{args.channels};
    case STRIDON_OP_TOPK: return args_from_c(&args.topk);
    case STRIDON_OP_SORT: return args_from_c(&args.sort);
    case STRIDON_OP_TOPK_BACKWARD: return TopKBackward{args.axis};
    case STRIDON_OP_POOL: return args_from_c(&args.pool);
    case STRIDON_OP_POOL_BACKWARD: return PoolBackward{args_from_c(&args.pool)};
    case STRIDON_OP_CONV: return args_from_c(&args.conv);
    case STRIDON_OP_CONV_TRANSPOSE: return args_from_c(&args.conv_transpose);
    case STRIDON_OP_CONV_BACKWARD_DATA: return ConvBackwardData{args_from_c(&args.conv)};
    case STRIDON_OP_CONV_BACKWARD_FILTER: return ConvBackwardFilter{args_from_c(&args.conv)};
    default: fail<BadArgument>("op has the unknown code {}", operation.op);
  }
}

}  // namespace stridon::c_api

using namespace stridon;
using namespace stridon::c_api;

stridon_topk_args stridon_topk_defaults() {
  const TopK op;
  return {op.k, op.axis, op.largest, to_c(op.mode), to_c(op.index_dtype)};
}

stridon_sort_args stridon_sort_defaults() {
  const Sort op;
  return {op.axis, op.descending, to_c(op.index_dtype)};
}

stridon_pool_args stridon_pool_defaults() {
  stridon_pool_args args{};
  args.count_padding = Pool{}.count_padding;
  return args;
}

stridon_conv_args stridon_conv_defaults() {
  stridon_conv_args args{};
  args.groups = Conv{}.groups;
  args.negative_slope = Conv{}.negative_slope;
  return args;
}

stridon_status stridon_relayout(const stridon_tensor* src, const stridon_tensor* dst,
                                stridon_stream stream, const stridon_options* options) {
  return guarded(__func__, [&] { relayout(input(src), output(dst), {stream}, from_c(options)); });
}

stridon_status stridon_to_blocked(int64_t block, const stridon_tensor* x, const stridon_tensor* y,
                                  stridon_stream stream, const stridon_options* options) {
  return guarded(__func__,
                 [&] { to_blocked({block}, input(x), output(y), {stream}, from_c(options)); });
}

stridon_status stridon_from_blocked(int64_t channels, const stridon_tensor* y,
                                    const stridon_tensor* x, stridon_stream stream,
                                    const stridon_options* options) {
  return guarded(__func__,
                 [&] { from_blocked({channels}, input(y), output(x), {stream}, from_c(options)); });
}

stridon_status stridon_topk(const stridon_topk_args* args, const stridon_tensor* x,
                            const stridon_tensor* lengths, const stridon_tensor* labels,
                            const stridon_tensor* values, const stridon_tensor* indices,
                            stridon_stream stream, const stridon_options* options) {
  return guarded(__func__, [&] {
    topk(args_from_c(args), {input(x), input(lengths), input(labels)}, output(values),
         output(indices), {stream}, from_c(options));
  });
}

stridon_status stridon_sort(const stridon_sort_args* args, const stridon_tensor* x,
                            const stridon_tensor* labels, const stridon_tensor* values,
                            const stridon_tensor* indices, stridon_stream stream,
                            const stridon_options* options) {
  return guarded(__func__, [&] {
    sort(args_from_c(args), {input(x), input(labels)}, output(values), output(indices), {stream},
         from_c(options));
  });
}

stridon_status stridon_topk_backward(int32_t axis, const stridon_tensor* grad,
                                     const stridon_tensor* indices, const stridon_tensor* dx,
                                     stridon_stream stream, const stridon_options* options) {
  return guarded(__func__, [&] {
    topk_backward({axis}, {input(grad), input(indices)}, output(dx), {stream}, from_c(options));
  });
}

stridon_status stridon_pool(const stridon_pool_args* args, const stridon_tensor* x,
                            const stridon_tensor* y, const stridon_tensor* indices,
                            stridon_stream stream, const stridon_options* options) {
  return guarded(__func__, [&] {
    pool(args_from_c(args), input(x), output(y), output(indices), {stream}, from_c(options));
  });
}

stridon_status stridon_pool_backward(const stridon_pool_args* args, const stridon_tensor* grad,
                                     const stridon_tensor* x, const stridon_tensor* indices,
                                     const stridon_tensor* dx, stridon_stream stream,
                                     const stridon_options* options) {
  return guarded(__func__, [&] {
    pool_backward(args_from_c(args), {input(grad), input(x), input(indices)}, output(dx), {stream},
                  from_c(options));
  });
}

stridon_status stridon_conv(const stridon_conv_args* args, const stridon_tensor* x,
                            const stridon_tensor* w, const stridon_tensor* bias,
                            const stridon_tensor* residual, const stridon_tensor* y,
                            stridon_stream stream, const stridon_options* options) {
  return guarded(__func__, [&] {
    conv(args_from_c(args), {input(x), input(w), input(bias), input(residual)}, output(y), {stream},
         from_c(options));
  });
}

stridon_status stridon_conv_transpose(const stridon_conv_transpose_args* args,
                                      const stridon_tensor* x, const stridon_tensor* w,
                                      const stridon_tensor* bias, const stridon_tensor* residual,
                                      const stridon_tensor* y, stridon_stream stream,
                                      const stridon_options* options) {
  return guarded(__func__, [&] {
    conv_transpose(args_from_c(args), {input(x), input(w), input(bias), input(residual)}, output(y),
                   {stream}, from_c(options));
  });
}

stridon_status stridon_conv_backward_data(const stridon_conv_args* args, const stridon_tensor* grad,
                                          const stridon_tensor* w, const stridon_tensor* dx,
                                          stridon_stream stream, const stridon_options* options) {
  return guarded(__func__, [&] {
    conv_backward_data(args_from_c(args), input(grad), input(w), output(dx), {stream},
                       from_c(options));
  });
}

stridon_status stridon_conv_backward_filter(const stridon_conv_args* args,
                                            const stridon_tensor* grad, const stridon_tensor* x,
                                            const stridon_tensor* dw, stridon_stream stream,
                                            const stridon_options* options) {
  return guarded(__func__, [&] {
    conv_backward_filter(args_from_c(args), input(grad), input(x), output(dw), {stream},
                         from_c(options));
  });
}
