"""Storages, the flat arrays that hold operands of any layout, made with NumPy."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np

import stridon
from stridon._core import Layout
from stridon.bench.timing import Call, time_on_cpu

Array = Any
Storages = dict[str, Array]  # By operand name.
Peer = Callable[[Storages], dict[str, Array]]  # From storages to results in their logical shape.

COPIED_BYTES = 128 << 20  # Past the cache of most CPUs.


class Arrays(Protocol):
    """What the benchmark needs of the framework that holds its data."""

    module: Any  # For the functions that NumPy and PyTorch spell alike.
    device: str

    def empty(self, layout: Layout) -> Array: ...
    def normal(self, layout: Layout) -> Array: ...
    def uniform(self, layout: Layout) -> Array: ...
    def integers(self, layout: Layout, low: int, high: int) -> Array: ...
    def view(self, storage: Array, layout: Layout) -> Array: ...
    def sorted(self, array: Array) -> Array: ...
    def take(self, array: Array, indices: Array, axis: int) -> Array: ...
    def time(self, calls: Sequence[Call]) -> float: ...
    def copy_bandwidth(self) -> float: ...


def elements_in(storage: Array, layout: Layout, module: Any) -> Array:
    """The storage itself or, for a 4-bit operand, a copy with a byte for each nibble."""
    if layout.bits != 4:
        return storage
    return module.stack([storage & 0xF, storage >> 4], -1).reshape(-1)


class NumpyArrays:
    module: Any = np
    device = "cpu"

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def empty(self, layout: Layout) -> Array:
        if layout.dtype == "bfloat16":
            raise ValueError("bfloat16 needs PyTorch")
        return np.empty(layout.storage_size, layout.storage_dtype)

    def normal(self, layout: Layout) -> Array:
        return self._filled(layout, self._random.standard_normal(layout.storage_size, np.float32))

    def uniform(self, layout: Layout) -> Array:
        return self._filled(layout, self._random.random(layout.storage_size, np.float32))

    def integers(self, layout: Layout, low: int, high: int) -> Array:
        return self._filled(layout, self._random.integers(low, high, layout.storage_size))

    def _filled(self, layout: Layout, values: Array) -> Array:
        storage = self.empty(layout)
        storage[:] = values
        return storage

    def view(self, storage: Array, layout: Layout) -> Array:
        storage = elements_in(storage, layout, np)
        strides = [stride * storage.itemsize for stride in layout.strides]
        return np.lib.stride_tricks.as_strided(storage[layout.origin :], layout.shape, strides)

    def sorted(self, array: Array) -> Array:
        return np.sort(array)

    def take(self, array: Array, indices: Array, axis: int) -> Array:
        return np.take_along_axis(array, indices, axis)

    def time(self, calls: Sequence[Call]) -> float:
        return time_on_cpu(calls)

    def copy_bandwidth(self) -> float:
        threads = stridon.thread_count()
        sources, targets = np.ones((2, threads, COPIED_BYTES // threads), np.uint8)
        with ThreadPoolExecutor(threads) as pool:  # np.copyto releases the GIL.
            seconds = self.time([lambda: list(pool.map(np.copyto, targets, sources))])
        return 2 * COPIED_BYTES / seconds
