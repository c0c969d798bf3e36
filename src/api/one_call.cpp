// The functions that keep plans and workspace for the caller.

#include <array>
#include <optional>

#include "api/operators.h"
#include "api/transfer.h"
#include "stridon/plan.h"

namespace stridon {
namespace {

constexpr std::size_t max_operands = 4;

/// Tensors split into what planning needs and what running needs.
template <class Void>
struct SplitTensors {
  SplitTensors(std::span<const BasicTensor<Void>> tensors, std::optional<Device>& device)
      : count(tensors.size()) {
    require(count <= max_operands, "{} operands are too many", count);
    for (std::size_t i = 0; i < count; ++i) {
      const BasicTensor<Void>& tensor = tensors[i];
      if (!tensor.layout.present()) continue;
      if (!device) device = tensor.device;
      if (tensor.device != *device) {
        fail("the operands are on both {} and {}", device->text(), tensor.device.text());
      }
      layouts[i] = tensor.layout;
      layouts[i].alignment = alignment_of(tensor.data, tensor.layout);
      addresses[i] = tensor.data;
    }
  }

  std::size_t count;
  std::array<Layout, max_operands> layouts{};
  std::array<Void*, max_operands> addresses{};
};

}  // namespace

void execute(const Operation& operation, std::span<const ConstTensor> inputs,
             std::span<const Tensor> outputs, Stream stream, const Options& options) {
  std::optional<Device> found;
  const auto split = [&](auto tensors) {
    return blame(operator_name(operation), [&] { return SplitTensors(tensors, found); });
  };
  const SplitTensors in = split(inputs);
  const SplitTensors out = split(outputs);
  const Device device = found.value_or(Device{});
  const Plan plan = cached_plan(device, operation, std::span(in.layouts).first(in.count),
                                std::span(out.layouts).first(out.count), options);
  const Buffer workspace(device, plan.workspace_bytes(), stream);
  plan.run(stream, in.addresses, out.addresses, {workspace.data(), plan.workspace_bytes()});
}

void relayout(const ConstTensor& src, const Tensor& dst, Stream stream, const Options& options) {
  if (src.device == dst.device || !src.layout.present() || !dst.layout.present()) {
    execute(Relayout{}, {&src, 1}, {&dst, 1}, stream, options);
    return;
  }
  require(options == Options{}, "relayout: a copy from {} to {} takes no algorithm or other option",
          src.device.text(), dst.device.text());
  const bool from_host = src.device.kind == DeviceKind::cpu;
  transfer({backend_of(src.device), stream}, src,
           {backend_of(dst.device), from_host ? stream : Stream{}}, dst);
}

void to_blocked(const ToBlocked& op, const ConstTensor& x, const Tensor& y, Stream stream,
                const Options& options) {
  execute(op, {&x, 1}, {&y, 1}, stream, options);
}

void from_blocked(const FromBlocked& op, const ConstTensor& y, const Tensor& x, Stream stream,
                  const Options& options) {
  execute(op, {&y, 1}, {&x, 1}, stream, options);
}

void topk(const TopK& op, const TopKInputs& inputs, const Tensor& values, const Tensor& indices,
          Stream stream, const Options& options) {
  execute(op, std::array{inputs.x, inputs.lengths, inputs.labels}, std::array{values, indices},
          stream, options);
}

void sort(const Sort& op, const SortInputs& inputs, const Tensor& values, const Tensor& indices,
          Stream stream, const Options& options) {
  execute(op, std::array{inputs.x, inputs.labels}, std::array{values, indices}, stream, options);
}

void topk_backward(const TopKBackward& op, const TopKBackwardInputs& inputs, const Tensor& dx,
                   Stream stream, const Options& options) {
  execute(op, std::array{inputs.grad, inputs.indices}, {&dx, 1}, stream, options);
}

void pool(const Pool& op, const ConstTensor& x, const Tensor& y, const Tensor& indices,
          Stream stream, const Options& options) {
  execute(op, {&x, 1}, std::array{y, indices}, stream, options);
}

void pool_backward(const Pool& forward, const PoolBackwardInputs& inputs, const Tensor& dx,
                   Stream stream, const Options& options) {
  execute(PoolBackward{forward}, std::array{inputs.grad, inputs.x, inputs.indices}, {&dx, 1},
          stream, options);
}

void conv_transpose(const ConvTranspose& op, const ConvInputs& inputs, const Tensor& y,
                    Stream stream, const Options& options) {
  execute(op, std::array{inputs.x, inputs.w, inputs.bias, inputs.residual}, {&y, 1}, stream,
          options);
}

void conv_backward_data(const Conv& forward, const ConstTensor& grad, const ConstTensor& w,
                        const Tensor& dx, Stream stream, const Options& options) {
  execute(ConvBackwardData{forward}, std::array{grad, w}, {&dx, 1}, stream, options);
}

void conv_backward_filter(const Conv& forward, const ConstTensor& grad, const ConstTensor& x,
                          const Tensor& dw, Stream stream, const Options& options) {
  execute(ConvBackwardFilter{forward}, std::array{grad, x}, {&dw, 1}, stream, options);
}

void conv(const Conv& op, const ConvInputs& inputs, const Tensor& y, Stream stream,
          const Options& options) {
  execute(op, std::array{inputs.x, inputs.w, inputs.bias, inputs.residual}, {&y, 1}, stream,
          options);
}

}  // namespace stridon
