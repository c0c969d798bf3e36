"""The least time that the hardware allows for a problem."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from stridon._core import DeviceStatus, Layout, Problem

SHORTEST_LAUNCH = 1.5e-6
SECTOR_BITS = 256


def moved_bytes(problem: Problem, *, trains: bool = False) -> int:
    if trains:  # x and y, then their gradients. Saved indices are a choice, so they do not count.
        layouts = [problem.inputs["grad"], problem.outputs["dx"]] * 2
    else:
        layouts = [*problem.inputs.values(), *problem.outputs.values()]
    return sum(map(_held_bytes, layouts))


def _held_bytes(layout: Layout) -> int:
    """The bytes in the sectors that hold an operand, on average over its alignments."""
    pieces, span, gapped = math.prod(layout.shape), layout.bits, False
    for stride, extent in sorted(zip(map(abs, layout.strides), layout.shape, strict=True)):
        gapped = extent > 1 and stride * layout.bits - span >= SECTOR_BITS
        if gapped or pieces == 0:
            break
        pieces //= extent
        span += (extent - 1) * stride * layout.bits
    return pieces * (span + (SECTOR_BITS - layout.bits if gapped else 0)) // 8


def operations(problem: Problem) -> int:
    if problem.operator.startswith("conv_backward"):
        return operations(problem.forward())
    if not problem.operator.startswith("conv"):
        return 0
    # Each element of this operand meets one row of the filter.
    windows = problem.outputs["y"] if problem.operator == "conv" else problem.inputs["x"]
    return 2 * math.prod(windows.shape) * math.prod(problem.inputs["w"].shape[1:])


@dataclass(frozen=True)
class Rates:
    """Bytes, and operations on 16-bit and 32-bit numbers, a second."""

    bandwidth: float
    operations_16: float = math.inf
    operations_32: float = math.inf
    shortest: float = 0.0

    def floor(self, problem: Problem, *, trains: bool = False) -> float:
        bits = next(iter(problem.inputs.values())).bits
        rate = self.operations_16 if bits == 16 else self.operations_32
        moving = moved_bytes(problem, trains=trains) / self.bandwidth
        return max(moving, operations(problem) / rate, self.shortest)

    def __str__(self) -> str:
        text = f"{self.bandwidth / 1e9:.0f} GB/s"
        if math.isinf(self.operations_16):
            return f"a measured copy rate of {text}"
        return (
            f"{text}, {self.operations_16 / 1e12:.0f} TFLOP/s in 16 bits "
            f"and {self.operations_32 / 1e12:.0f} in float32"
        )


H100 = Rates(3.0e12, 798e12, 67e12, SHORTEST_LAUNCH)


def rates_of(device: DeviceStatus, measure_bandwidth: Callable[[], float]) -> Rates:
    if "H100 80GB HBM3" in device.description:
        return H100
    return Rates(measure_bandwidth(), shortest=0.0 if device.device == "cpu" else SHORTEST_LAUNCH)
