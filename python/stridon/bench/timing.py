"""How many input sets a timing rotates over, and timing on the CPU."""

import math
import statistics
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from time import perf_counter

Call = Callable[[], object]

REPLAYS = 7
ROTATED_BYTES = 400e6  # Past the last cache level.
SHORTEST_CPU_SAMPLE = 10e-3


def input_set_count(set_bytes: int) -> int:
    return min(max(math.ceil(ROTATED_BYTES / max(set_bytes, 1)), 2), 32)


def time_on_cpu(calls: Sequence[Call]) -> float:
    """The median seconds a call, taking `calls` in turn."""
    rotation = cycle(calls)

    def sample(count: int) -> float:
        start = perf_counter()
        for call in islice(rotation, count):
            call()
        return (perf_counter() - start) / count

    sample(1)
    count = math.ceil(SHORTEST_CPU_SAMPLE / sample(1))
    return statistics.median(sample(count) for _ in range(REPLAYS))
