"""The three passes of a convolution, as problems."""

from stridon._core import Problem

PASSES = ("forward", "data", "filter")


def conv_pass(name: str, x: str, w: str, arguments: str) -> str:
    """The text of a pass, from that of the forward pass's operands and arguments."""
    forward = f"conv x={x} w={w} {arguments}"
    grad = Problem.parse(forward).outputs["y"]
    return {
        "forward": forward,
        "data": f"conv_backward_data grad={grad} w={w} dx={x} {arguments}",
        "filter": f"conv_backward_filter grad={grad} x={x} dw={w} {arguments}",
    }[name]
