"""Convolution, its transpose and each of its gradients alone, in PyTorch."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from stridon._core import Problem
from stridon.bench.torch_arrays import Operator, Tensors


class _Convolution:
    """A problem's arguments, and the steps for those that PyTorch lacks."""

    def __init__(self, problem: Problem) -> None:
        self.arguments = arguments = problem.arguments
        before, after = arguments["padding"], arguments["padding_after"]
        self.rank = len(before)
        # PyTorch pads both sides alike, so uneven padding is a step of its own.
        self._uneven = list(zip(before, after, strict=True)) if before != after else []
        self.options = {key: arguments[key] for key in ("stride", "dilation", "groups")}
        self.options["padding"] = (0,) * self.rank if self._uneven else before

    def padded(self, x: Tensor) -> Tensor:
        sides = [side for pair in reversed(self._uneven) for side in pair]
        return F.pad(x, sides) if sides else x

    def padded_shape(self, shape: Sequence[int]) -> list[int]:
        added = [sum(pair) for pair in self._uneven] or [0] * self.rank
        return [*shape[:2], *(extent + more for extent, more in zip(shape[2:], added, strict=True))]

    def cropped(self, x: Tensor) -> Tensor:
        for axis, (before, after) in enumerate(self._uneven, 2):
            x = x.narrow(axis, before, x.shape[axis] - before - after)
        return x

    def flipped(self, w: Tensor) -> Tensor:
        return w.flip(tuple(range(2, w.ndim))) if self.arguments["flip"] else w

    def finished(self, y: Tensor, operands: Tensors) -> Tensors:
        if "residual" in operands:
            y += operands["residual"]
        activation = self.arguments["activation"]
        slope = [self.arguments["negative_slope"]] if activation == "leaky_relu" else []
        return {"y": getattr(F, activation)(y, *slope) if activation else y}

    def gradient(self, grad: Tensor, x: Tensor, w: Tensor, *, for_data: bool) -> Tensor:
        """What autograd calls, with only one of the gradients wanted."""
        gradients: list[Tensor] = torch.ops.aten.convolution_backward(
            grad,
            x,
            w,
            bias_sizes=None,
            transposed=False,
            output_padding=[0] * self.rank,
            output_mask=[for_data, not for_data, False],
            **self.options,
        )
        return gradients[0 if for_data else 1]


def _stand_in(grad: Tensor, shape: Sequence[int]) -> Tensor:
    """For the operand that is not read. In grad's layout, so that PyTorch does not copy it."""
    if grad.is_contiguous() or grad.stride(1) != 1:
        return grad.new_empty(shape)
    return grad.new_empty([shape[0], *shape[2:], shape[1]]).movedim(-1, 1)


def forward(problem: Problem) -> Operator | None:
    conv = _Convolution(problem)
    convolve = getattr(F, f"conv{conv.rank}d")

    def run(operands: Tensors) -> Tensors:
        x, w = conv.padded(operands["x"]), conv.flipped(operands["w"])
        return conv.finished(convolve(x, w, operands.get("bias"), **conv.options), operands)

    return run


def transposed(problem: Problem) -> Operator | None:
    conv = _Convolution(problem)
    convolve = getattr(F, f"conv_transpose{conv.rank}d")
    options = conv.options | {"output_padding": conv.arguments["output_padding"]}

    def run(operands: Tensors) -> Tensors:
        y = convolve(operands["x"], conv.flipped(operands["w"]), operands.get("bias"), **options)
        return conv.finished(conv.cropped(y), operands)

    return run


def data_gradient(problem: Problem) -> Operator | None:
    conv = _Convolution(problem)
    shape = conv.padded_shape(problem.outputs["dx"].shape)

    def run(operands: Tensors) -> Tensors:
        grad, w = operands["grad"], conv.flipped(operands["w"])
        return {"dx": conv.cropped(conv.gradient(grad, _stand_in(grad, shape), w, for_data=True))}

    return run


def filter_gradient(problem: Problem) -> Operator | None:
    conv = _Convolution(problem)
    shape = problem.outputs["dw"].shape

    def run(operands: Tensors) -> Tensors:
        grad, x = operands["grad"], conv.padded(operands["x"])
        return {"dw": conv.flipped(conv.gradient(grad, x, _stand_in(grad, shape), for_data=False))}

    return run
