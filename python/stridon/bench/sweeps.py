"""Seeded families of problems outside the list of cases, to find cliffs."""

import math
import random
from collections.abc import Callable, Iterator
from itertools import islice, product

RELAYOUTS = 200
ITEM_BYTES = {"uint8": 1, "float16": 2, "float32": 4, "float64": 8}


def _selections() -> Iterator[str]:
    for n in (8, 33, 100, 256, 1000, 4096, 16384, 50257, 262144, 4194305, 2**28):
        row_counts = {1, min(2**20 // n, 1000), min(2**25 // n, 10**6)} - {0}
        ks = {k for k in (1, 8, 32, 256, 2048, n // 2, n) if k <= n}
        for rows, k in product(sorted(row_counts), sorted(ks)):
            yield f"topk x=float32[{rows},{n}] k={k} index_dtype=int32"


def _random_relayouts() -> Iterator[str]:
    """Permutations of 32 to 190 MiB with odd extents. Half are slices, some with steps."""
    dice = random.Random(4)
    while True:
        dtype, item_bytes = dice.choice(list(ITEM_BYTES.items()))
        elements = dice.uniform(36e6, 128e6) / item_bytes
        weights = [dice.uniform(0.4, 1.6) for _ in range(dice.randint(2, 8))]
        shape = [max(3, int(elements ** (weight / sum(weights))) | 1) for weight in weights]
        sliced = dice.random() < 0.5
        steps = [dice.choice([1] * 8 + [2, -1]) if sliced else 1 for _ in shape]
        margins = [dice.choice([0] * 5 + [1, 2, 3]) if sliced else 0 for _ in shape]
        whole = [
            size * abs(step) + more for size, step, more in zip(shape, steps, margins, strict=True)
        ]
        order = dice.sample(range(len(shape)), len(shape))
        if (
            32 << 20 < math.prod(shape) * item_bytes < 190 << 20
            and math.prod(whole) * item_bytes < 2e9
            and (whole != shape or order != sorted(order))
        ):
            extents = ",".join(str(shape[axis]) for axis in order)
            strides = ",".join(str(math.prod(whole[axis + 1 :]) * steps[axis]) for axis in order)
            yield f"relayout src={dtype}[{extents}]:({strides})@{item_bytes if sliced else 16}"


def _windows() -> Iterator[str]:
    for layout, mode, window in product(("first", "last"), ("max", "average"), (3, 5, 7, 13, 31)):
        x = f"float16[16,256,64,64]:{layout}"
        arguments = f"mode={mode} window={window} stride=1 padding={window // 2}"
        yield f"pool x={x} {arguments}"
        saved = f"x={x}" if mode == "max" else f"dx={x}"
        yield f"pool_backward grad={x} {saved} {arguments}"


SWEEPS: dict[str, Callable[[], Iterator[str]]] = {
    "sweep-topk": _selections,
    "sweep-relayout": lambda: islice(_random_relayouts(), RELAYOUTS),
    "sweep-window": _windows,
}
